"""Turns an argument into the targets that it names."""

import json
from contextlib import suppress
from typing import Any

from sluicegate.payloads import parse_addresses, parse_phone
from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.urls import parse_url
from sluicegate.reasons import Reason, Refused


def targets_in(value: Any, kind: Kind | None = None) -> list[Target]:
    """With no `kind`, the value's form decides, and what fits no form is text, which only an exact entry matches."""
    if value is None or value == "":
        return []
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    if kind is not None:
        return _parse(text, kind)
    with suppress(Refused):
        if "://" in text:
            return _parse(text, Kind.URL)
        if "@" in text:
            return _parse(text, Kind.MAIL) or _parse(text, Kind.TEXT)
        if text.startswith("+"):
            return _parse(text, Kind.PHONE)
    return _parse(text, Kind.TEXT)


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
    return [Target(kind, url.origin + url.target)]
