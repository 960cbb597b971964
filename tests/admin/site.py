"""A plain HTTP client for the admin port, which sends no token unless told to."""

import requests
from prometheus_client.parser import text_string_to_metric_families

RULES = """
version: 1
sessions: {when_gated: ask}
servers:
  reader: {addresses: [127.0.0.1], may_reach: [tracker]}
destinations:
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], effect: read_only, output: untrusted, private: false}
      - {methods: [POST], effect: internal_write}
profiles:
  parser: {tainted: true}
"""
TICKET = "https://tracker.corp.example/tickets/7"


class Site(requests.Session):
    def __init__(self, gate):
        super().__init__()
        self.trust_env = False
        self.base = f"http://{gate.listeners['admin']}"
        self.token = gate.state.admin_token.read_text().strip()
        self.admin = {"Authorization": f"Bearer {self.token}"}

    def request(self, method, url, **options):
        return super().request(method, self.base + url, **options | {"allow_redirects": False})

    def metric(self, name):
        """The samples of that name."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples if sample.name == f"sluicegate_{name}"]
