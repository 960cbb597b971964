"""The Vault source, against a real Vault server in development mode, over TLS."""

import itertools
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from sluicegate.policy.models.secrets import Credential
from sluicegate.reasons import Reason, Refused
from tests.secrets.broker import PLACEHOLDER, REAL, broker, request
from tests.support.company_proxy import CompanyProxy

pytestmark = [pytest.mark.anyio, pytest.mark.system]
VAULT = Path(__file__).parents[2] / ".tools/secrets/vault/bin/vault"
ROOT_TOKEN = "root-token-5Kd82Nq1"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vault")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = [f"-dev-tls-cert-dir={folder}", f"-dev-listen-address=127.0.0.1:{port}", f"-dev-root-token-id={ROOT_TOKEN}"]
    command = [VAULT, "server", "-dev-tls", "-dev-no-store-token", *flags]
    log, env = folder / "log", {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while "Root Token:" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        ca = folder / "vault-ca.pem"
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations(ca)
        headers = {"X-Vault-Token": ROOT_TOKEN}
        with httpx2.Client(
            base_url=f"https://127.0.0.1:{port}/v1/", verify=tls, headers=headers, trust_env=False
        ) as api:
            api.post("sys/mounts/old", json={"type": "kv"}).raise_for_status()
            api.post("old/mail", json={"token": REAL}).raise_for_status()
            while not api.post("secret/data/mail", json={"data": {"token": REAL}}).is_success:
                assert time.monotonic() < deadline, "the KV engine never became ready"
                time.sleep(0.1)
            yield SimpleNamespace(port=port, ca=ca, api=api)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def tokens(monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", ROOT_TOKEN)
    monkeypatch.setenv("WRONG_TOKEN", "not-a-token")


def source(vault, host="localhost", ttl=300, **changes):
    field = {"path": "secret/data/mail", "field": "token", "token": {"env": "VAULT_TOKEN"}, **changes}
    return {"vault": {"url": f"https://{host}:{vault.port}", **field}, "ttl": ttl}


async def cause_of(credentials):
    with pytest.raises(Refused, match="The secret mail") as refused:
        await credentials.login("mail")
    assert refused.value.finding.reason == Reason.SECRET_UNAVAILABLE
    return refused.value.finding.detail


@pytest.mark.parametrize("path", ["secret/data/mail", "old/mail"])
async def test_a_field_is_read_from_either_kv_version_and_masked(vault, path):
    async with broker(ca=vault.ca, value=source(vault, path=path)) as credentials:
        assert await credentials.login("mail") == (None, REAL)
        assert set(credentials.scrubber.text(REAL + ROOT_TOKEN)) == {"*"}


@pytest.mark.parametrize(("ttl", "then"), [(300, "first-value"), (0, "second-value")])
async def test_a_value_is_kept_for_its_ttl(vault, ttl, then):
    async with broker(ca=vault.ca, value=source(vault, path="secret/data/rotating", ttl=ttl)) as credentials:
        for stored, read in (("first-value", "first-value"), ("second-value", then)):
            vault.api.post("secret/data/rotating", json={"data": {"token": stored}}).raise_for_status()
            assert await credentials.login("mail") == (None, read)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"token": {"env": "WRONG_TOKEN"}}, "403"),
        ({"path": "secret/mail"}, "has data/ after the mount"),
        ({"field": "tokn"}, "no text field named tokn"),
        ({"host": "vault.corp.example"}, "Hostname mismatch"),
    ],
)
async def test_a_failure_is_a_refusal_with_its_cause(vault, changes, cause):
    async with broker(ca=vault.ca, value=source(vault, **changes)) as credentials:
        assert cause in await cause_of(credentials)


async def test_a_certificate_from_an_unknown_authority_is_refused(vault):
    async with broker(value=source(vault)) as credentials:
        assert "isn't trusted" in await cause_of(credentials)


async def test_a_vault_that_is_down_or_silent_is_a_refusal(closed):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        rule = {**source(SimpleNamespace(port=silent.getsockname()[1])), "timeout": 0.3}
        async with broker(value=rule) as credentials:
            assert "within 0.3 s" in await cause_of(credentials)
    down = source(SimpleNamespace(port=closed.rpartition(":")[2]), host="127.0.0.1")
    async with broker(value={**down, "timeout": 60}) as credentials:
        assert "can't be reached" in await cause_of(credentials)


async def test_the_companys_proxy_is_used_when_the_dialer_says_so(vault):
    async def dial(host, port):
        return proxy.url

    with CompanyProxy(vault.port) as proxy:
        async with broker(ca=vault.ca, dial=dial, value=source(vault)) as credentials:
            assert await credentials.login("mail") == (None, REAL)
    assert proxy.heads[0].startswith(f"CONNECT localhost:{vault.port} ")
    assert ROOT_TOKEN not in proxy.heads[0]


class Sts(BaseHTTPRequestHandler):
    """Gives Vault a new numbered credential each time."""

    numbers = itertools.count(1)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        number = next(self.numbers)
        body = f"""<GetFederationTokenResponse><GetFederationTokenResult><Credentials>
            <AccessKeyId>ASIA{number}</AccessKeyId><SecretAccessKey>secret-of-lease-{number}</SecretAccessKey>
            <SessionToken>token-of-lease-{number}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
            </Credentials></GetFederationTokenResult></GetFederationTokenResponse>""".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def aws_engine(vault):
    with HTTPServer(("127.0.0.1", 0), Sts) as sts:
        threading.Thread(target=sts.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{sts.server_port}"
        root = {"access_key": "AKIAROOT", "secret_key": "made-up", "sts_endpoint": url, "iam_endpoint": url}
        role = {"credential_type": "federation_token", "policy_document": '{"Statement": []}'}
        vault.api.post("sys/mounts/aws", json={"type": "aws"}, timeout=120).raise_for_status()
        vault.api.post("aws/config/root", json=root | {"region": "us-east-1", "sts_region": "us-east-1"})
        vault.api.post("aws/roles/mail", json=role).raise_for_status()
        yield
        sts.shutdown()


@pytest.mark.parametrize(("ttl", "leases"), [(300, 1), (0, 2)])
async def test_the_parts_of_a_dynamic_aws_credential_come_from_one_lease(vault, aws_engine, ttl, leases):
    fields = {"key_id": "access_key", "value": "secret_key", "session_token": "session_token"}
    rule = {part: source(vault, path="aws/sts/mail", field=field, ttl=ttl) for part, field in fields.items()}
    scope = f"{PLACEHOLDER}/20260101/us-east-1/s3/aws4_request"
    asked = request(("Authorization", f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature={'0' * 64}"))
    async with broker(ca=vault.ca, **rule) as credentials:
        key_id, value = await credentials.login("mail")
        assert value == f"secret-of-lease-{key_id.removeprefix('ASIA')}"
        headers = dict((await credentials.swap("mail", Credential(sigv4="s3"), asked)).headers)
        number = headers["X-Amz-Security-Token"].removeprefix("token-of-lease-")
        assert f"Credential=ASIA{number}/" in headers["Authorization"]
        assert len({key_id, f"ASIA{number}"}) == leases
        assert set(credentials.scrubber.text(value + headers["X-Amz-Security-Token"])) == {"*"}
