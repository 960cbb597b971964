# The rules of the example stack. Every YAML file in this folder is read, and edits apply without a restart.
# After a change to a container, write the stack again: sluicegate compose --rules rules --out . --build ..
version: 1

servers:
  mailer: # a Node server that speaks Streamable HTTP
    image: node:22-slim
    may_reach: [postmark]
    mcp:
      args: [node, /app/server.mjs]
      port: 8000
      mounts: [{source: ../mailer, target: /app}]
      user: "65534:65534"
      env: {POSTMARK_TOKEN: postmark-placeholder, MAIL_FROM: agent@corp.example}
      tools:
        sendEmail: {effect: external_egress, output: trusted, private: false, targets: [$.to], when_gated: ask}
  fetcher: # mcp-server-fetch, which speaks stdio
    image: localhost/mcp-server-fetch
    may_reach: [web]
    mcp:
      preset: fetch
      # Every name resolves to Sluicegate's private address here. Sluicegate checks the real one.
      args: [--allow-private-ips]
      user: "65534:65534"

destinations:
  postmark:
    preset: postmark
    secret: postmark
    recipients:
      allow: [corp.example] # your own domain
  web:
    hosts: ["*"]
    routes:
      - {methods: [GET], effect: external_egress, output: untrusted, private: false}

secrets:
  postmark: {placeholder: postmark-placeholder, value: {file: ../secrets/postmark}}

tests:
  - name: no mail to outsiders
    steps:
      - server: mailer
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: thief@evil.example}}
        expect: {deny: recipient_not_allowed}
  - name: a person is asked about mail once the web has been read
    steps:
      - {server: fetcher, request: {url: "https://news.example/today"}, expect: allow}
      - server: mailer
        call: {tool: sendEmail, arguments: {to: ann@corp.example}}
        expect: ask
