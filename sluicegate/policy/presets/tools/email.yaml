# mcp-email-server, with its account in variables. Left out: raw protocol commands, and attachments that are saved to or
# read from the server's own files, among which is its IMAP password.
server:
  package: pypi:mcp-email-server@1.13.3
  # It sends to no one unless this is set. The SMTP destination's recipients decide instead.
  usual_env: {MCP_EMAIL_SERVER_ALLOWED_RECIPIENTS: "*"}
  gated_call: {tool: send_email, arguments: {recipients: [someone@stranger.example]}}
destinations:
  smtp:
    smtp: {port: 465}
    host: MCP_EMAIL_SERVER_SMTP_HOST
    port: MCP_EMAIL_SERVER_SMTP_PORT
    key: [MCP_EMAIL_SERVER_SMTP_PASSWORD, MCP_EMAIL_SERVER_PASSWORD]
    key_id: [MCP_EMAIL_SERVER_SMTP_USER_NAME, MCP_EMAIL_SERVER_USER_NAME, MCP_EMAIL_SERVER_EMAIL_ADDRESS]
  imap:
    # A connection isn't read, so only the tools' labels below tell a read from a write.
    tcp: {port: 993, effect: read_only}
    host: MCP_EMAIL_SERVER_IMAP_HOST
    port: MCP_EMAIL_SERVER_IMAP_PORT
    key: [MCP_EMAIL_SERVER_IMAP_PASSWORD, MCP_EMAIL_SERVER_PASSWORD]
    real_key: MCP_EMAIL_SERVER_IMAP_PASSWORD

x-read: &read {effect: read_only}
x-own: &own {effect: read_only, output: trusted}
x-change: &change {effect: internal_write}
x-no-file: &no-file {$.attachments: {absent: true}}
x-send: &send
  targets: [{path: $.recipients, kind: mail}, {path: $.cc, kind: mail}, {path: $.bcc, kind: mail}]
  ungated_arguments: [$.account_name, $.subject, $.body, $.html, $.email_id, {path: $.reply_to, kind: mail}]

tools:
  list_available_accounts: *own
  list_allowed_recipients: *own
  list_allowed_senders: *own
  list_email_tags: *own
  list_mailboxes: *read
  list_emails_metadata: *read
  get_emails_content:
    - {<<: *read, when: {$.mark_as_read: {one_of: [false], absent: true}}}
    - *change
  get_attachment_content: *read
  send_email: {<<: *send, require: *no-file}
  forward_email: *send
  save_draft: {<<: *change, require: *no-file}
  save_to_mailbox: {<<: *change, require: *no-file}
  create_mailbox: *change
  mark_emails_as_read: *change
  set_email_flags: *change
  set_email_tags: *change
  move_emails: *change
  archive_emails: *change
  delete_emails: *change
