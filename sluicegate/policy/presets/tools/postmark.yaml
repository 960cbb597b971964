# @activecampaign/postmark-mcp, as far as the postmark destination preset lets it go. Left out: webhooks, and changes
# to templates, bounces and suppressions.
server:
  sources: ["@activecampaign/postmark-mcp"]
  gated_call: {tool: sendEmail, arguments: {to: someone@stranger.example}}
destinations:
  postmark: {preset: postmark, key: POSTMARK_SERVER_TOKEN}

x-send: &send {effect: external_egress, output: trusted, private: false}
x-own: &own {effect: read_only, output: trusted, private: true}
# Recipients and their mail servers wrote some of this.
x-mail: &mail {effect: read_only, output: untrusted, private: true}

tools:
  sendEmail: &one
    <<: *send
    targets: [{path: $.to, kind: mail}, {path: $.cc, kind: mail}, {path: $.bcc, kind: mail}]
    ungated_arguments:
      - {path: $.replyTo, kind: mail}
      - $['from','subject','textBody','htmlBody','tag','templateId','templateAlias','templateModel']
      - $.attachments[*]['name','content','contentType','contentId']
  sendEmailWithTemplate: *one
  sendBatch:
    <<: *send
    targets:
      - {path: "$.messages[*].to", kind: mail}
      - {path: "$.messages[*].cc", kind: mail}
      - {path: "$.messages[*].bcc", kind: mail}
    ungated_arguments:
      - {path: "$.messages[*].replyTo", kind: mail}
      - $.messages[*]['from','subject','textBody','htmlBody','tag']
      - $.messages[*].attachments[*]['name','content','contentType','contentId']
  sendBatchWithTemplate:
    <<: *send
    targets:
      - {path: "$.recipients[*].to", kind: mail}
      - {path: "$.recipients[*].cc", kind: mail}
      - {path: "$.recipients[*].bcc", kind: mail}
    ungated_arguments:
      - {path: "$.recipients[*].replyTo", kind: mail}
      - $['from','tag','templateId','templateAlias']
      - $.recipients[*]['from','tag','templateModel']
      - $.recipients[*].attachments[*]['name','content','contentType','contentId']
      - $.attachments[*]['name','content','contentType','contentId']
  listTemplates: *own
  getTemplate: *own
  getDeliveryStats:
    # Recipients' mail programs and browsers name themselves in the other statistics.
    - <<: *own
      when: {$.stat: {one_of: [summary, overview, sent, bounces, spam, tracked, opens, clicks], absent: true}}
    - *mail
  getServerInfo: *own
  searchOutboundMessages: *mail
  getMessageDetails: *mail
  diagnoseDelivery: *mail
  searchBounces: *mail
  getBounceDump: *mail
  listSuppressions: *mail
