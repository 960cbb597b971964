# Twilio's Messages API. Left out: calls, numbers, applications, event sinks and keys; and the account resource,
# which returns its auth token.
hosts: [api.twilio.com, api.us1.twilio.com, api.ashburn.us1.twilio.com, api.umatilla.us1.twilio.com,
        api.dublin.us1.twilio.com, api.frankfurt.us1.twilio.com, api.sao-paulo.us1.twilio.com,
        api.singapore.us1.twilio.com, api.sydney.us1.twilio.com, api.tokyo.us1.twilio.com,
        api.ie1.twilio.com, api.dublin.ie1.twilio.com, api.au1.twilio.com, api.sydney.au1.twilio.com]
credential: {header: Authorization, key_id_after: /2010-04-01/Accounts/}
errors:
  body: {code: 20403, message: "{message}", more_info: "{reason}", status: 403}

routes:
  - methods: [POST]
    path: [/2010-04-01/Accounts/*/Messages.json, /2010-04-01/Accounts/*/Messages]
    effect: external_egress
    output: trusted
    private: false
    message:
      body: [form, multipart]
      kind: phone
      fields:
        To: to
        MediaUrl: remote_attachments
        # An application has a status callback of its own.
        StatusCallback, ApplicationSid: callback_urls
        From, FallbackFrom, MessagingServiceSid, Body, ContentSid, ContentVariables, PersistentAction: content
        MaxPrice, ProvideFeedback, Attempt, ValidityPeriod, ForceDelivery, SmartEncoded, ShortenUrls, SendAsMms: content
        ContentRetention, AddressRetention, TrafficType, ScheduleType, SendAt, MessageIntent, RiskCheck: content
  - methods: [GET]
    path: [/2010-04-01/Accounts/*/Messages.json, /2010-04-01/Accounts/*/Messages/**]
    effect: read_only
    output: untrusted
    private: true
