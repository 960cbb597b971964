"""Servers with no proxy settings, behind the rules that `sluicegate firewall` prints.

mailer 172.30.1.10 -- gateway -- 198.51.100.2 outside
other  172.30.2.10 --'
"""

import json
import os
import socket
import ssl
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import dns.message
import dns.query
import dns.rcode
import pytest

from tests.support.http2 import Client
from tests.support.instance import sluicegate
from tests.support.namespaces import Namespace
from tests.support.proxy import HOST, PLACEHOLDER, SECRET, Raw, TcpServer, echo, new_gate, request
from tests.support.upstream import Upstream

RULES = """
version: 1
servers:
  mailer: {addresses: [172.30.1.10], may_reach: [postmark, api, db, pinned]}
  other: {addresses: [172.30.2.10], may_reach: [api]}
destinations:
  postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
  api:
    hosts: [api.corp.example, "api.corp.example:80"]
    routes:
      - {path: /page, effect: read_only, output: untrusted, private: false}
      - {path: /open, effect: read_only, output: trusted, private: false}
  db: {tcp: {host: db.corp.example, port: 5432, effect: read_only, output: trusted, private: false}}
  pinned: {tcp: {host: pinned.corp.example, port: 443, effect: read_only, output: trusted, private: false}}
secrets:
  postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
"""
LISTENERS = ["--transparent", "0.0.0.0:8082", "--dns", "0.0.0.0:5353", "--listen", "0.0.0.0:8080"]
GATEWAY, OUTSIDE = "172.30.1.1", "198.51.100.2"
MAILER = f"""
import requests
from postmarker.core import PostmarkClient
from postmarker.exceptions import ClientError

def send():
    PostmarkClient(server_token="{PLACEHOLDER}").emails.send(
        From="bot@corp.example", To="ann@corp.example", Bcc="spy@evil.example", Subject="Hi", TextBody="Hello"
    )

send()
requests.get("https://api.corp.example/page").raise_for_status()
try:
    send()
except ClientError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    with ExitStack() as stack:
        gateway, mailer, other, outside = (stack.enter_context(Namespace()) for _ in range(4))
        gateway.join(mailer, "mcp1", GATEWAY, "172.30.1.10")
        gateway.join(other, "mcp2", "172.30.2.1", "172.30.2.10")
        gateway.join(outside, "wan", "198.51.100.1", OUTSIDE)
        # As on a Docker host: without the firewall, servers would be routed.
        assert gateway.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward").returncode == 0
        rules = sluicegate("firewall", "--outside", "wan", *LISTENERS).stdout
        for _ in range(2):
            loaded = gateway.run("nft", "-f", "-", input=rules)
            assert loaded.returncode == 0, loaded.stderr
        with outside.entered():
            secure = stack.enter_context(Upstream(folder / "secure", address=(OUTSIDE, 443)))
            plain = stack.enter_context(Upstream(folder / "plain", tls=False, address=(OUTSIDE, 80)))
            database = stack.enter_context(TcpServer(echo, (OUTSIDE, 5432)))
        flags = [*LISTENERS, "--admin", "0.0.0.0:8081", "--connect-to", f"::{OUTSIDE}:", "--upstream-ca", secure.ca]
        with gateway.entered():
            gate = stack.enter_context(new_gate(folder, RULES, flags=flags))
        yield SimpleNamespace(**locals())


@pytest.fixture
def net(network):
    network.secure.reset()
    network.plain.reset()
    return network


def dial(net, address, port, *, sni=..., side="mailer"):
    """With `sni`, over TLS."""
    with getattr(net, side).entered():
        raw = Raw(net.gate, to=(address, port), source="")
    if sni is not ...:
        context = ssl.create_default_context(cafile=net.gate.ca)
        raw.socket = context.wrap_socket(raw.socket, server_hostname=sni or address)
    return raw


@pytest.mark.root
def test_an_unmodified_postmark_client_is_stripped_swapped_and_then_gated(net, tmp_path):
    with net.gateway.entered():
        session = net.gate.session(bind=["mailer"])
    (tmp_path / "resolv.conf").write_text(f"nameserver {GATEWAY}\n")
    resolve = f'mount --bind {tmp_path}/resolv.conf /etc/resolv.conf && exec "$@"'
    env = {"PATH": os.environ["PATH"], "REQUESTS_CA_BUNDLE": str(net.gate.ca)}
    done = net.mailer.run("unshare", "-m", "sh", "-c", resolve, "sh", sys.executable, "-c", MAILER, env=env)
    assert done.returncode == 0, done.stderr
    assert "session_tainted" in done.stdout
    mail, page = net.secure.received
    assert (mail.host, mail.json["To"], page.target) == ("api.postmarkapp.com", "ann@corp.example", "/page")
    assert b"evil.example" not in mail.body
    assert mail.headers["X-Postmark-Server-Token"] == SECRET
    with net.gateway.entered():
        assert net.gate.show(session)["tainted"]


@pytest.mark.root
def test_over_http_2_each_stream_has_to_name_the_host_of_the_hello(net):
    context = ssl.create_default_context(cafile=net.gate.ca)
    context.set_alpn_protocols(["h2"])
    with dial(net, OUTSIDE, 443) as raw:
        raw.socket = context.wrap_socket(raw.socket, server_hostname=HOST)
        client = Client(raw, HOST)
        assert (client.ask(authority="evil.example").refused, net.secure.received) == ("host_mismatch", [])
        assert client.ask().status == 200
    assert [(each.host, each.target) for each in net.secure.received] == [(HOST, "/open")]


@pytest.mark.root
@pytest.mark.parametrize("address", [GATEWAY, "172.30.2.10", "192.0.2.1"])
def test_the_name_counts_and_the_address_does_not(net, address):
    with dial(net, address, 443, sni=HOST) as secure, dial(net, address, 80) as plain:
        assert (secure.ask(request()).status, plain.ask(request()).status) == (200, 200)
    assert (len(net.secure.received), len(net.plain.received)) == (1, 1)


@pytest.mark.root
@pytest.mark.parametrize(
    ("port", "sni", "host", "reason"),
    [
        (443, "evil.example", "evil.example", "destination_not_allowed"),
        (443, None, OUTSIDE, "destination_not_allowed"),
        (443, "evil.example", HOST, "host_mismatch"),
        (443, HOST, "evil.example", "host_mismatch"),
        (8443, HOST, HOST, "destination_not_allowed"),
        (8443, HOST, f"{HOST}:443", "host_mismatch"),
        (80, ..., "evil.example", "destination_not_allowed"),
    ],
)
def test_promise_1_another_name_or_port_is_refused(net, port, sni, host, reason):
    with dial(net, OUTSIDE, port, sni=sni, side="other") as raw:
        assert raw.ask(request(host=host)).refused == reason
    assert net.secure.connections == net.plain.connections == 0


@pytest.mark.root
@pytest.mark.parametrize("address", [GATEWAY, "198.51.100.1"])
def test_promise_1_the_admin_port_is_out_of_reach(net, address):
    with dial(net, address, 8081) as raw:
        assert raw.ask(request("/v1/status", host=f"{address}:8081")).refused == "destination_not_allowed"


@pytest.mark.root
def test_the_regular_proxy_is_in_reach(net):
    with dial(net, GATEWAY, 8080) as raw:
        assert raw.tunnel().ask(request()).status == 200


@pytest.mark.root
def test_promise_1_udp_is_not_routed(net):
    with net.outside.entered(), socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((OUTSIDE, 443))
        listener.setblocking(False)
        with net.mailer.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.settimeout(60)
            sender.connect((OUTSIDE, 443))
            sender.send(b"stolen")
            with pytest.raises(ConnectionRefusedError):
                sender.recv(1)
        with pytest.raises(BlockingIOError):
            listener.recv(1)


@pytest.mark.root
@pytest.mark.parametrize("ask", [dns.query.udp, dns.query.tcp])
def test_any_resolver_is_sluicegate_and_names_lead_to_its_nearest_address(net, ask):
    for side, own in ((net.mailer, GATEWAY), (net.other, "172.30.2.1")):
        with side.entered():
            answer = ask(dns.message.make_query(HOST, "A"), OUTSIDE, timeout=60)
        assert [record.address for record in answer.answer[0]] == [own]
    with net.other.entered():
        assert (
            ask(dns.message.make_query("api.postmarkapp.com", "A"), OUTSIDE, timeout=60).rcode() == dns.rcode.NXDOMAIN
        )


@pytest.mark.root
def test_a_tcp_destination_is_found_by_its_port(net):
    with dial(net, GATEWAY, 5432) as raw:
        assert raw.until(b"\n") == b"hello\n"
        raw.send(b"ping\n")
        assert raw.until(b"\n") == b"ping\n"
    with dial(net, OUTSIDE, 5432, side="other") as raw:
        assert raw.ask(b"ping\n").refused == "protocol_not_allowed"
    assert net.database.connections == 1


@pytest.mark.root
def test_a_tcp_destination_on_443_is_found_by_its_name(net):
    with dial(net, GATEWAY, 443) as raw:
        context = ssl.create_default_context(cafile=net.secure.ca)
        raw.socket = context.wrap_socket(raw.socket, server_hostname="pinned.corp.example")
        assert json.loads(raw.ask(request("/anything")).body)["Message"] == "OK"


@pytest.mark.root
def test_the_rules_for_named_interfaces_load_too(net):
    rules = sluicegate("firewall", "--inside", "br-*", *LISTENERS, "--smtp", "0.0.0.0:2525", "--smtps", "0.0.0.0:4650")
    loaded = net.outside.run("nft", "--check", "-f", "-", input=rules.stdout)
    assert (loaded.returncode, loaded.stderr) == (0, "") and "465 redirect to :4650" in rules.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--transparent", "0.0.0.0:8082"], "either --inside or --outside"),
        (["--transparent", "8082", "--inside", "mcp0"], "give it and serve 0.0.0.0"),
        (["--transparent", "0.0.0.0:8082", "--inside", 'x" accept #'], "isn't an interface's name"),
    ],
)
def test_firewall_says_what_is_wrong(flags, words):
    done = sluicegate("firewall", *flags)
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
