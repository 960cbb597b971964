# workspace-mcp, for Gmail with one user. Left out: its other services, signing in, and filters, which can forward mail.
server:
  package: pypi:workspace-mcp@2.2.1
  args: [--single-user]
  env: {WORKSPACE_MCP_CREDENTIALS_DIR: ~/.logins, FASTMCP_CHECK_FOR_UPDATES: "off"}
  # It takes itself to be signed in, and Sluicegate gets the real tokens.
  files:
    .logins/$USER_GOOGLE_EMAIL.json:
      '{"token": "$placeholder", "scopes": ["https://www.googleapis.com/auth/gmail.modify"]}'
  notes: >-
    it can't sign in from a sandbox. Give Sluicegate the refresh_token that it saved in
    ~/.google_workspace_mcp/credentials, as GOOGLE_REFRESH_TOKEN. Only its Gmail tools are labelled
  gated_call: {tool: send_gmail_message, arguments: {to: someone@stranger.example}}
destinations:
  gmail:
    preset: gmail
    # For the sender's name and signature.
    routes: [{methods: [GET], path: /gmail/v1/users/me/settings/sendAs, effect: read_only, output: trusted}]
    key: GOOGLE_OAUTH_CLIENT_SECRET
    oauth:
      token_url: https://oauth2.googleapis.com/token
      client_id: GOOGLE_OAUTH_CLIENT_ID
      refresh_token: GOOGLE_REFRESH_TOKEN

x-read: &read {effect: read_only}
x-change: &change {effect: internal_write, output: trusted}
# These would have the server read one of its own files, or fetch a URL.
x-no-file: &no-file {"$.attachments[*].path": {absent: true}, "$.attachments[*].url": {absent: true}}
x-new: &new {$.thread_id: {absent: true}, $.forward_message_id: {absent: true}}

tools:
  search_gmail_messages: *read
  get_gmail_message_content: *read
  get_gmail_messages_content_batch: *read
  get_gmail_thread_content: *read
  get_gmail_threads_content_batch: *read
  get_gmail_attachment_content: *read
  list_gmail_labels: {effect: read_only, output: trusted}
  send_gmail_message:
    - when: *new
      require: *no-file
      output: trusted
      targets: [{path: $.to, kind: mail}, {path: $.cc, kind: mail}, {path: $.bcc, kind: mail}]
      ungated_arguments: [$.user_google_email, $.subject, $.body, $.body_format, $.include_signature]
    # A reply or a forward reads the earlier mail, and may take its recipients from there.
    - require: *no-file
  draft_gmail_message:
    - {<<: *change, when: *new, require: *no-file}
    - {effect: internal_write, require: *no-file}
  modify_gmail_message_labels: *change
  batch_modify_gmail_message_labels: {effect: internal_write, require: {$.thread_ids: {absent: true}}}
  manage_gmail_label: {<<: *change, require: {$.action: {one_of: [create]}}}
