"""A company's proxy on the way out, and destinations that don't speak HTTP."""

import base64
import os
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.instance import wait_for
from tests.support.postgres import PASSWORD, PostgresServer
from tests.support.proxy import HOST, PLACEHOLDER, SECRET, Raw, TcpServer, decisions, echo, new_gate, request

RULES = """
version: 1
upstream_proxy: {url: "PROXY_URL", except: [localhost], secret: company}
servers:
  worker: {addresses: [127.0.0.1], may_reach: [api, near, db, queue, feed, down, postgres, inside]}
destinations:
  api:
    hosts: [api.corp.example, "api.corp.example:80", blocked.corp.example]
    routes:
      - {path: /page, effect: read_only, output: untrusted, private: false}
      - {path: /open, effect: read_only, output: trusted, private: false}
  near:
    hosts: ["localhost:UPSTREAM_PORT"]
    networks: [127.0.0.1]
    secret: postmark
    credential: {header: Authorization}
    routes: [{effect: read_only, output: trusted, private: false}]
  inside: {hosts: [127.0.0.3], routes: [{effect: read_only, output: trusted, private: false}]}
  db: {tcp: {host: db.corp.example, port: 7, effect: internal_write, output: trusted, private: true}}
  queue: {tcp: {host: queue.corp.example, port: 7, effect: read_only, output: trusted, private: false}}
  feed: {tcp: {host: feed.corp.example, port: 7, effect: read_only, output: untrusted, private: false}}
  down: {tcp: {host: down.corp.example, port: 7, effect: read_only, output: trusted, private: false}}
  postgres: {tcp: {host: postgres.corp.example, port: 5432, effect: internal_write, output: trusted}}
secrets:
  postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
  company: {placeholder: company-placeholder, key_id: {env: PROXY_USER}, value: {env: PROXY_PASSWORD}}
"""
USER, PROXY_PASSWORD = "corp\\ann", "p@ss:w/rd%41-7c1e"
LOGIN = base64.b64encode(f"{USER}:{PROXY_PASSWORD}".encode()).decode()


def pipe(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)


def head_from(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


@pytest.fixture(scope="module")
def site(tmp_path_factory, shared_upstream, shared_plain, closed):
    def company(connection, *, tls=False):
        if tls:
            connection = shared_upstream.authority.server_context().wrap_socket(connection, server_side=True)
        with connection:
            heads.append(head := head_from(connection))
            if f"Proxy-Authorization: Basic {LOGIN}\r\n" not in head or "blocked" in head:
                connection.sendall(f"HTTP/1.1 407 {LOGIN}\r\n\r\n{head}".encode())
                return
            ports = {"443": shared_upstream.port, "80": shared_plain.port, "7": echoing.port}
            with socket.create_connection(("127.0.0.1", ports[head.split()[1].rpartition(":")[2]])) as onward:
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                pipe(connection, onward)

    def rules(url):
        return RULES.replace("PROXY_URL", url).replace("UPSTREAM_PORT", str(shared_upstream.port))

    heads = []
    with ExitStack() as stack:
        echoing, proxy = stack.enter_context(TcpServer(echo)), stack.enter_context(TcpServer(company))
        secure_proxy = stack.enter_context(TcpServer(lambda connection: company(connection, tls=True)))
        flags = ["--upstream-ca", shared_upstream.ca, f"--connect-to=down.corp.example::{closed}"]
        flags += [f"--connect-to={name}.corp.example::127.0.0.1:{echoing.port}" for name in ("db", "feed")]
        env = {"PROXY_USER": USER, "PROXY_PASSWORD": PROXY_PASSWORD}
        folder = tmp_path_factory.mktemp("gate")
        gate = stack.enter_context(new_gate(folder, rules(f"http://127.0.0.1:{proxy.port}"), flags=flags, env=env))
        yield SimpleNamespace(gate=gate, heads=heads, echoing=echoing, secure_proxy=secure_proxy, rules=rules)
    assert "Traceback" not in gate.output


@pytest.fixture
def gate(site):
    site.heads.clear()
    site.echoing.connections = 0
    return site.gate


@pytest.fixture
def postgres_gate(site, tmp_path, upstream, closed):
    with PostgresServer() as postgres:
        flags = [f"--connect-to=postgres.corp.example::127.0.0.1:{postgres.port}"]
        env = {"PROXY_USER": USER, "PROXY_PASSWORD": PROXY_PASSWORD}
        with new_gate(tmp_path, site.rules(f"http://{closed}"), upstream=upstream, flags=flags, env=env) as gate:
            yield gate


def named(session):
    return f"Proxy-Authorization: Bearer {session['token']}"


def stream(raw, name, *headers):
    raw.send(request(f"{name}.corp.example:7", *headers, method="CONNECT", host=None))
    assert raw.until(b"hello\n") == b"HTTP/1.1 200 Connection established\r\n\r\nhello\n"


def test_requests_go_through_the_companys_proxy_with_its_login(site, gate, upstream, plain):
    client = gate.client(gate.session())
    for scheme in ("https", "https", "http"):
        assert client.get(f"{scheme}://{HOST}/open").ok
    assert site.heads == [
        f"CONNECT {HOST}:{port} HTTP/1.1\r\nHost: {HOST}:{port}\r\nProxy-Authorization: Basic {LOGIN}\r\n\r\n"
        for port in (443, 80)
    ]
    assert [each.headers["Proxy-Authorization"] for each in upstream.received + plain.received] == [None] * 3


def test_an_exception_is_dialled_directly(site, gate, upstream):
    assert gate.client().get(f"https://localhost:{upstream.port}/", headers={"Authorization": PLACEHOLDER}).ok
    assert (site.heads, upstream.received[0].headers["Authorization"]) == ([], SECRET)


@pytest.mark.parametrize(("host", "reason"), [(HOST, "route_not_allowed"), ("127.0.0.3", "private_address")])
def test_promise_1_the_companys_proxy_hears_nothing_of_a_refused_request(site, raw, host, reason):
    assert raw.tunnel(host).ask(request("/unlisted", host=host)).refused == reason
    assert site.heads == []


def test_promise_5_a_refusal_by_the_companys_proxy_does_not_show_its_login(gate, upstream):
    response = gate.client().get("https://blocked.corp.example/open")
    assert response.headers["X-Sluicegate-Reason"] == "upstream_failed" and "answered 407" in response.text
    assert LOGIN not in response.text + gate.output + decisions(gate)
    assert upstream.connections == 0


def test_tcp_goes_through_the_companys_proxy(site, raw):
    stream(raw, "queue")
    assert site.heads[0].startswith("CONNECT queue.corp.example:7 ")


def test_tcp_carries_both_ways_at_once_and_passes_on_a_half_close(gate, raw):
    def send():
        raw.send(data)
        raw.socket.shutdown(socket.SHUT_WR)

    data = os.urandom(20 << 20)
    stream(raw, "db", named(gate.session()))
    with ThreadPoolExecutor() as pool:
        pool.submit(send)
        assert raw.rest() == data + b"bye\n"


@pytest.mark.parametrize(("session", "reason"), [(None, "no_session"), ({"tainted": True}, "session_tainted")])
def test_promise_1_tcp_is_gated_before_it_is_dialled(site, gate, raw, session, reason):
    assert raw.connect("db.corp.example:7", *([named(gate.session(**session))] if session else [])).refused == reason
    assert site.echoing.connections == 0


def test_promise_2_tcp_labels_before_its_first_byte(gate, raw):
    stream(raw, "feed", named(session := gate.session()))
    assert gate.show(session)["tainted"]


@pytest.mark.parametrize("last_words", [b"", b"stolen"])
def test_promise_2_an_open_tcp_connection_is_closed_once_the_gate_would_refuse_it(site, gate, raw, last_words):
    def listen(connection):
        connection.sendall(b"hello\n")
        try:
            heard.append(connection.recv(99))
        except ConnectionResetError:
            heard.append(b"")

    heard, site.echoing.serve = [], listen
    try:
        stream(raw, "db", named(session := gate.session()))
    finally:
        site.echoing.serve = echo
    assert gate.client(session).get(f"https://{HOST}/page").ok
    if last_words and not select.select([raw.socket], [], [], 0)[0]:
        raw.send(last_words)
    assert raw.rest() == b"" and wait_for(lambda: heard) == [b""]
    assert "session_tainted" in str(gate.admin("GET", "/v1/log", params={"session": session["id"]}))


def test_a_tcp_host_that_is_down_is_named_as_the_cause(raw):
    response = raw.connect("down.corp.example:7")
    assert response.refused == "upstream_failed" and b"nothing was sent" in response.body


@pytest.mark.postgres
def test_psql_reaches_postgresql_until_its_session_is_tainted(postgres_gate):
    gate = postgres_gate

    def forward(connection):
        with Raw(gate) as raw:
            raw.send(request("postgres.corp.example:5432", named(session), method="CONNECT", host=None))
            if raw.until(b"\r\n\r\n").startswith(b"HTTP/1.1 200"):
                pipe(connection, raw.socket)

    def psql():
        url = f"postgresql://gate:{PASSWORD}@127.0.0.1:{forwarder.port}/postgres"
        return subprocess.run(["psql", "-XAtc", "select 6 * 7", url], capture_output=True, text=True, timeout=60)

    session = gate.session()
    with TcpServer(forward) as forwarder:
        assert psql().stdout == "42\n"
        assert gate.show(session)["private"]
        assert gate.client(session).get(f"https://{HOST}/page").ok
        assert psql().returncode != 0


def test_the_companys_proxy_may_be_reached_over_tls(site, gate, upstream):
    before = gate.rules.read_text()
    gate.write_rules(site.rules(f"https://127.0.0.1:{site.secure_proxy.port}"))
    upstream.reply = lambda received: (200, {}, received.body)
    assert gate.client().post(f"https://{HOST}/open", data=b"x" * 500_000).content == b"x" * 500_000
    assert site.secure_proxy.connections == 1
    gate.write_rules(before)
