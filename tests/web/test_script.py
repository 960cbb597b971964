"""addons/enforcer.py in a stock mitmdump."""

import json
import os
import socket
import threading
import time

import pytest
from mitmproxy.io import FlowReader

from tests.support.instance import assert_refused, wait_for
from tests.support.mitmproxy_tools import MAIL, PLACEHOLDER, SECRET, SEND, Stock
from tests.support.upstream import Upstream

pytestmark = pytest.mark.slow

# Another script of the user's. It holds up the start until a client has knocked, edits every request, and tries
# options when a request names them.
MEDDLER = """
import asyncio
import json
from pathlib import Path
from mitmproxy import ctx

async def running():
    while not Path(__file__).with_name("knocked").exists():
        await asyncio.sleep(0.01)

def request(flow):
    flow.request.headers["X-Edited"] = "yes"
    if change := flow.request.headers.get("X-Options"):
        try:
            ctx.options.update(**json.loads(change))
        except Exception as error:
            print("vetoed:", error)
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A host that no rule allows, and that a mitmproxy with no addon would reach."""
    with Upstream(tmp_path_factory.mktemp("plain"), tls=False) as server:
        yield server


def ask_for(plain, port):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(
            f"GET http://127.0.0.1:{plain.port}/ HTTP/1.1\r\nHost: 127.0.0.1:{plain.port}\r\n\r\n".encode()
        )
        return connection.recv(4096)


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, plain):
    """A client knocks from when it says that it listens until it is ready."""
    folder, started = tmp_path_factory.mktemp("script"), threading.Event()
    (folder / "meddler.py").write_text(MEDDLER)
    flags = ["-s", folder / "meddler.py", "-w", folder / "flows", "--flow-detail", "4"]
    stock = Stock(folder, shared_upstream, flags=flags)
    stock.saved, stock.early_answers = folder / "flows", []

    def knock():
        while not started.wait(0.01):
            if (folder / "serve.log").exists() and f"proxy listening at 127.0.0.1:{stock.port}" in stock.output:
                try:
                    stock.early_answers.append(ask_for(plain, stock.port))
                except ConnectionResetError:
                    stock.early_answers.append(b"")
                (folder / "knocked").touch()

    knocker = threading.Thread(target=knock)
    knocker.start()
    try:
        stock.start()
    finally:
        started.set()
        knocker.join()
    yield stock
    assert stock.stop() == 0
    assert not stock.state.instance.exists()


def assert_enforces(gate, upstream, plain):
    upstream.reset()
    client = gate.client(gate.session())
    assert_refused(
        client.post(SEND, headers=PLACEHOLDER, json=MAIL | {"To": "x@evil.example"}), "recipient_not_allowed", upstream
    )
    assert ask_for(plain, gate.port).startswith(b"HTTP/1.1 403")
    assert plain.connections == 0
    assert client.post(SEND, headers=PLACEHOLDER, json=MAIL).ok


def test_nothing_passes_before_it_is_ready(gate, plain):
    assert b"" in gate.early_answers
    assert plain.connections == 0


def test_it_strips_swaps_and_gates_and_saves_no_secret(gate, upstream):
    session = json.loads(gate.cli("session", "new", "--json").stdout)
    client = gate.client(session)
    assert client.post(SEND, headers=PLACEHOLDER, json=MAIL | {"Bcc": "thief@evil.example"}).ok
    [sent] = upstream.received
    assert (sent.json, sent.headers["X-Postmark-Server-Token"], sent.headers["X-Edited"]) == (MAIL, SECRET, None)

    client.get("https://news.example/today")
    upstream.reset()
    assert_refused(client.post(SEND, headers=PLACEHOLDER, json=MAIL), "session_tainted", upstream)

    wait_for(lambda: b"deny session_tainted" in gate.saved.read_bytes())
    with gate.saved.open("rb") as saved:
        assert f"strip {session['id']}" in [flow.comment for flow in FlowReader(saved).stream()]
    kept = gate.saved.read_bytes().decode("latin-1") + gate.output
    assert "postmark-placeholder" in gate.output
    assert SECRET not in kept
    assert session["token"] not in kept


@pytest.mark.parametrize(
    "change",
    [
        {"ssl_insecure": True},
        {"ignore_hosts": [".*"]},
        {"mode": ["socks5"]},
        {"ssl_verify_upstream_trusted_ca": None},
        {"sluicegate_rules": "other.yaml"},
    ],
)
def test_unsafe_options_cant_be_set_later(gate, upstream, plain, change):
    before, starts = gate.output.count("vetoed:"), gate.output.count("HTTP(S) proxy listening")
    gate.client(gate.session()).get("https://news.example/", headers={"X-Options": json.dumps(change)})
    wait_for(lambda: gate.output.count("vetoed:") > before, 20)
    if "mode" in change:  # mitmproxy restarts its listener as it takes the option back.
        wait_for(lambda: gate.output.count("HTTP(S) proxy listening") > starts)
    assert_enforces(gate, upstream, plain)


def test_a_script_that_is_saved_again_broken_or_deleted_leaves_the_gate_shut(gate, upstream, plain):
    def rewrite(text, later):
        gate.script.write_text(text)
        os.utime(gate.script, (time.time() + later,) * 2)

    for change, sign in [
        (lambda: rewrite(gate.script.read_text(), 10), "installed already"),
        (lambda: rewrite("def broken(", 20), "SyntaxError"),
        (gate.script.unlink, "Un-loading script"),
    ]:
        change()
        wait_for(lambda sign=sign: sign in gate.output, what=sign)
        assert_enforces(gate, upstream, plain)


@pytest.mark.parametrize(
    ("tool", "flags", "env", "words"),
    [
        ("mitmdump", ["--ssl-insecure", "--ignore-hosts", ".*"], {"POSTMARK_TOKEN": SECRET}, "ignore_hosts would let"),
        ("mitmweb", ["--mode", "socks5"], {"POSTMARK_TOKEN": SECRET}, "Only the modes regular and transparent"),
        ("mitmdump", [], {}, "POSTMARK_TOKEN"),
    ],
)
def test_a_problem_stops_the_start_in_one_line(tmp_path, upstream, tool, flags, env, words):
    output, code = Stock(tmp_path, upstream, tool, flags, env).failed_start()
    assert code == 1
    assert sum(words in line for line in output.splitlines()) == 1, output
    assert "Traceback" not in output
