# SendGrid v3. Left out: the legacy API, marketing, mail settings, webhooks, alerts, teammates, senders and keys.
hosts: [api.sendgrid.com, api.eu.sendgrid.com, email.twilio.com]
credential: {header: Authorization, basic_user: [apikey], refuse: {header: On-Behalf-Of}}
errors:
  body: {errors: [{message: "{message}", field: null, help: null}]}

routes:
  - methods: [POST]
    path: /v3/mail/send
    effect: external_egress
    output: trusted
    private: false
    message:
      each: personalizations
      fields:
        personalizations:
          to: {email: to, name: name}
          cc: {email: cc, name: name}
          bcc: {email: bcc, name: name}
          from: {"email, name": line}
          subject: line
          headers: headers
          substitutions: substitutions
          dynamic_template_data, custom_args, send_at: content
        from: {"email, name": line}
        reply_to, reply_to_list: {email: reply, name: name}
        subject: line
        headers: headers
        attachments:
          content: file
          filename, type, disposition, content_id: line
        sections: substitutions
        content, template_id, categories, custom_args, send_at, batch_id, asm, ip_pool_name: content
        tracking_settings: content
        mail_settings:
          # As a name, the switch is removed along with the address.
          bcc: {email: bcc, enable: name}
          spam_check: {post_to_url: callback_urls, "enable, threshold": content}
          footer, sandbox_mode: content
          bypass_list_management, bypass_spam_management, bypass_bounce_management: content
          bypass_unsubscribe_management: content
  - {methods: [GET], path: /v3/scopes, effect: read_only, output: trusted, private: false}
  - methods: [GET]
    path: [/v3/templates/**, /v3/stats, /v3/categories/stats, /v3/asm/groups, /v3/verified_senders]
    effect: read_only
    output: trusted
    private: true
  # Any send can make up a category, even a tainted session's to an ungated address.
  - methods: [GET]
    path: [/v3/messages/**, /v3/suppression/**, /v3/categories/**]
    effect: read_only
    output: untrusted
    private: true
