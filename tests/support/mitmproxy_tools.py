"""The ways to run with flows on show: `serve --web`, and addons/enforcer.py in a stock mitmweb or mitmdump."""

import shutil
import sys
from pathlib import Path

import requests

from tests.support.instance import Instance, free_port

SECRET = "real-postmark-token-7c1f0b9e44d2"
ENV = {"POSTMARK_TOKEN": SECRET, "PYTHONUNBUFFERED": "1"}
SEND = "https://api.postmarkapp.com/email"
PLACEHOLDER = {"X-Postmark-Server-Token": "postmark-placeholder"}
MAIL = {"From": "agent@corp.example", "To": "ann@corp.example", "Subject": "Q3 figures", "TextBody": "Attached."}
RULES = """
    version: 1
    servers:
      assistant: {addresses: [127.0.0.1], may_reach: [postmark, web]}
    destinations:
      postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
      web:
        hosts: [news.example]
        routes: [{methods: [GET, POST], effect: read_only, output: untrusted, private: false}]
    secrets:
      postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
"""


class Embedded(Instance):
    def __init__(self, folder, upstream, flags=(), rules=RULES):
        super().__init__(folder, rules, upstream=upstream, flags=["--web", "127.0.0.1:0", *flags], env=ENV)

    @property
    def web(self):
        return f"http://{self.listeners['web']}"

    @property
    def password(self):
        return (self.state.path / "web.token").read_text().strip()


class Stock(Instance):
    password = "a-password-for-mitmweb"

    def __init__(self, folder, upstream, tool="mitmdump", flags=(), env=ENV, rules=RULES):
        super().__init__(folder, rules, env=env)
        self.script = Path(shutil.copy(Path(__file__).parents[2] / "addons/enforcer.py", folder))
        self.port = free_port()
        options = {
            "confdir": folder / "mitmproxy",
            "sluicegate_rules": self.rules,
            "sluicegate_state": self.state.path,
            "sluicegate_connect_to": f"::127.0.0.1:{upstream.port}",
            "ssl_verify_upstream_trusted_ca": upstream.ca,
        }
        if tool == "mitmweb":
            options |= {"web_port": free_port(), "web_password": self.password, "web_open_browser": "false"}
            self.web = f"http://127.0.0.1:{options['web_port']}"
        self._command = [Path(sys.executable).with_name(tool), "-s", self.script, "--listen-host", "127.0.0.1"]
        self._command += ["-p", self.port, *flags, *(f"--set={name}={value}" for name, value in options.items())]

    def failed_start(self):
        """What it printed, and its exit code."""
        try:
            self.start()
        except AssertionError:
            return self.output, self.process.returncode
        self.kill()
        raise AssertionError("it started")


def visitor(password=None):
    client = requests.Session()
    client.trust_env = False
    if password:
        client.headers["Authorization"] = f"Bearer {password}"
    return client
