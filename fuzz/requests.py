"""Whole requests against every preset. An input is `METHOD HOST TARGET`, header lines, a blank line and a body."""

import base64
import json
import re
from pathlib import Path

from fuzz.target import ROOT, must, seeded
from secrets_broker.http import Request, values_of
from secrets_broker.key import Key
from sluicegate.enforcer.approval_subject import subject_of
from sluicegate.enforcer.secret_swap import _swapped
from sluicegate.payloads import Role, describe, error_response, read_batch
from sluicegate.payloads.limits import malformed
from sluicegate.policy.credential_check import check_credential
from sluicegate.policy.decide import decide
from sluicegate.policy.load.loading import build_policy
from sluicegate.reasons import Refused
from tests.support import providers
from tests.support.rules import context

_HEAD = re.compile(rb"([A-Z]+) ([a-z0-9.-]+) (/[!-~]*)\n((?:[!-9;-~]+:[ -~\x80-\xff]*\n)*)\n")
_KEPT = re.compile(r"content-type|authorization|.*(token|key)", re.IGNORECASE)
_POLICY = build_policy({"rules.yaml": providers.rules(allow=["*"]).encode()}, Path())
_CONTEXT = context("mailer")
_KEY = Key(providers.REAL, None, None)


def _recorded():
    for line in (ROOT / "tests/providers/requests.jsonl").read_text().splitlines():
        case = json.loads(line)
        headers = "".join(f"{name}:{value}\n" for name, value in case["headers"] if _KEPT.fullmatch(name))
        head = f"{case['method']} {case['host']} {case['path']}\n{headers}\n"
        if case["expect"] != "deny":
            yield head.encode() + base64.b64decode(case["body_b64"])


_MAIL = base64.urlsafe_b64encode(b"To: a@corp.example\r\nBcc: spy@outside.example\r\n\r\nHi").decode()
_BOX = '[{"emailAddress": {"address": "%s"}}]'
RECORDED = tuple(_recorded())
BATCHES = (
    "POST gmail.googleapis.com /batch/gmail/v1\nContent-Type:multipart/mixed; boundary=b\n\n"
    "--b\r\nContent-Type: application/http\r\n\r\nPOST /gmail/v1/users/me/messages/send HTTP/1.1\r\n"
    f'Authorization: Bearer {providers.PLACEHOLDER}\r\nContent-Type: application/json\r\n\r\n{{"raw": "{_MAIL}"}}\r\n'
    "--b\r\nContent-Type: application/http\r\n\r\nGET /gmail/v1/users/me/profile?alt=json\r\n\r\n\r\n--b--\r\n",
    'POST graph.microsoft.com /v1.0/$batch\nContent-Type:application/json\n\n{"requests": ['
    '{"id": "1", "method": "POST", "url": "/me/sendMail", "headers": {"Content-Type": "application/json"}, "body": '
    f'{{"message": {{"toRecipients": {_BOX % "a@corp.example"}, "bccRecipients": {_BOX % "spy@outside.example"}}}}}}},'
    '{"id": "2", "method": "POST", "url": "me/sendMail", "headers": {"Content-Type": "text/plain"}, "body": '
    f'"{base64.b64encode(_MAIL.encode()).decode()}", "dependsOn": ["1"]}}]}}',
)


def _request(data):
    if not (head := _HEAD.match(data)):
        raise malformed("this input has no head")
    method, host, target, lines = (each.decode("latin-1") for each in head.groups())
    headers = tuple(tuple(line.split(":", 1)) for line in lines.split("\n")[:-1])
    return Request(method, "https", host, 443, target, headers, data[head.end() :])


def _allowed(request):
    decision = decide(_POLICY, _CONTEXT, request)
    if decision.findings:
        first, place = decision.findings[0], decision.plan.place
        error_response(place.destination.errors if place else None, request, first.reason, first.message)
        raise Refused(first.reason, first.message, first.fix)
    return decision.plan


def _recipients(plan, role):
    messages = (message for part in plan.parts for message in part.messages)
    return {target for message in messages for each, target in message.recipients if each is role}


def _round_trip(request):
    """What leaves, read afresh, needs no further edit and reaches nobody new."""
    plan = _allowed(request)
    json.dumps(subject_of(request, plan), allow_nan=False)
    if plan.outgoing is not None:
        again = must(lambda: _allowed(plan.outgoing))
        assert not again.removed and not _recipients(again, Role.BLIND)
        assert _recipients(again, Role.VISIBLE) <= _recipients(plan, Role.VISIBLE)


@seeded(RECORDED)
def presets(data):
    _round_trip(_request(data))


@seeded(BATCHES)
def batches(data):
    request = _request(data)
    format = "graph" if "graph" in request.host else "google"
    json.dumps(describe(request, None, format), allow_nan=False)
    batch = read_batch(format, request)
    assert batch.rebuild(batch.parts) is request
    _round_trip(request)


@seeded(
    [
        *(seed for seed in RECORDED if len(seed) < 700 and b"amazonaws" not in seed),
        "POST slack.com /api/chat.postMessage?token=PLACEHOLDER_TOKEN\nContent-Type:application/x-www-form-urlencoded\n"
        "\nchannel=C1&access_token=PLACEHOLDER_TOKEN&token=PLACEHOLDER_TOKEN",
    ]
)
def credentials(data):
    """The key goes only where the placeholder was presented, and into no header but the credential's own."""
    request = _request(data)
    place = _POLICY.place("mailer", request.host, 443)
    if place is None or providers.REAL.encode() in data:
        raise malformed("this input has no destination")
    credential, secret = place.destination.credential, _POLICY.rules.secrets[place.destination.secret]
    presented = check_credential(credential, secret, request)
    if credential.sigv4:
        return
    swapped = _swapped(credential, providers.PLACEHOLDER, _KEY, request, None)
    assert (swapped != request) == presented
    own = {name.lower() for name in credential.header}
    for name in {name.lower() for name, _ in swapped.headers} - own:
        assert providers.REAL not in "".join(values_of(swapped.headers, name))
    assert credential.query or providers.REAL not in swapped.target
    assert credential.body or swapped.body == request.body


TARGETS = (presets, batches, credentials)
