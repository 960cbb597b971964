# Gmail. Left out: settings (forwarding, filters, delegates, send-as, vacation), watch, import, insert and delete.
hosts: [gmail.googleapis.com, gmail.mtls.googleapis.com, content-gmail.googleapis.com]
shared_hosts: [www.googleapis.com]
credential:
  header: Authorization
  query: [access_token, oauth_token]
  refuse: {query: [bearer_token, key], header: X-Goog-Api-Key}
errors:
  body:
    error:
      code: 403
      message: "{message}"
      status: PERMISSION_DENIED
      errors: [{domain: sluicegate, reason: "{reason}", message: "{message}"}]

x-query: &query [alt, fields, prettyPrint, quotaUser, $.xgafv, access_token, oauth_token, uploadType]
x-mail: &mail
  raw: mime_base64url
  id, threadId, labelIds: content
x-draft: &draft {id: content, message: *mail}
x-json-draft: &json-draft {query: *query, fields: *draft}
x-uploaded-draft: &uploaded-draft {body: [mime, related], query: *query, fields: *draft}
x-send: &send {methods: [POST], effect: external_egress, output: trusted, private: false}
x-save: &save {effect: internal_write, output: trusted, private: false}
x-whole: &whole {query.uploadType: {one_of: [media, multipart]}, query.upload_id: {absent: true}}
# A mail that a trusted sender wrote alone: no reply, forward, attachment or invitation, and none that a group passed on
# under its own address. Gmail adds no Authentication-Results to a draft or a sent mail, so one there is the writer's.
x-part: &part
  partId, headers, body: any
  mimeType: text/plain|text/html|multipart/alternative
  filename: ""
x-own-words: &own-words
  trusted_when:
    $.payload.headers: {authenticated_by: mx.google.com, in: []}
    "$.labelIds[*]": {without: ^(DRAFT|SENT|SPAM)$}
    "$.payload.headers[*].name":
      without: '(?i)^(references|in-reply-to|sender|precedence|auto-submitted|mailing-list|(list|resent|x-original|x-forwarded)-.*)$'
    "$.payload.headers[*].value": {without: '(?i)^\s*(re|fwd?):'}
    $:
      fits:
        id, threadId, labelIds, snippet, sizeEstimate, historyId, internalDate: plain
        payload: {<<: *part, parts: *part}
# With these, the headers that would give a mail away could be left out.
x-all-headers: &all-headers {query.metadataHeaders: {absent: true}, query.fields: {absent: true}}
x-by-author: &by-author {methods: [GET], when: *all-headers, effect: read_only}

routes:
  - <<: *send
    path: /gmail/v1/users/*/messages/send
    message: {query: *query, fields: *mail}
  - <<: *send
    path: /upload/gmail/v1/users/*/messages/send
    when: *whole
    message: {body: [mime, related], query: *query, fields: *mail}
  # With only an ID, this sends whatever the stored draft says.
  - <<: *send
    path: /gmail/v1/users/*/drafts/send
    when: {$.message.raw: {absent: true}}
    opt_in: hidden_recipients
    message: *json-draft
  - <<: *send
    path: /gmail/v1/users/*/drafts/send
    message: *json-draft
  - <<: *send
    path: /upload/gmail/v1/users/*/drafts/send
    when: *whole
    message: *uploaded-draft
  - {<<: *save, methods: [POST], path: /gmail/v1/users/*/drafts, message: *json-draft}
  - {<<: *save, methods: [PUT], path: /gmail/v1/users/*/drafts/*, message: *json-draft}
  - {<<: *save, methods: [POST], path: /upload/gmail/v1/users/*/drafts, when: *whole, message: *uploaded-draft}
  - {<<: *save, methods: [PUT], path: /upload/gmail/v1/users/*/drafts/*, when: *whole, message: *uploaded-draft}
  # A resumable upload fixes its length first and then comes in pieces, so it can be neither read nor edited.
  - <<: *send
    methods: [POST, PUT]
    path:
      - /upload/gmail/v1/users/*/messages/send
      - /upload/gmail/v1/users/*/drafts/**
      - /resumable/upload/gmail/v1/users/*/messages/send
      - /resumable/upload/gmail/v1/users/*/drafts/**
    opt_in: hidden_recipients
  - {methods: [POST], path: [/batch, /batch/gmail/v1], batch: google, effect: read_only, output: trusted, private: false}
  - methods: [GET]
    path: [/gmail/v1/users/*/profile, /gmail/v1/users/*/labels, /gmail/v1/users/*/labels/*]
    effect: read_only
    output: trusted
    private: true
  - <<: *by-author
    path: /gmail/v1/users/*/messages
    output:
      items: $.messages[*]
      show: {$.id: identifier, $.threadId: identifier}
      around: {$.nextPageToken: identifier, $.resultSizeEstimate: integer}
  - {<<: *by-author, path: /gmail/v1/users/*/messages/*, output: *own-words}
  - <<: *by-author
    path: /gmail/v1/users/*/threads/*
    output: {<<: *own-words, items: "$.messages[*]", around: {$.id: identifier, $.historyId: identifier}}
  - methods: [GET]
    path:
      - /gmail/v1/users/*/messages/**
      - /gmail/v1/users/*/threads/**
      - /gmail/v1/users/*/drafts/**
      - /gmail/v1/users/*/history
    effect: read_only
    output: untrusted
    private: true
  - {<<: *save, methods: [POST], path: [/gmail/v1/users/*/labels, /gmail/v1/users/*/messages/batchModify]}
  - {<<: *save, methods: [PUT, PATCH], path: /gmail/v1/users/*/labels/*, private: true}
  # These answer with the stored message or thread, whose type has a snippet.
  - methods: [POST]
    path:
      - /gmail/v1/users/*/messages/*/modify
      - /gmail/v1/users/*/messages/*/trash
      - /gmail/v1/users/*/messages/*/untrash
      - /gmail/v1/users/*/threads/*/modify
      - /gmail/v1/users/*/threads/*/trash
      - /gmail/v1/users/*/threads/*/untrash
    effect: internal_write
    output: untrusted
    private: true
