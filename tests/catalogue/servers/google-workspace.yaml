config:
  command: uvx
  args: [workspace-mcp, --tools, gmail, --single-user]
  env:
    GOOGLE_OAUTH_CLIENT_ID: 1234.apps.googleusercontent.com
    GOOGLE_OAUTH_CLIENT_SECRET: made-up-google-0123456789
    USER_GOOGLE_EMAIL: bot@corp.example
allow: [corp.example]
ignored: [POST oauth2.googleapis.com/token]
notes: [GOOGLE_REFRESH_TOKEN]
x-message: &message
  id: m1
  threadId: t1
  payload:
    mimeType: text/plain
    headers: [{name: Subject, value: Invoice}, {name: From, value: ann@corp.example}, {name: Message-ID, value: <1@a>}]
    body: {data: UGxlYXNlIHBheQ==}
x-mail: &mail {to: ann@corp.example, subject: Figures, body: Attached.}
replies:
  POST oauth2.googleapis.com/token: {access_token: real-GOOGLE_REFRESH_TOKEN-0123456789-token, expires_in: 3600}
  GET */messages: {messages: [*message]}
  GET */threads/*: {messages: [*message]}
  "*": {<<: *message, name: Paid}
calls:
  send_gmail_message:
    - {arguments: *mail, says: m1}
    - {arguments: {body: Thanks., thread_id: t1, reply_all: true, quote_original: true}, says: m1}
  get_gmail_message_content: {says: Please pay}
  draft_gmail_message: {arguments: *mail, says: m1}
  modify_gmail_message_labels: {arguments: {add_label_ids: [STARRED]}}
  batch_modify_gmail_message_labels: {arguments: {message_ids: [m1], add_label_ids: [STARRED]}}
  manage_gmail_label: {arguments: {action: create, name: Paid}, says: Paid}
left_out: [list_gmail_filters, manage_gmail_filter, start_google_auth]
