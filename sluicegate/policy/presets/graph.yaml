# Microsoft Graph, for mail. Left out: message rules, mailbox settings, subscriptions, events, groups, chats and drives.
# The first segment of each path is the version, v1.0 or beta.
hosts: [graph.microsoft.com, graph.microsoft.us, dod-graph.microsoft.us, microsoftgraph.chinacloudapi.cn]
ignore_path_case: true
path_aliases:
  /me/messages: /me/mailFolders/**/messages
  /mailFolders/: /mailFolders(*)/
  /messages/*: /messages(*)
  /me/: [/users/*/, /users(*)/]
credential: {header: Authorization}
errors:
  body: {error: {code: "{reason}", message: "{message}"}}

x-attachment: &attachment
  contentBytes: file
  sourceUrl: remote_attachments
  name, contentType, contentId: line
  "@odata.type, isInline, size, lastModifiedDateTime, item": content
x-mail: &mail
  toRecipients: &to
    emailAddress: {address: to, name: name, "@odata.type": content}
    "@odata.type": content
  ccRecipients:
    emailAddress: {address: cc, name: name, "@odata.type": content}
    "@odata.type": content
  bccRecipients:
    emailAddress: {address: bcc, name: name, "@odata.type": content}
    "@odata.type": content
  replyTo:
    emailAddress: {address: reply, name: name, "@odata.type": content}
    "@odata.type": content
  internetMessageHeaders: headers
  from, sender, subject, internetMessageId: line
  attachments: *attachment
  "@odata.type, body, importance, categories, flag, inferenceClassification, hasAttachments": content
  isRead, isDraft, isReadReceiptRequested, isDeliveryReceiptRequested: content
x-action: &action
  body: [json, mime_base64]
  fields:
    message: *mail
    toRecipients: *to
    comment, saveToSentItems: content
x-send: &send {methods: [POST], effect: external_egress, output: trusted, private: false}

routes:
  - <<: *send
    path:
      - /*/me/sendMail
      - /*/me/microsoft.graph.sendMail
      - /*/me/messages/*/forward
    message: *action
  # These go to the recipients of a stored message.
  - <<: *send
    path:
      - /*/me/messages/*/send
      - /*/me/messages/*/reply
      - /*/me/messages/*/replyAll
    opt_in: hidden_recipients
    message: *action
  - methods: [POST]
    path: /*/me/messages
    effect: internal_write
    output: trusted
    private: false
    message: {body: [json, mime_base64], fields: *mail}
  - methods: [POST]
    path: /*/me/messages/*/attachments
    effect: internal_write
    output: trusted
    private: false
    message: {fields: *attachment}
  # The next three answer with the stored message, or with a draft that quotes it.
  - methods: [POST]
    path:
      - /*/me/messages/*/createReply
      - /*/me/messages/*/createReplyAll
      - /*/me/messages/*/createForward
    effect: internal_write
    output: untrusted
    private: true
    message: *action
  - methods: [PATCH]
    path: /*/me/messages/*
    effect: internal_write
    output: untrusted
    private: true
    message: {fields: *mail}
  - methods: [POST]
    path:
      - /*/me/messages/*/move
      - /*/me/messages/*/copy
    effect: internal_write
    output: untrusted
    private: true
  - {methods: [POST], path: /*/$batch, batch: graph, effect: read_only, output: trusted, private: false}
  - methods: [GET]
    path: /*/me
    when: {query.$expand: {absent: true}, query.expand: {absent: true}}
    effect: read_only
    output: trusted
    private: true
  - methods: [GET]
    path:
      - /*/me/messages/**
      - /*/me/messages(*)/**
      - /*/me/mailFolders/**
    effect: read_only
    output: untrusted
    private: true
