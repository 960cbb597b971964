"""Builds requests, and reads them with the formats of the shipped presets."""

import json
from contextlib import contextmanager

import pytest

from secrets_broker.http import Request
from sluicegate.payloads import Kind, MessageFormat, Role, Target, read_messages
from sluicegate.policy.load.presets import destination_preset
from sluicegate.reasons import Refused

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
ALICE, BOB, SPY = "alice@corp.example", "bob@corp.example", "spy@outside.example"


def post(body, content_type=JSON, *, target="/", headers=()):
    if not isinstance(body, bytes):
        body = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    typed = (("Content-Type", content_type),) if content_type else ()
    return Request("POST", "https", "api.example", 443, target, (*typed, *headers), body)


def multipart(*fields, boundary="B0undary"):
    """Each field is (name, value) or (name, value, filename)."""
    body = b""
    for name, value, *filename in fields:
        disposition = f'form-data; name="{name}"' + "".join(f'; filename="{each}"' for each in filename)
        body += f"--{boundary}\r\nContent-Disposition: {disposition}\r\n\r\n".encode()
        body += (value if isinstance(value, bytes) else value.encode()) + b"\r\n"
    return post(body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}")


def format_of(preset, path, action=None) -> MessageFormat:
    routes = [route for route in destination_preset(preset).routes if route.message and not route.opt_in]
    return next(
        route.message
        for route in routes
        if any(pattern.match(path.removesuffix("/")) is not None for pattern in route.patterns)
        and (action is None or action in [choice.value for choice in route.when["$.Action"].one_of])
    )


def mail(address):
    return Target(Kind.MAIL, address)


def having(reading, role):
    return {target.value for message in reading.messages for each, target in message.recipients if each is role}


def risks(reading):
    return {risk for message in reading.messages for risk, _ in message.risks}


def stripped(format, request, keep=()):
    reading = read_messages(format, request)
    return reading.without({mail(address) for address in having(reading, Role.BLIND) - set(keep)})


@contextmanager
def refused(reason, saying=""):
    with pytest.raises(Refused) as caught:
        yield
    assert caught.value.finding.reason == reason
    assert saying in caught.value.finding.message
