"""Turns an argument into the targets that it names."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sluicegate.payloads import parse_addresses, parse_phone
from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.reasons import Reason, Refused

# To a mailer, https://corp.example/,eve@evil.example is mail for Eve.
_MORE_THAN_A_URL = re.compile(r"[@\s]|://.*://")
# To a fetcher that supplies the scheme, evil.example/?data@corp.example is a page of evil.example.
_MORE_THAN_MAIL = re.compile(r"[/\\?#]")


def targets_in(value: Any, kind: Kind | None = None) -> list[Target]:
    """With no `kind`, the value's form decides, and what fits no form is text, which only an exact entry matches."""
    if value is None or value == "":
        return []
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    if kind is not None:
        return _parse(text, kind)
    with suppress(Refused):
        if "://" in text:
            return _guess(text, Kind.URL, _MORE_THAN_A_URL)
        if "@" in text:
            return _guess(text, Kind.MAIL, _MORE_THAN_MAIL) or _parse(text, Kind.TEXT)
        if text.startswith("+"):
            return _parse(text, Kind.PHONE)
    return _parse(text, Kind.TEXT)


def _guess(text: str, kind: Kind, other_reading: re.Pattern[str]) -> list[Target]:
    targets = _parse(text, kind)
    return [replace(target, doubtful=True) for target in targets] if other_reading.search(text) else targets


def _parse(text: str, kind: Kind) -> list[Target]:
    if kind is Kind.MAIL:
        return list(parse_addresses(text))
    if kind is Kind.PHONE:
        return [parse_phone(text)]
    if kind is Kind.TEXT:
        return [Target(kind, text)]
    try:
        url = parse_url(text)
    except ValueError:
        raise Refused(
            Reason.ARGUMENT_NOT_ALLOWED,
            "An argument that should be a URL isn't a plain http or https URL.",
            "Give a whole URL, with no user name, backslash or control character.",
        ) from None
    return [Target(kind, url.origin + url.target, fragment="".join(text.partition("#")[1:]))]
