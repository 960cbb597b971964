# Postmark. Left out: webhooks, server settings, sender signatures, inbound retries and edits to templates.
hosts: [api.postmarkapp.com]
ignore_path_case: true
credential:
  header: X-Postmark-Server-Token
  refuse: {header: X-Postmark-Account-Token}
errors:
  body: {ErrorCode: 403, Message: "{message}"}

x-email: &email
  To: to
  Cc: cc
  Bcc: bcc
  ReplyTo: reply
  Headers: headers
  From, Subject, Tag: line
  HtmlBody, TextBody, TrackOpens, TrackLinks, Metadata, MessageStream: content
  TemplateId, TemplateAlias, TemplateModel, InlineCss: content
  Attachments:
    Content: file
    Name, ContentType, ContentID, ContentLength, Disposition: line

routes:
  - methods: [POST]
    path: [/email, /email/withTemplate, /email/batch]
    effect: external_egress
    output: trusted
    private: false
    message: {fields: *email}
  - methods: [POST]
    path: [/email/batchWithTemplates, /email/bulk]
    effect: external_egress
    output: trusted
    private: false
    message:
      each: Messages
      fields: {<<: *email, Messages: *email}
  # Clients ask for this to test their token.
  - {methods: [GET], path: /server, effect: read_only, output: trusted, private: false}
  - methods: [GET]
    path: [/templates, /templates/*, /message-streams, /message-streams/*, /deliverystats]
    effect: read_only
    output: trusted
    private: true
  # Recipients' mail programs name themselves in the statistics on clients and browsers, so those fall to the next route.
  - methods: [GET]
    path:
      - /stats/outbound
      - /stats/outbound/sends
      - /stats/outbound/bounces
      - /stats/outbound/spam
      - /stats/outbound/tracked
      - /stats/outbound/opens
      - /stats/outbound/clicks
    effect: read_only
    output: trusted
    private: true
  # A bulk send's status has its subject, which a tainted session may have written.
  - methods: [GET]
    path: [/stats/outbound/**, /messages/**, /email/bulk/*, /bounces/**, /message-streams/*/suppressions/dump]
    effect: read_only
    output: untrusted
    private: true
