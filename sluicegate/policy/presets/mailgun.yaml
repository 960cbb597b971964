# Mailgun. Left out: resending stored mail, routes, forwards, mailing lists, webhooks, domain settings and keys.
hosts: [api.mailgun.net, api.eu.mailgun.net]
credential: {header: Authorization, basic_user: [api], refuse: {header: X-Mailgun-On-Behalf-Of}}
errors:
  body: {message: "{message}"}

x-message: &message
  to: to
  cc: cc
  bcc: bcc
  "h:*": header
  from, subject: line
  attachment, inline: file
  text, html, amp-html, template, recipient-variables: content
  "t:version, t:text, t:variables, v:*": content
  "o:tag, o:campaign, o:dkim, o:secondary-dkim, o:secondary-dkim-public, o:testmode": content
  "o:deliverytime, o:deliverytime-optimize-period, o:deliver-within, o:time-zone-localize": content
  "o:tracking, o:tracking-clicks, o:tracking-opens, o:tracking-pixel-location-top": content
  "o:require-tls, o:skip-verification, o:sending-ip, o:sending-ip-pool": content
  "o:archive-to": callback_urls
  "o:suppress-headers": hidden_recipients

routes:
  - methods: [POST]
    path: /v3/*/messages
    effect: external_egress
    output: trusted
    private: false
    message: {body: [form, multipart, query], fields: *message}
  - methods: [POST]
    path: /v3/*/messages.mime
    effect: external_egress
    output: trusted
    private: false
    message:
      body: [form, multipart]
      fields: {<<: *message, message: mime}
  - methods: [GET]
    path: [/v4/domains, /v4/domains/*, /v3/*/templates/**, /v3/*/stats/total, /v3/stats/total]
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path: [/v3/*/events/**, /v3/*/bounces/**, /v3/*/complaints/**, /v3/*/unsubscribes/**]
    effect: read_only
    output: untrusted
    private: true
  # Logs quote other people's mail servers, and metrics can be grouped by a tag, which any send can make up.
  - methods: [POST]
    path: [/v1/analytics/logs, /v1/analytics/metrics, /v1/analytics/usage/metrics]
    effect: read_only
    output: untrusted
    private: true
