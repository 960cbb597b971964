"""Rules with every preset, and a judge of what arrived that shares no code with the product."""

import base64
import binascii
import json
import re
from email import message_from_bytes
from urllib.parse import parse_qsl

from tests.support.instance import Instance

PRESETS = (
    *("postmark", "sendgrid", "mailgun", "ses", "gmail", "graph", "resend"),
    *("brevo", "mailjet", "sparkpost", "mandrill", "slack", "twilio"),
)
PLACEHOLDER = "PLACEHOLDER_TOKEN"
REAL = "real-secret-0123456789"
KEY_ID = "AC11111111111111111111111111111111"
_ALLOW = {"slack": ["C0CORP00001"], "twilio": ["+12025550101"]}


def rules(gate="never", **recipients):
    destinations = {
        name: {
            "preset": name,
            "secret": "pair" if name in ("ses", "mailjet", "twilio") else "key",
            "recipients": {"allow": _ALLOW.get(name, ["corp.example"]), **recipients},
        }
        for name in PRESETS
    }
    key = {"placeholder": PLACEHOLDER, "value": {"env": "MAIL_KEY"}}
    return json.dumps(
        {
            "version": 1,
            "sessions": {"gate": gate},
            "servers": {"mailer": {"addresses": ["127.0.0.1"], "may_reach": PRESETS}},
            "destinations": destinations,
            "secrets": {"key": key, "pair": key | {"key_id": KEY_ID}},
        },
        indent=1,
    )


def gate_for(folder, upstream):
    return Instance(folder, rules(), upstream=upstream, env={"MAIL_KEY": REAL})


def assert_real_credential(received):
    authorization = received.headers.get("Authorization", "")
    wire = f"{received.target} {received.headers}".encode() + received.body
    if authorization.startswith("Basic "):
        wire += base64.b64decode(authorization.removeprefix("Basic "))
    assert PLACEHOLDER.encode() not in wire
    assert (f"Credential={KEY_ID}/" if authorization.startswith("AWS4") else REAL).encode() in wire


def atoms(data, content_type):
    """Every value in a body, with each layer of JSON, form, multipart, base64 and MIME peeled off."""
    if "json" in content_type:
        return _json_atoms(json.loads(data))
    if "urlencoded" in content_type:
        return [atom for _, value in parse_qsl(data.decode()) for atom in _text_atoms(value.encode())]
    if content_type.startswith("multipart/"):
        boundary = b"--" + message_from_bytes(f"Content-Type: {content_type}".encode()).get_boundary().encode()
        return [atom for part in data.split(boundary)[1:-1] for atom in _part_atoms(part)]
    return _text_atoms(data)


def _part_atoms(part):
    head, body = re.split(rb"\r?\n\r?\n", re.sub(rb"\r?\n\Z", b"", part), maxsplit=1)
    if b"application/http" in head:
        return _part_atoms(body)
    return atoms(body, "json" if b"application/json" in head else "")


def _json_atoms(value):
    if isinstance(value, dict | list):
        return [atom for item in (value.values() if isinstance(value, dict) else value) for atom in _json_atoms(item)]
    return _text_atoms(str(value).encode())


def _text_atoms(data):
    try:
        decoded = base64.b64decode(
            data + b"=" * (-len(data) % 4), b"-_" if b"-" in data or b"_" in data else None, True
        )
    except binascii.Error:
        decoded = b""
    return (decoded if len(decoded) > 40 else data).splitlines(keepends=True)
