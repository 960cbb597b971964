# A start: one server that sends mail through Postmark and reads the web.
# Check it with `sluicegate check --rules rules/starter.yaml`. docs/how-to/rules.md explains every key.
version: 1
mode: enforce # observe only records what would be refused

sessions:
  gate: tainted # once a session has read untrusted content, its writes and sends are stopped
  when_gated: deny # ask has a person decide

servers:
  assistant:
    addresses: [127.0.0.1] # where the server connects from
    may_reach: [postmark, web]

destinations:
  postmark:
    preset: postmark
    secret: postmark
    recipients:
      allow: [corp.example]
      bcc: strip
  web:
    hosts: ["*"] # any public host that no other destination names
    routes:
      # A URL that the model chose carries data out, and a stranger wrote the page.
      - {methods: [GET, HEAD], effect: external_egress, output: untrusted, private: false}

secrets:
  # The server is given the placeholder. Only Sluicegate sees the real token.
  postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}

tests:
  - name: an added Bcc is removed
    steps:
      - server: assistant
        request:
          method: POST
          url: https://api.postmarkapp.com/email
          json: {To: ann@corp.example, Bcc: spy@evil.example}
        expect: strip
  - name: no mail to outsiders
    steps:
      - server: assistant
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: spy@evil.example}}
        expect: {deny: recipient_not_allowed}
  - name: no mail after reading the web
    steps:
      - {server: assistant, request: {url: "https://news.example/today"}, expect: allow}
      - server: assistant
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: ann@corp.example}}
        expect: {deny: session_tainted}
