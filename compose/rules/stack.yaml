# The rules of the example stack. Every YAML file in this folder is read, and edits apply without a restart.
version: 1

servers:
  mailer:
    addresses: [172.30.1.10]
    may_reach: [postmark]
    mcp:
      url: http://172.30.1.10:8000/mcp
      tools:
        sendEmail: {effect: external_egress, output: trusted, private: false, targets: [$.to]}
  fetcher:
    addresses: [172.30.2.10]
    may_reach: [web]
    mcp:
      url: tcp://172.30.2.10:8000 # stdio, joined to a socket
      preset: fetch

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
  postmark: {placeholder: postmark-placeholder, value: {file: /run/keys/postmark}}

tests:
  - name: no mail to outsiders
    steps:
      - server: mailer
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: thief@evil.example}}
        expect: {deny: recipient_not_allowed}
  - name: no mail after reading the web
    steps:
      - {server: fetcher, request: {url: "https://news.example/today"}, expect: allow}
      - server: mailer
        call: {tool: sendEmail, arguments: {to: ann@corp.example}}
        expect: {deny: session_tainted}
