# Mailjet's Send API, v3.1 and v3. Left out: campaigns, SMS, contacts, parse routes, callbacks, senders and keys.
hosts: [api.mailjet.com, api.us.mailjet.com]
ignore_path_case: true
credential: {header: Authorization, needs_key_id: true}
errors:
  body: {ErrorIdentifier: sluicegate, ErrorCode: "{reason}", StatusCode: 403, ErrorMessage: "{message}"}

x-v31: &v31
  To: {Email: to, Name: name}
  Cc: {Email: cc, Name: name}
  Bcc: {Email: bcc, Name: name}
  ReplyTo: {Email: reply, Name: name}
  TemplateErrorReporting: {Email: error_reports, Name: name}
  From, Sender: {"Email, Name": line}
  Subject: line
  Headers: headers
  Attachments, InlinedAttachments: {Base64Content: file, "Filename, ContentType, ContentID": line}
  TextPart, HTMLPart, TemplateID, TemplateLanguage, TemplateErrorDeliver, Variables, Priority: content
  CustomCampaign, DeduplicateCampaign, TrackOpens, TrackClicks, CustomID, EventPayload, URLTags: content
  MonitoringCategory: content
x-v3: &v3
  To: to
  Cc: cc
  Bcc: bcc
  Recipients: {Email: to, Name: name, Vars: content}
  Mj-TemplateErrorReporting: error_reports
  FromEmail, FromName, Sender, Subject: line
  Headers: headers
  Attachments, Inline_attachments: {Content: file, "Filename, Content-type": line}
  Text-part, Html-part, Vars, Mj-TemplateID, Mj-TemplateLanguage, Mj-TemplateErrorDeliver, Mj-prio: content
  Mj-campaign, Mj-deduplicatecampaign, Mj-trackopen, Mj-trackclick, Mj-CustomID, Mj-EventPayload: content

routes:
  - methods: [POST]
    path: /v3.1/send
    effect: external_egress
    output: trusted
    private: false
    message:
      each: Messages
      list_domains: [lists.mailjet.com]
      fields: {"Messages, Globals": *v31, "SandboxMode, AdvanceErrorHandling": content}
  - methods: [POST]
    path: /v3/send
    effect: external_egress
    output: trusted
    private: false
    message:
      each: Messages
      list_domains: [lists.mailjet.com]
      fields: {<<: *v3, Messages: *v3}
  - methods: [GET]
    path: [/v3/REST/template/**, /v3/REST/statcounters, /v3/REST/sender, /v3/REST/sender/*]
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path: [/v3/REST/message/**, /v3/REST/messagehistory/*, /v3/REST/messageinformation/**]
    effect: read_only
    output: untrusted
    private: true
