"""Entries of allowlists, and the recipient rules that are made of them."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from sluicegate.payloads import parse_addresses, parse_phone
from sluicegate.payloads.messages import Risk
from sluicegate.policy.models.base import Keyword, Model, Name
from sluicegate.policy.patterns.allowlist import ANYONE, Allowlist, is_name_pattern
from sluicegate.policy.patterns.hosts import host_pattern, is_public_suffix
from sluicegate.policy.patterns.urls import UrlPattern
from sluicegate.reasons import Refused

_REGISTRY_LABELS = ("ac", "co", "com", "edu", "ne", "net", "or", "org")


class ListEntry(Model):
    value: str | None = None
    """An address, a domain, *.domain, a phone number, a URL pattern, any other name or pattern such as OPS-*, or * for
    anyone."""
    session: Name | None = None
    """Stands for the session's values under this key."""
    remembered: Name | None = None
    """In an ungated list: stands for what the session remembers under this name."""
    uses: Annotated[int, Field(ge=1)] | None = None
    """How often in all a session may get through the gate by what it remembers under that name."""
    until: str | None = None
    """The last day on which the entry holds (UTC), or the moment at which it ends."""

    @field_validator("value")
    @classmethod
    def _normal(cls, value: str | None) -> str | None:
        return None if value is None else _normal_entry(value)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.uses is not None and self.remembered is None:
            raise ValueError("uses is for what is remembered, as in {remembered: links, uses: 10}")
        if sum(each is not None for each in (self.value, self.session, self.remembered)) != 1:
            raise ValueError(
                "an entry needs one of value, session and remembered, as in {value: C1, until: 2030-01-31}"
            )
        _ = self.lapses
        return self

    @cached_property
    def lapses(self) -> float:
        if self.until is None:
            return math.inf
        try:
            if len(self.until) <= len("2030-01-31"):
                return (datetime.combine(date.fromisoformat(self.until), time(), UTC) + timedelta(days=1)).timestamp()
            moment = datetime.fromisoformat(self.until)
        except (ValueError, OverflowError):
            raise ValueError(f"{self.until!r} isn't a date; write 2030-01-31 or 2030-01-31T17:00:00+01:00") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _normal_entry(text: str) -> str:
    if "://" in text:
        UrlPattern.parse(text)
        return text
    if text.startswith(("@", "*@")) and "." in text:
        raise ValueError(f"{text!r} isn't an address; for everyone at that domain write {text.partition('@')[2]}")
    try:
        if "@" in text[1:]:
            addresses = parse_addresses(text)
            if len(addresses) != 1 or "*" in text:
                raise ValueError(f"{text!r} isn't one address; give each its own entry, or write a domain")
            return addresses[0].value
        if re.match(r"([A-Za-z]+:)?\+", text):
            return parse_phone(text).value
    except Refused as refused:
        raise ValueError(f"{text!r} can't be read: {refused.finding.message} {refused.finding.fix}") from None
    if text == ANYONE or is_name_pattern(text) or (text and "*" not in text and ("." not in text or "/" in text)):
        return text
    domain = host_pattern(text)
    # An entry covers no name below itself, so a suffix that has mail of its own, such as nhs.uk, is a domain like any.
    if domain.partition(".")[0] in _REGISTRY_LABELS and is_public_suffix(domain):
        raise ValueError(f"{text!r} is a public suffix, not anyone's domain; write one such as corp.{domain}")
    return domain


def _entry(value: Any) -> Any:
    if value is None or isinstance(value, bool | float | list):
        raise ValueError("this entry is empty or isn't text; remove it, or put quotes around it")
    return {"value": str(value)} if isinstance(value, str | int) else value


Entries = tuple[Annotated[ListEntry, BeforeValidator(_entry, json_schema_input_type=str | int | ListEntry)], ...]


def _fixed(entries: tuple[ListEntry, ...]) -> tuple[ListEntry, ...]:
    if any(entry.remembered for entry in entries):
        raise ValueError("remembered is only for an ungated list; move that entry there")
    return entries


FixedEntries = Annotated[Entries, AfterValidator(_fixed)]


class Recipients(Model):
    allow: FixedEntries
    """Who may be written to. ["*"] is anyone, [] is no one."""
    ungated: Entries = ()
    """Who may still be written to once the gate has closed. They have to be allowed too."""
    bcc: Annotated[Literal["strip", "deny"], Keyword] = "strip"
    """What happens to a message that has blind recipients."""
    keep_bcc: FixedEntries = ()
    """Blind recipients that stay, such as an archive."""
    permit: frozenset[Annotated[Risk, Keyword]] = frozenset()
    """Kinds of sends that are refused unless named here."""

    @cached_property
    def allowed(self) -> Allowlist:
        return Allowlist(self.allow)

    @cached_property
    def ungated_list(self) -> Allowlist:
        return Allowlist(self.ungated)

    @cached_property
    def kept(self) -> Allowlist:
        return Allowlist(self.keep_bcc)
