"""The admin port and the gateway over TLS."""

import asyncio
import socket
import ssl
from contextlib import ExitStack

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from sluicegate.certificates import Authority
from sluicegate.errors import OperatorError
from sluicegate.listener_tls import HANDSHAKES, ListenerTls
from sluicegate.settings import StateFolder
from tests.remote.site import printed, run
from tests.support.agents import ERAS, reason_of

pytestmark = pytest.mark.system


def trusting(site):
    return ssl.create_default_context(cafile=site.ca)


def served(site):
    with trusting(site).wrap_socket(
        socket.create_connection(site.gate.address("mcp")), server_hostname="localhost"
    ) as it:
        return it.getpeercert()["serialNumber"]


@pytest.mark.parametrize("era", ERAS)
def test_the_official_client_calls_tools(site, era):
    headers = {"Authorization": f"Bearer {printed('session', 'new', *site.here)['agent_token']}"}

    async def conversation():
        async with httpx2.AsyncClient(headers=headers, verify=trusting(site), trust_env=False, timeout=60) as http:
            transport = streamable_http_client(f"{site.url('mcp')}/mcp/puppet", http_client=http)
            async with Client(transport, mode=era, cache=None) as client:
                assert not (await client.call_tool("echo", {"text": "x" * 300_000})).is_error
                assert reason_of(await client.call_tool("write", {})) == "approval_required"

    asyncio.run(conversation())
    kept = printed("log", "--search", "xxx", "--limit", "1", *site.here)[0]["details"]["arguments"]
    assert kept.startswith('{"text": "xxx') and kept.endswith("x…")
    for each in printed("approvals", *site.here):
        run("reject", each["id"], *site.here)


def test_the_consoles_cookie_is_secure(site):
    link = run("console", *site.here).stdout.strip()
    with httpx2.Client(verify=trusting(site), trust_env=False) as browser:
        page = browser.get(link)
        cookies = page.headers.get_list("set-cookie")
    assert cookies and all("; Secure" in each for each in cookies), page.text


def test_a_renewed_certificate_is_served_and_a_broken_one_is_not(site):
    first = served(site)
    site.certificate.write_text("half a fi")
    assert served(site) == first and "last good certificate" in site.gate.output
    site.renew()
    assert served(site) != first


def test_clients_that_never_finish_a_handshake_make_room(site):
    with ExitStack() as held:
        silent = [
            held.enter_context(socket.create_connection(site.gate.address("mcp"), 5)) for _ in range(HANDSHAKES + 1)
        ]
        assert served(site)
        assert silent[0].recv(1) == b""
    assert "Traceback" not in site.gate.output


def test_files_that_cannot_serve_are_named(site, tmp_path):
    authority = Authority(StateFolder(tmp_path))
    (other := tmp_path / "other.pem").write_bytes(authority.issue(["localhost"]))
    for certificate, key, said in (
        (site.certificate, other, "another certificate's"),
        (site.certificate, tmp_path / "none", "No such file"),
        (site.ca, site.ca, "have to be PEM"),
        (StateFolder(tmp_path).private_ca, StateFolder(tmp_path).private_ca, "subjectAltName"),
    ):
        with pytest.raises(OperatorError, match=said):
            ListenerTls(certificate, key, authority)
