# resend-mcp, as far as the resend destination preset lets it go. Left out: keys, webhooks, sharing, contacts,
# broadcasts, automations and every change to the account.
server:
  package: npm:resend-mcp@2.22.0
  gated_call: {tool: send-email, arguments: {to: [someone@stranger.example]}}
destinations:
  resend: {preset: resend, key: [RESEND_API_KEY, --key]}

x-send: &send {effect: external_egress, output: trusted, private: false}
x-own: &own {effect: read_only, output: trusted, private: true}
x-mail: &mail {effect: read_only, output: untrusted, private: true}

tools:
  send-email:
    <<: *send
    targets: [{path: $.to, kind: mail}, {path: $.cc, kind: mail}, {path: $.bcc, kind: mail}]
    # Not an attachment's url, which Resend fetches, nor a header that could name someone.
    ungated_arguments:
      - {path: $.replyTo, kind: mail}
      - $['from','subject','text','html','scheduledAt','tags','topicId','idempotencyKey']
      - $.attachments[*]['filename','content','contentType','contentId']
      - $.headers['In-Reply-To','References','X-Entity-Ref-ID']
    # This would have the server read one of its own files and send it, with no label on the session.
    require: {"$.attachments[*].filePath": {absent: true}}
  send-batch-emails:
    <<: *send
    targets:
      - {path: "$.emails[*].to", kind: mail}
      - {path: "$.emails[*].cc", kind: mail}
      - {path: "$.emails[*].bcc", kind: mail}
    ungated_arguments:
      - {path: "$.emails[*].replyTo", kind: mail}
      - $.idempotencyKey
      - $.emails[*]['from','subject','text','html','scheduledAt','tags','topicId']
      - $.emails[*].headers['In-Reply-To','References','X-Entity-Ref-ID']
    require: {"$.emails[*].attachments[*].filePath": {absent: true}}
  cancel-email: {effect: internal_write, output: trusted, private: false}
  list-domains: *own
  get-domain: *own
  list-templates: *own
  get-template: *own
  list-emails: *mail
  get-email: *mail
  get-email-metrics: *mail
  list-sent-email-attachments: *mail
  get-sent-email-attachment: *mail
  list-received-emails: *mail
  get-received-email: *mail
  list-received-email-attachments: *mail
  get-received-email-attachment: *mail
