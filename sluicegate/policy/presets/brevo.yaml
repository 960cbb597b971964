# Brevo's transactional mail. Left out: campaigns, SMS, contacts, exports, webhooks, senders, invitations and keys.
# GET /v3/account is left out too, as it returns the account's automation key.
hosts: [api.brevo.com, api.sendinblue.com]
credential: {header: [api-key, Authorization], refuse: {header: partner-key}}
errors:
  body: {code: "{reason}", message: "{message}"}

x-version: &version
  to: {email: to, name: name, contactPixelTrackingConsent: content}
  cc: {email: cc, name: name, contactPixelTrackingConsent: content}
  bcc: {email: bcc, name: name, contactPixelTrackingConsent: content}
  replyTo: {email: reply, name: name}
  subject: line
  htmlContent, textContent, params: content

routes:
  - methods: [POST]
    path: /v3/smtp/email
    effect: external_egress
    output: trusted
    private: false
    message:
      each: messageVersions
      fields:
        <<: *version
        messageVersions: *version
        sender: {"email, name, id": line}
        headers: headers
        attachment: {content: file, url: remote_attachments, name: line}
        templateId, tags, scheduledAt, batchId: content
  - methods: [GET]
    path: [/v3/smtp/templates, /v3/smtp/templates/*, /v3/senders, /v3/smtp/statistics/reports]
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path: [/v3/smtp/emails/**, /v3/smtp/statistics/**, /v3/smtp/blockedContacts]
    effect: read_only
    output: untrusted
    private: true
