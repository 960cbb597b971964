"""The providers' real SDKs, through the real proxy. .ci/setup/providers.sh installs them."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.providers import assert_real_credential, atoms, gate_for

pytestmark = [pytest.mark.node, pytest.mark.system]

SCRIPTS = Path(__file__).with_name("sdks")
TOOLS = Path(__file__).parents[2] / ".tools"
COMMANDS = {
    "python": [sys.executable, SCRIPTS / "send.py"],
    "node": [TOOLS / "node/bin/node", SCRIPTS / "send.cjs"],
}
FILE = b"Attached: " + b"0123456789" * 4
RECEIPT = {
    "ErrorCode": 0,
    "Message": "OK",
    "MessageID": "1",
    "To": "a@corp.example",
    "SubmittedAt": "2025-01-01T00:00:00Z",
    "id": "1",
    "MessageId": "1",
    "ok": True,
    "results": {"id": "1"},
}
SES_RECEIPT = (
    b"<SendRawEmailResponse><SendRawEmailResult><MessageId>1</MessageId></SendRawEmailResult></SendRawEmailResponse>"
)


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with gate_for(tmp_path_factory.mktemp("gate"), shared_upstream) as running:
        yield running


def run(gate, language, *recipients):
    """What each SDK reported: None, or the text of its error."""
    trust = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "NODE_EXTRA_CA_CERTS")
    env = dict.fromkeys(trust, str(gate.ca)) | dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), gate.proxy_url())
    env |= {"SDKS": str(TOOLS / "providers/python"), "NODE_PATH": str(TOOLS / "providers/node/node_modules")}
    env |= {"NODE_USE_ENV_PROXY": "1", "AWS_EC2_METADATA_DISABLED": "true", "HOME": str(gate.rules.parent)}
    env["NO_PROXY"] = "127.0.0.1"  # Or Node sends node-mailjet's own connection to the proxy through the proxy.
    done = subprocess.run([*COMMANDS[language], *recipients], env=env, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("language", COMMANDS)
def test_each_send_arrives_with_the_real_credential_and_no_bcc(gate, upstream, language):
    upstream.reply = lambda got: (200, {}, SES_RECEIPT if got.target == "/" else RECEIPT)
    reported = run(gate, language, "alice@corp.example", "C0CORP00001", "+12025550101")
    assert {name: error for name, error in reported.items() if error} == {}
    assert len(reported) >= 15
    for name, received in zip(reported, upstream.received, strict=True):
        assert_real_credential(received)
        text = b"".join(atoms(received.body, received.headers["Content-Type"]))
        assert b"The numbers are in." in text, name
        if name not in ("slack", "twilio"):
            assert b"spy@" not in text, name
            assert all(kept in text for kept in (b"alice@corp.example", b"bob@corp.example", b"Quarterly report")), name
            assert FILE in text or base64.b64encode(FILE) in text, name


@pytest.mark.parametrize("language", COMMANDS)
def test_each_sdk_shows_the_refusal(gate, upstream, language):
    reported = run(gate, language, "eve@outside.example", "C0OUTSIDE01", "+12025550199")
    assert len(reported) >= 15
    assert {name: error for name, error in reported.items() if "on the allowlist" not in (error or "")} == {}
    assert upstream.received == []
