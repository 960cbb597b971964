"""The rules and the requests that these tests share."""

RULES = """\
version: 1
servers:
  app:
    addresses: [127.0.0.1]
    may_reach: [postmark, docs, web]
destinations:
  postmark:
    preset: postmark
    secret: postmark
    recipients:
      allow: [corp.example, {session: customer}]
      ungated: [{session: customer}]
  docs:
    hosts: [docs.example]
    routes:
      - {methods: [GET], path: /status, effect: read_only, output: trusted, private: false}
      - {methods: [GET], path: /payroll, effect: read_only, output: trusted}
      - {methods: [GET], path: /comments, effect: read_only, private: false}
      - {methods: [GET], path: "/customers/{session.customer}", effect: read_only}
  web:
    hosts: ["*"]
    routes: [{methods: [GET], private: false}]
secrets:
  postmark: {placeholder: placeholder, value: {env: POSTMARK_TOKEN}}
"""
TOKEN = "the-real-token-91f4"
ENV = {"POSTMARK_TOKEN": TOKEN}


def send(client, to="ann@corp.example", **fields):
    headers = {"X-Postmark-Server-Token": "placeholder"}
    return client.post("https://api.postmarkapp.com/email", json={"To": to, **fields}, headers=headers)


def read(client, path):
    return client.get(f"https://docs.example{path}")
