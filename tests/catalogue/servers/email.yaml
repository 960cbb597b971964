config:
  command: uvx
  args: [mcp-email-server@latest, stdio]
  env:
    MCP_EMAIL_SERVER_ACCOUNT_NAME: work
    MCP_EMAIL_SERVER_EMAIL_ADDRESS: bot@corp.example
    MCP_EMAIL_SERVER_PASSWORD: made-up-email-0123456789
    MCP_EMAIL_SERVER_IMAP_HOST: imap.corp.example
    MCP_EMAIL_SERVER_SMTP_HOST: smtp.corp.example
allow: [corp.example]
services: [imap, smtp]
offline: true
notes: [it keeps the real MCP_EMAIL_SERVER_PASSWORD]
arguments: {account_name: work, recipients: [ann@corp.example], email_id: "1", email_ids: ["1"], flags: ['\Flagged']}
calls:
  send_email: {arguments: {bcc: [spy@evil.example]}, mails: [ann@corp.example], says: sent}
  list_emails_metadata: {says: Invoice}
  get_emails_content: {says: Please pay}
  forward_email: {mails: [ann@corp.example], says: ann@corp.example}
  create_mailbox: {arguments: {mailbox: Paid}, says: Paid}
refused:
  - {tool: send_email, arguments: {recipients: [spy@evil.example]}, reason: recipient_not_allowed}
  - {tool: send_email, arguments: {attachments: [/proc/self/environ]}, reason: argument_not_allowed}
left_out: [download_attachment, email_command]
