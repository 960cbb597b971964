"""What support_bot.py runs against: a real Sluicegate, in front of a pretend helpdesk, shop and mail service."""

import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from sluicegate.certificates import Authority
from sluicegate.client import Session
from sluicegate.settings import StateFolder


class Web:
    """The bot's HTTP client. It goes through the proxy, and names its session in a header."""

    def __init__(self, state: StateFolder) -> None:
        self._proxy = json.loads(state.instance.read_text())["listeners"]["listen"]
        self._context = ssl.create_default_context(cafile=state.public_ca)

    def call(self, session: Session, method: str, url: str, body: dict | None = None) -> dict:
        parts = urlsplit(url)
        headers = {"X-Sluicegate-Session": session.token, "Content-Type": "application/json"}
        if parts.netloc == "api.postmarkapp.com":
            headers["X-Postmark-Server-Token"] = "postmark-placeholder"
        with closing(HTTPSConnection(self._proxy, context=self._context, timeout=60)) as connection:
            connection.set_tunnel(parts.netloc, 443)
            connection.request(method, parts.path, body and json.dumps(body), headers)
            response = connection.getresponse()
            if response.status != 200:
                raise RuntimeError(response.read().decode())
            return json.load(response)


class _Services(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        _, kind, key = self.path.split("/")
        order = {"status": "delivered", "address": "12 Elm Street"}
        self._answer({"text": self.server.tickets[key]} if kind == "tickets" else order)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.writes.append(f"POST {self.headers['Host']}{self.path} {body}")
        self._answer({})

    def _answer(self, document: dict) -> None:
        content = json.dumps(document).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def company(rules: Path, tickets: dict[str, str]) -> Iterator[tuple[Path, Web, list[str]]]:
    """The state folder, the bot's HTTP client, and a list of every write that reaches the services."""
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), _Services) as services:
        theirs, state = StateFolder(Path(folder, "services")), StateFolder(Path(folder, "state"))
        services.socket = Authority(theirs).server_context().wrap_socket(services.socket, server_side=True)
        services.tickets, services.writes = tickets, []
        threading.Thread(target=services.serve_forever, daemon=True).start()
        flags = ["--connect-to", f"::127.0.0.1:{services.server_port}", "--upstream-ca", str(theirs.public_ca)]
        try:
            with _sluicegate(state, ["--rules", str(rules), *flags]):
                yield state.path, Web(state), services.writes
        finally:
            services.shutdown()


@contextmanager
def _sluicegate(state: StateFolder, flags: list[str]) -> Iterator[None]:
    command = [sys.executable, "-m", "sluicegate", "serve", "--state", str(state.path), *flags]
    command += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    env = os.environ | {"POSTMARK_TOKEN": "a-pretend-token"}
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, env=env, stdout=log, stderr=log) as process:
        try:
            while not state.instance.exists():
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.05)
            yield
        finally:
            process.terminate()
