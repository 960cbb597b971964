"""A key that an API takes in its path."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection
from types import SimpleNamespace

import pytest

from tests.support.instance import Instance, assert_refused

KEY = "123456:the-bots-key-0123456789"
RULES = """
version: 1
servers:
  me: {addresses: [127.0.0.1], may_reach: [api]}
destinations:
  api:
    hosts: [api.test]
    secret: key
    credential: {path: [/bot, /file/bot]}
    routes: [{methods: [GET], effect: read_only, output: trusted, private: false}]
secrets:
  key: {placeholder: key-placeholder, value: {env: KEY}}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream, env={"KEY": KEY}) as running:
        yield running


def get(gate, target):
    """The path goes as it is written."""
    context = ssl.create_default_context(cafile=gate.ca)
    with closing(HTTPSConnection(*gate.address(), context=context)) as connection:
        connection.set_tunnel("api.test")
        connection.request("GET", target, headers={"X-Sluicegate-Session": gate.session()["token"]})
        response = connection.getresponse()
        return SimpleNamespace(headers=response.headers, text=response.read().decode())


@pytest.mark.parametrize(
    ("sent", "arrives"),
    [
        ("/botkey-placeholder/getMe?q=key-placeholder", f"/bot{KEY}/getMe?q=key-placeholder"),
        ("/botkey-placeholder", f"/bot{KEY}"),
        ("/file/botkey-placeholder/a%20b/botkey-placeholder", f"/file/bot{KEY}/a%20b/botkey-placeholder"),
        ("/echo/botkey-placeholder", "/echo/botkey-placeholder"),
    ],
)
def test_promise_5_the_key_goes_after_its_prefix_and_nowhere_else(gate, upstream, sent, arrives):
    upstream.reply = lambda each: (302, {"Location": each.target}, each.target.encode())
    response = get(gate, sent)
    assert [each.target for each in upstream.received] == [arrives]
    shown = f"{response.headers}{response.text}{gate.output}{gate.admin('GET', '/v1/log')}"
    assert "the-bots-key" not in shown


@pytest.mark.parametrize(
    "target",
    [
        *("/botstrangers/send", "/file/botstrangers/x", "/BOTstrangers/send", "/%62otstrangers/send"),
        *("//botstrangers/send", "/x/../botstrangers/send", "/botkey-placeholder/../botstrangers/send"),
        *("/botkey-placeholder/%2e%2e/echo", "/botkey-placeholder2/send", "/botkey-placeholder%2f..%2fbotstrangers"),
    ],
)
def test_another_key_is_refused_however_the_path_is_spelled(gate, upstream, target):
    assert_refused(get(gate, target), "foreign_credential", upstream)
