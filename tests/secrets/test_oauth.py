"""The broker as an OAuth client of a real Authlib server."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest

from secrets_broker import oauth, sources
from sluicegate.policy.credential_check import token_answer
from sluicegate.policy.models.secrets import Credential
from sluicegate.reasons import Reason, Refused
from tests.secrets.broker import PLACEHOLDER, basic, broker, request, secret
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, ISSUER, AuthorizationServer

pytestmark = pytest.mark.anyio
TICKETS, PAYROLL = "https://tickets.corp.example/mcp", "https://payroll.corp.example/mcp"
FORM = ("Content-Type", "application/x-www-form-urlencoded")


@pytest.fixture(scope="module")
def running():
    with AuthorizationServer(resources=[TICKETS, PAYROLL]) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", CLIENT_SECRET)
    monkeypatch.setenv("REFRESH_TOKEN", running.grant_refresh_token("read write"))
    running.requests.clear()
    running.issued.clear()
    return running


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    clock.time = lambda: time.time() + clock.ahead
    monkeypatch.setattr(sources, "time", clock)
    monkeypatch.setattr(oauth, "time", clock)
    return clock


def client(server, **more):
    return {"token_url": server.token_url, "client_id": CLIENT_ID, "client_secret": {"env": "CLIENT_SECRET"}, **more}


async def bearer(credentials):
    sent = request(("Authorization", f"Bearer {PLACEHOLDER}"))
    swapped = await credentials.swap("mail", Credential(header="Authorization"), sent, None)
    return swapped.headers[0][1].removeprefix("Bearer ")


@pytest.mark.parametrize("client_auth", ["body", "basic"])
async def test_concurrent_requests_share_one_token(server, client_auth):
    async with broker(oauth=client(server, scopes=["send"], client_auth=client_auth)) as credentials:
        (token,) = set(await asyncio.gather(*(bearer(credentials) for _ in range(25))))
        assert set(credentials.scrubber.text(token + CLIENT_SECRET)) == {"*"}
    assert server.accepts(token, ISSUER, ["send"])
    assert len(server.requests) == 1
    assert ("client_secret" in server.requests[0]) == (client_auth == "body")


async def test_a_token_is_renewed_before_it_expires_with_the_rotated_refresh_token(server, clock):
    rule = client(server, refresh_token={"env": "REFRESH_TOKEN"})
    async with broker(oauth=rule) as credentials:
        first = await bearer(credentials)
        clock.ahead = 3000
        assert await bearer(credentials) == first
        await credentials.load({"mail": secret(oauth=rule)})
        clock.ahead = 3590
        assert await bearer(credentials) != first
        rotated = server.issued[0]["refresh_token"]
        assert server.requests[1]["refresh_token"] == rotated
        assert set(credentials.scrubber.text(first + rotated)) == {"*"}


async def test_a_rotated_refresh_token_outlives_a_change_to_the_rule(server):
    rule = client(server, refresh_token={"env": "REFRESH_TOKEN"})
    async with broker(oauth=rule) as credentials:
        await bearer(credentials)
        await credentials.load({"mail": secret(oauth={**rule, "scopes": ["read"]})})
        assert server.accepts(await bearer(credentials), ISSUER, ["read"])


async def test_a_token_for_one_server_fails_at_another(server):
    async with broker(oauth=client(server)) as credentials:
        token = await credentials.mint("mail", TICKETS, ["read"])
        assert server.accepts(token, TICKETS, ["read"])
        assert not server.accepts(token, PAYROLL, ["read"])
        assert not server.accepts(token, TICKETS, ["write"])
        assert server.accepts(await credentials.mint("mail", PAYROLL, ["read"]), PAYROLL, ["read"])
        assert set(credentials.scrubber.text(token)) == {"*"}


async def test_a_minted_token_is_kept_for_300_seconds_at_most(server, clock):
    async with broker(oauth=client(server)) as credentials:
        token = await credentials.mint("mail", TICKETS, ["a", "b"])
        clock.ahead = 200
        assert await credentials.mint("mail", TICKETS, ["b", "a"]) == token
        clock.ahead = 300
        assert await credentials.mint("mail", TICKETS, ["a", "b"]) != token


async def test_tokens_minted_at_once_dont_reuse_a_one_time_refresh_token(server):
    async with broker(oauth=client(server, refresh_token={"env": "REFRESH_TOKEN"})) as credentials:
        tokens = await asyncio.gather(*(credentials.mint("mail", name, ["read"]) for name in (TICKETS, PAYROLL)))
    assert server.accepts(tokens[0], TICKETS)
    assert server.accepts(tokens[1], PAYROLL)


@pytest.mark.parametrize(
    ("client_id", "resource", "cause"),
    [("nobody", TICKETS, "invalid_client"), (CLIENT_ID, "https://elsewhere.example", "invalid_target")],
)
async def test_a_refused_grant_names_the_secret_and_the_cause(server, client_id, resource, cause):
    async with broker(oauth=client(server, client_id=client_id)) as credentials:
        with pytest.raises(Refused, match="The secret mail") as refused:
            await credentials.mint("mail", resource, [])
    assert refused.value.finding.reason == Reason.SECRET_UNAVAILABLE
    assert cause in refused.value.finding.detail


async def test_ambient_proxy_variables_are_ignored(server, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with AuthorizationServer() as other:
        async with broker(oauth=client(other)) as credentials:
            assert other.accepts(await bearer(credentials), ISSUER)
    assert server.requests == []


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ([FORM], f"grant_type=refresh_token&refresh_token={PLACEHOLDER}&client_secret=unused"),
        ([FORM], f"grant_type=client_credentials&client_secret={PLACEHOLDER}"),
        ([FORM, ("Authorization", basic("app", PLACEHOLDER))], "grant_type=client_credentials"),
        ([("Content-Type", "application/json")], json.dumps({"refresh_token": PLACEHOLDER})),
    ],
)
def test_an_sdks_own_refresh_gets_its_own_placeholder(server, headers, body):
    secrets = [secret(oauth=client(server), placeholder="another"), secret(oauth=client(server))]
    answer = token_answer(secrets, request(*headers, body=body.encode()))
    assert json.loads(answer.body) == {"access_token": PLACEHOLDER, "token_type": "Bearer", "expires_in": 3600}
    assert server.requests == []


def test_a_refresh_with_a_strangers_token_is_refused(server):
    with pytest.raises(Refused) as refused:
        token_answer([secret(oauth=client(server))], request(FORM, body=b"refresh_token=strangers"))
    assert refused.value.finding.reason == Reason.FOREIGN_CREDENTIAL
