# Microsoft Graph, for mail. Left out: message rules, mailbox settings, subscriptions, events, groups, chats and drives.
# The first segment of each path is the version, v1.0 or beta.
hosts: [graph.microsoft.com, graph.microsoft.us, dod-graph.microsoft.us, microsoftgraph.chinacloudapi.cn]
ignore_path_case: true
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
      - /*/users/*/sendMail
      - /*/users(*)/sendMail
      - /*/me/microsoft.graph.sendMail
      - /*/users/*/microsoft.graph.sendMail
      - /*/users(*)/microsoft.graph.sendMail
      - /*/me/messages/*/forward
      - /*/users/*/messages/*/forward
      - /*/users(*)/messages/*/forward
      - /*/me/mailFolders/**/messages/*/forward
      - /*/users/*/mailFolders/**/messages/*/forward
    message: *action
  # These go to the recipients of a stored message.
  - <<: *send
    path:
      - /*/me/messages/*/send
      - /*/users/*/messages/*/send
      - /*/users(*)/messages/*/send
      - /*/me/mailFolders/**/messages/*/send
      - /*/users/*/mailFolders/**/messages/*/send
      - /*/me/messages/*/reply
      - /*/users/*/messages/*/reply
      - /*/users(*)/messages/*/reply
      - /*/me/mailFolders/**/messages/*/reply
      - /*/users/*/mailFolders/**/messages/*/reply
      - /*/me/messages/*/replyAll
      - /*/users/*/messages/*/replyAll
      - /*/users(*)/messages/*/replyAll
      - /*/me/mailFolders/**/messages/*/replyAll
      - /*/users/*/mailFolders/**/messages/*/replyAll
    opt_in: hidden_recipients
    message: *action
  - methods: [POST]
    path:
      - /*/me/messages
      - /*/users/*/messages
      - /*/users(*)/messages
      - /*/me/mailFolders/**/messages
      - /*/users/*/mailFolders/**/messages
    effect: internal_write
    output: trusted
    private: false
    message: {body: [json, mime_base64], fields: *mail}
  - methods: [POST]
    path:
      - /*/me/messages/*/attachments
      - /*/users/*/messages/*/attachments
      - /*/users(*)/messages/*/attachments
    effect: internal_write
    output: trusted
    private: false
    message: {fields: *attachment}
  # The next three answer with the stored message, or with a draft that quotes it.
  - methods: [POST]
    path:
      - /*/me/messages/*/createReply
      - /*/users/*/messages/*/createReply
      - /*/users(*)/messages/*/createReply
      - /*/me/messages/*/createReplyAll
      - /*/users/*/messages/*/createReplyAll
      - /*/users(*)/messages/*/createReplyAll
      - /*/me/messages/*/createForward
      - /*/users/*/messages/*/createForward
      - /*/users(*)/messages/*/createForward
    effect: internal_write
    output: untrusted
    private: true
    message: *action
  - methods: [PATCH]
    path:
      - /*/me/messages/*
      - /*/users/*/messages/*
      - /*/users(*)/messages/*
    effect: internal_write
    output: untrusted
    private: true
    message: {fields: *mail}
  - methods: [POST]
    path:
      - /*/me/messages/*/move
      - /*/users/*/messages/*/move
      - /*/users(*)/messages/*/move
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
      - /*/users/*/messages/**
      - /*/users(*)/messages/**
      - /*/me/messages(*)/**
      - /*/users/*/messages(*)/**
      - /*/users(*)/messages(*)/**
      - /*/me/mailFolders/**
      - /*/users/*/mailFolders/**
      - /*/users(*)/mailFolders/**
      - /*/me/mailFolders(*)/**
      - /*/users/*/mailFolders(*)/**
      - /*/users(*)/mailFolders(*)/**
    effect: read_only
    output: untrusted
    private: true
