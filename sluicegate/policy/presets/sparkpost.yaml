# SparkPost. Left out: webhooks, relay webhooks, inbound domains, recipient lists, subaccounts and keys.
hosts: [api.sparkpost.com, api.eu.sparkpost.com]
credential: {header: Authorization, basic_user: [], refuse: {header: X-MSYS-SUBACCOUNT}}
errors:
  body: {errors: [{message: "{message}", description: Refused by Sluicegate, code: "{reason}"}]}

routes:
  - methods: [POST]
    path: /api/v1/transmissions
    effect: external_egress
    output: trusted
    private: false
    message:
      query: [num_rcpt_errors]
      fields:
        # There is no Bcc field: a recipient is blind when header_to shows someone else and no header names it.
        recipients:
          address: {email: to, name: name, header_to: shown_to}
          list_id, multichannel_addresses: hidden_recipients
          return_path: reply
          tags, metadata, substitution_data: content
        return_path: reply
        content:
          email_rfc822: mime
          headers: headers
          reply_to: reply
          from, subject: line
          attachments, inline_images: {data: file, "name, type": line}
          text, html, amp_html, template_id, use_draft_template, ab_test_id: content
        options, campaign_id, description, metadata, substitution_data: content
  - methods: [GET]
    path: [/api/v1/templates/**, /api/v1/sending-domains, /api/v1/metrics/deliverability]
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path: [/api/v1/events/message, /api/v1/suppression-list/**]
    effect: read_only
    output: untrusted
    private: true
