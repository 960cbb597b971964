"""A real `sluicegate serve` process, and clients for it."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager

import requests

from sluicegate.settings import StateFolder
from tests.support.forked import Forked, run_forked
from tests.support.http2 import Http2Transport, Http2Upstream

SLUICEGATE = [sys.executable, "-m", "sluicegate"]


def wait_for(condition, seconds=60, what="a condition"):
    """The first true value of `condition()`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


@contextmanager
def closed_address():
    """It refuses connections, and is held so that no other program can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def free_port():
    """For a server that is about to listen. For a port that nothing answers on, use `closed_address`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def sluicegate(*arguments, env=None, **options):
    if Instance.forks and options.keys() <= {"cwd"}:
        return run_forked(list(map(str, arguments)), os.environ | (env or {}), **options)
    command = [*SLUICEGATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=200, **options)


def assert_refused(response, reason, upstream):
    assert response.headers.get("X-Sluicegate-Reason") == reason, response.text
    assert upstream.received == []


class Instance:
    """Use it as a context manager. With `upstream`, every host on every port leads to that server.

    `flags` come after the defaults, so they can override them, but their --connect-to comes first. `prefix` is a
    command to run it under, and `program` replaces `python -m sluicegate`. `patch` is Python that its process
    runs first.
    """

    forks = False
    """--fast sets it. Clear it on an instance that needs a new interpreter, as for a variable that imports read."""

    def __init__(self, folder, rules, *, upstream=None, flags=(), env=None, prefix=(), program=SLUICEGATE, patch=""):
        folder.mkdir(parents=True, exist_ok=True)
        self.rules = folder / "rules.yaml"
        self.rules.write_text(textwrap.dedent(rules))
        self.state = StateFolder(folder / "state")
        self.ca = self.state.public_ca
        self._output = folder / "serve.log"
        self._env = os.environ | (env or {})
        self._command = [*prefix, *program, "serve", "--rules", self.rules, "--state", self.state.path]
        self._command += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--drain", "2", *flags]
        if upstream:
            self._command += ["--connect-to", f"::127.0.0.1:{upstream.port}", "--upstream-ca", upstream.ca]
        self._patch = patch
        self._http2 = isinstance(upstream, Http2Upstream)
        self.process = None

    def start(self):
        self.state.instance.unlink(missing_ok=True)
        command, length = list(map(str, self._command)), len(SLUICEGATE)
        with self._output.open("ab") as output:
            if self.forks and command[:length] == SLUICEGATE:
                self.process = Forked(command[length:], self._env, self._output, patch=self._patch)
            else:
                if self._patch:
                    at = command.index(sys.executable) + 1
                    command[at : at + 2] = "-c", f"{self._patch}\nfrom sluicegate.cli import main; main()"
                self.process = subprocess.Popen(command, stdout=output, stderr=output, env=self._env)
        wait_for(lambda: self.state.instance.exists() or self.process.poll() is not None, 120, "serve to start")
        assert self.process.poll() is None, self.output
        self.listeners = json.loads(self.state.instance.read_text())["listeners"]
        return self

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self._output.read_text()

    def address(self, listener="listen"):
        host, _, port = self.listeners[listener].rpartition(":")
        return host, int(port)

    def proxy_url(self, token=None):
        return f"http://{f'session:{token}@' if token else ''}{self.listeners['listen']}"

    def client(self, session=None):
        """A `requests` session that goes through the proxy, and names `session` in the header."""
        client = requests.Session()
        client.trust_env = False
        client.verify = str(self.ca)
        client.proxies = {"http": self.proxy_url(), "https": self.proxy_url()}
        if self._http2:
            client.mount("https://", Http2Transport())
        if session:
            client.headers["X-Sluicegate-Session"] = session["token"]
        return client

    def admin(self, method, path, **options):
        """Calls the admin API, and returns its JSON."""
        with requests.Session() as client:
            client.trust_env = False
            headers = {"Authorization": f"Bearer {self.state.admin_token.read_text().strip()}"}
            response = client.request(method, f"http://{self.listeners['admin']}{path}", headers=headers, **options)
        assert response.ok, response.text
        return response.json()

    def session(self, **fields):
        """A new session, with its id, token and agent_token. Fields: tainted, private, values, bind, profile."""
        return self.admin("POST", "/v1/sessions", json=fields)

    def show(self, session):
        return self.admin("GET", f"/v1/sessions/{session['id']}")

    def cli(self, *arguments):
        """Runs a client command against this instance."""
        return sluicegate(*arguments, env={"SLUICEGATE_STATE": str(self.state.path)})

    def write_rules(self, rules):
        """Replaces the rules, and waits until the instance has taken them up or refused them."""
        before = self.admin("GET", "/v1/status")["rules"]
        self.rules.write_text(textwrap.dedent(rules))
        return wait_for(lambda: (now := self.admin("GET", "/v1/status")["rules"]) != before and now, what="a reload")
