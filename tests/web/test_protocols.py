"""What mitmweb shows of gRPC calls, uploads that stream, names and tcp connections."""

import socket

import dns.message
import dns.query
import grpc
import pytest
from playwright.sync_api import expect

from sluicegate.proxy.flow_content import NOT_KEPT, SHOWN_BYTES
from sluicegate.proxy.flow_copies import NOT_SENT
from tests.support.browser import chromium, watched_page
from tests.support.grpc_server import grpc_server
from tests.support.mitmproxy_tools import Embedded
from tests.support.mitmweb import body, flows_with, log_in, view

pytestmark = pytest.mark.system

RULES = """
    version: 1
    servers:
      assistant: {addresses: [127.0.0.1], may_reach: [desk, db]}
    destinations:
      desk:
        hosts: [rpc.example, files.example]
        routes:
          - {path: [/desk.Tickets/Get, /upload], effect: read_only, output: trusted}
          - {path: /desk.Tickets/Drop, effect: internal_write}
      db: {tcp: {host: db.corp.example, port: 5432, effect: internal_write}}
"""


def get_ticket(messages, context):
    yield b"ticket " + b"".join(messages)
    context.abort(grpc.StatusCode.NOT_FOUND, "no more")


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    methods = {"Get": grpc.stream_stream_rpc_method_handler(get_ticket)}
    with grpc_server(grpc.method_handlers_generic_handler("desk.Tickets", methods), shared_upstream.authority) as ports:
        flags = ["--dns=127.0.0.1:0", f"--connect-to=rpc.example::127.0.0.1:{ports.secure}"]
        with Embedded(tmp_path_factory.mktemp("protocols"), shared_upstream, flags, rules=RULES) as running:
            yield running


@pytest.mark.browser
def test_a_grpc_call_shows_its_messages_and_its_status(gate):
    session, credentials = gate.session(tainted=True), grpc.ssl_channel_credentials(gate.ca.read_bytes())
    options = [("grpc.http_proxy", gate.proxy_url(session["token"]))]
    with grpc.secure_channel("rpc.example:443", credentials, options) as channel:
        for method in ("Get", "Drop"):
            with pytest.raises(grpc.RpcError):
                list(channel.stream_stream(f"/desk.Tickets/{method}")(iter([b"4", b"17"]), timeout=60))
    got, dropped = flows_with(gate, session["id"], 2)
    assert body(gate, got, "request") == b"\0\0\0\0\x014\0\0\0\0\x0217"
    assert body(gate, got, "response").endswith(b"ticket 417")
    assert dict(got["response"]["trailers"]) == {"grpc-status": "5", "grpc-message": "no more"}
    assert dropped["comment"].startswith("deny session_tainted")
    assert body(gate, dropped, "request") == NOT_SENT
    with chromium() as browser, watched_page(browser) as page:
        log_in(page, gate)
        page.locator("td.col-path", has_text="Tickets/Get").click()
        page.locator(".flow-detail").get_by_text("Response", exact=True).click()
        expect(page.locator(".trailers")).to_contain_text("no more")


def test_an_upload_that_streams_is_shown_masked_and_within_the_limit(gate, upstream):
    session = gate.session()
    for pieces in ([b"key ", session["agent_token"].encode()], [b"a" * SHOWN_BYTES, b"a"]):
        assert gate.client(session).post("https://files.example/upload", data=iter(pieces)).ok
    short, long = (body(gate, flow, "request") for flow in flows_with(gate, session["id"], 2))
    assert short == b"key " + session["agent_token"][:4].encode() + b"*" * 64
    assert long == NOT_KEPT


def test_a_refused_name_and_a_refused_connection_are_flows(gate):
    host, port = gate.address("dns")
    dns.query.udp(dns.message.make_query("payroll.evil.example", "A"), host, 60, port)
    [name] = flows_with(gate, "deny destination_not_allowed", 1)
    assert (name["request"]["method"], name["request"]["host"]) == ("DNS", "payroll.evil.example")
    with socket.create_connection(gate.address(), 60) as connection:
        connection.sendall(b"CONNECT db.corp.example:5432 HTTP/1.1\r\nHost: db.corp.example\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 407"
    [tunnel] = flows_with(gate, "deny no_session", 1)
    assert [tunnel["request"][key] for key in ("scheme", "host", "port")] == ["tcp", "db.corp.example", 5432]
    assert "destination  db" in view(gate, tunnel, "request")
