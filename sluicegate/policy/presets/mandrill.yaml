# Mandrill (Mailchimp Transactional). Left out: SMS, rescheduling, inbound routes, webhooks, exports and senders.
hosts: [mandrillapp.com]
credential: {body: key, refuse: {query: key}}
errors:
  body: {status: error, code: -1, name: "{reason}", message: "{message}"}

x-common: &common
  key, async, ip_pool, send_at: content
  # Bounces go to this domain.
  return_path_domain: callback_urls

routes:
  - methods: [POST]
    path:
      - /api/*/messages/send
      - /api/*/messages/send.json
      - /api/*/messages/send-template
      - /api/*/messages/send-template.json
      - /api/*/messages/send-mc-template
      - /api/*/messages/send-mc-template.json
    effect: external_egress
    output: trusted
    private: false
    message:
      fields:
        <<: *common
        template_name, template_content, mc_template_id, mc_template_version: content
        message:
          to: {email: to, name: name, type: role}
          bcc_address: bcc
          headers: headers
          subject, from_email, from_name: line
          attachments, images: {content: file, "name, type": line}
          return_path_domain, tracking_domain: callback_urls
          html, text, important, track_opens, track_clicks, auto_text, auto_html, inline_css, url_strip_qs: content
          preserve_recipients, view_content_link, signing_domain, subaccount, tags, metadata: content
          merge, merge_language, global_merge_vars, merge_vars, recipient_metadata: content
          google_analytics_domains, google_analytics_campaign: content
  - methods: [POST]
    path: [/api/*/messages/send-raw, /api/*/messages/send-raw.json]
    effect: external_egress
    output: trusted
    private: false
    message:
      fields: {<<: *common, raw_message: mime, to: to, "from_email, from_name": line}
  - methods: [POST]
    path: [/api/*/users/ping, /api/*/users/ping.json, /api/*/users/ping2, /api/*/users/ping2.json]
    effect: read_only
    output: trusted
    private: false
  - methods: [POST]
    path:
      - /api/*/templates/list
      - /api/*/templates/list.json
      - /api/*/templates/info
      - /api/*/templates/info.json
      - /api/*/users/info
      - /api/*/users/info.json
    effect: read_only
    output: trusted
    private: true
  - methods: [POST]
    path:
      - /api/*/messages/info
      - /api/*/messages/info.json
      - /api/*/messages/search
      - /api/*/messages/search.json
      - /api/*/messages/content
      - /api/*/messages/content.json
    effect: read_only
    output: untrusted
    private: true
