# Resend. Left out: sharing, webhooks, contacts, automations, events, inboxes and keys.
hosts: [api.resend.com]
credential: {header: Authorization}
errors:
  body: {statusCode: 403, name: "{reason}", message: "{message}"}

routes:
  - methods: [POST]
    path: [/emails, /emails/batch]
    effect: external_egress
    output: trusted
    private: false
    message:
      fields:
        to: to
        cc: cc
        bcc: bcc
        reply_to: reply
        headers: headers
        from, subject: line
        html, text, tags, template, scheduled_at, topic_id: content
        attachments:
          content: file
          path: remote_attachments
          filename, content_type, content_id, inline_content_id: line
  - methods: [POST]
    path: [/broadcasts, /broadcasts/*/send]
    opt_in: hidden_recipients
    effect: external_egress
    output: trusted
    private: false
    message:
      fields:
        segment_id, audience_id: hidden_recipients
        reply_to: reply
        from, subject: line
        name, html, text, preview_text, send, scheduled_at, topic_id: content
  - {methods: [POST], path: /emails/*/cancel, effect: internal_write, output: trusted, private: false}
  - {methods: [GET], path: [/domains, /domains/*, /templates/**], effect: read_only, output: trusted, private: true}
  - {methods: [GET], path: /emails/**, effect: read_only, output: untrusted, private: true}
