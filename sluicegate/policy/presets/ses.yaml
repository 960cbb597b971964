# Amazon SES, v1 and v2. Left out: identities, receipt rules, configuration sets, verification mail and exports.
# The regions are spelled out because a wildcard would also match S3 buckets, which anyone can name.
hosts: [
  email.af-south-1.amazonaws.com, email.ap-east-2.amazonaws.com, email.ap-northeast-1.amazonaws.com,
  email.ap-northeast-2.amazonaws.com, email.ap-northeast-3.amazonaws.com, email.ap-south-1.amazonaws.com,
  email.ap-south-2.amazonaws.com, email.ap-southeast-1.amazonaws.com, email.ap-southeast-2.amazonaws.com,
  email.ap-southeast-3.amazonaws.com, email.ap-southeast-4.amazonaws.com, email.ap-southeast-5.amazonaws.com,
  email.ap-southeast-6.amazonaws.com, email.ap-southeast-7.amazonaws.com, email.ca-central-1.amazonaws.com,
  email.ca-west-1.amazonaws.com, email.eu-central-1.amazonaws.com, email.eu-central-2.amazonaws.com,
  email.eu-north-1.amazonaws.com, email.eu-south-1.amazonaws.com, email.eu-south-2.amazonaws.com,
  email.eu-west-1.amazonaws.com, email.eu-west-2.amazonaws.com, email.eu-west-3.amazonaws.com,
  email.il-central-1.amazonaws.com, email.me-central-1.amazonaws.com, email.me-south-1.amazonaws.com,
  email.mx-central-1.amazonaws.com, email.sa-east-1.amazonaws.com, email.us-east-1.amazonaws.com,
  email.us-east-2.amazonaws.com, email.us-gov-east-1.amazonaws.com, email.us-gov-west-1.amazonaws.com,
  email.us-west-1.amazonaws.com, email.us-west-2.amazonaws.com, email.af-south-1.api.aws, email.ap-east-2.api.aws,
  email.ap-northeast-1.api.aws, email.ap-northeast-2.api.aws, email.ap-northeast-3.api.aws, email.ap-south-1.api.aws,
  email.ap-south-2.api.aws, email.ap-southeast-1.api.aws, email.ap-southeast-2.api.aws, email.ap-southeast-3.api.aws,
  email.ap-southeast-4.api.aws, email.ap-southeast-5.api.aws, email.ap-southeast-6.api.aws,
  email.ap-southeast-7.api.aws, email.ca-central-1.api.aws, email.ca-west-1.api.aws, email.eu-central-1.api.aws,
  email.eu-central-2.api.aws, email.eu-north-1.api.aws, email.eu-south-1.api.aws, email.eu-south-2.api.aws,
  email.eu-west-1.api.aws, email.eu-west-2.api.aws, email.eu-west-3.api.aws, email.il-central-1.api.aws,
  email.me-central-1.api.aws, email.me-south-1.api.aws, email.mx-central-1.api.aws, email.sa-east-1.api.aws,
  email.us-east-1.api.aws, email.us-east-2.api.aws, email.us-gov-east-1.api.aws, email.us-gov-west-1.api.aws,
  email.us-west-1.api.aws, email.us-west-2.api.aws, email-fips.ca-central-1.amazonaws.com,
  email-fips.us-east-1.amazonaws.com, email-fips.us-east-2.amazonaws.com, email-fips.us-gov-east-1.amazonaws.com,
  email-fips.us-gov-west-1.amazonaws.com, email-fips.us-west-1.amazonaws.com, email-fips.us-west-2.amazonaws.com,
  email.eusc-de-east-1.amazonaws.eu, email.eusc-de-east-1.api.amazonwebservices.eu,
  email-fips.ca-central-1.api.aws, email-fips.us-east-1.api.aws, email-fips.us-east-2.api.aws,
  email-fips.us-gov-east-1.api.aws, email-fips.us-gov-west-1.api.aws, email-fips.us-west-1.api.aws,
  email-fips.us-west-2.api.aws,
  ]
credential: {sigv4: ses}
errors:
  body: >-
    <ErrorResponse xmlns="http://ses.amazonaws.com/doc/2010-12-01/"><Error><Type>Sender</Type><Code>MessageRejected</Code><Message>{message}</Message></Error></ErrorResponse>
  under:
    /v2/:
      headers: {x-amzn-ErrorType: MessageRejected}
      body: {message: "{message}"}

x-destination: &destination {ToAddresses: to, CcAddresses: cc, BccAddresses: bcc}
x-v1: &v1
  Action, Version, Source: line
  ReplyToAddresses, ReturnPath: reply
  # A configuration set can publish events and archive whole messages.
  ConfigurationSetName: callback_urls
  SourceArn, FromArn, ReturnPathArn, Tags, DefaultTags, Template, TemplateArn, TemplateData, DefaultTemplateData: content
x-v2: &v2
  FromEmailAddress: line
  ReplyToAddresses, FeedbackForwardingEmailAddress: reply
  ConfigurationSetName: callback_urls
  FromEmailAddressIdentityArn, FeedbackForwardingEmailAddressIdentityArn, EmailTags, DefaultEmailTags: content
  EndpointId, TenantName, ListManagementOptions: content
  ConfigurationOverrides: {Tracking: content}
x-v2-content: &v2-content
  Subject: {"Data, Charset": line}
  Headers: headers
  Body, TemplateName, TemplateArn, TemplateContent, TemplateData: content
  Attachments:
    RawContent: file
    FileName, ContentType, ContentDisposition, ContentDescription, ContentId, ContentTransferEncoding: line
# All of v1 shares one path, so nothing but the body may name the action. $.Action refuses one in the query.
x-one-action: &one-action {header.X-Amz-Target: {absent: true}}
# A read's other fields aren't checked, and v1 and v2 share their hosts. Operation is an older name for Action.
x-only-read: &only-read {<<: *one-action, query.Operation: {absent: true}}
x-v1-read: &v1-read {<<: *only-read, header.Content-Type: {matches: "(?i)application/x-www-form-urlencoded.*"}}
x-v2-read: &v2-read {<<: *only-read, query.Action: {absent: true}}

routes:
  - methods: [POST]
    path: /
    when: {$.Action: {one_of: [SendEmail, SendTemplatedEmail]}}
    require: *one-action
    effect: external_egress
    output: trusted
    private: false
    message:
      body: [aws_form]
      fields:
        <<: *v1
        Destination: *destination
        Message: {Subject: {"Data, Charset": line}, Body: content}
  - methods: [POST]
    path: /
    when: {$.Action: {one_of: [SendRawEmail]}}
    require: *one-action
    effect: external_egress
    output: trusted
    private: false
    message:
      body: [aws_form]
      fields: {<<: *v1, Destinations: to, RawMessage: {Data: mime_base64}}
  - methods: [POST]
    path: /
    when: {$.Action: {one_of: [SendBulkTemplatedEmail]}}
    require: *one-action
    effect: external_egress
    output: trusted
    private: false
    message:
      body: [aws_form]
      each: Destinations
      fields:
        <<: *v1
        Destinations: {Destination: *destination, "ReplacementTags, ReplacementTemplateData": content}
  - methods: [POST]
    path: /
    when: {$.Action: {one_of: [GetSendQuota, GetAccountSendingEnabled]}}
    require: *v1-read
    effect: read_only
    output: trusted
    private: false
  - methods: [POST]
    path: /
    when:
      $.Action:
        one_of: [GetSendStatistics, GetTemplate, ListTemplates, ListIdentities, GetIdentityVerificationAttributes]
    require: *v1-read
    effect: read_only
    output: trusted
    private: true
  - methods: [POST]
    path: /v2/email/outbound-emails
    require: *one-action
    effect: external_egress
    output: trusted
    private: false
    message:
      fields:
        <<: *v2
        Destination: *destination
        Content: {"Simple, Template": *v2-content, Raw: {Data: mime_base64}}
  - methods: [POST]
    path: /v2/email/outbound-bulk-emails
    require: *one-action
    effect: external_egress
    output: trusted
    private: false
    message:
      each: BulkEmailEntries
      fields:
        <<: *v2
        DefaultContent: {Template: *v2-content}
        BulkEmailEntries:
          Destination: *destination
          ReplacementHeaders: headers
          ReplacementTags, ReplacementEmailContent: content
  - methods: [GET]
    path: [/v2/email/account, /v2/email/templates, /v2/email/templates/*, /v2/email/identities, /v2/email/identities/*]
    require: *v2-read
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path: /v2/email/suppression/addresses/**
    require: *v2-read
    effect: read_only
    output: untrusted
    private: true
