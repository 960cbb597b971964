"""Works out who is visible and who is blind, from every place in one message that names someone."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from sluicegate.payloads.addresses import Mailbox
from sluicegate.payloads.limits import excerpt, too_large
from sluicegate.payloads.messages import Message, Risk, Role, Target
from sluicegate.reasons import Reason, Refused

_MAX_SEARCHED = 100_000_000


class Place(IntEnum):
    TO = auto()
    """Delivered to, and shown unless a mail or a custom header says otherwise. So is CC."""
    CC = auto()
    ENVELOPE = auto()
    """Delivered to, and shown only if a header names it."""
    TO_HEADER = auto()
    CC_HEADER = auto()
    OTHER_HEADER = auto()
    """Shown, without taking the place of To or Cc."""
    BLIND = auto()
    REPLY = auto()


_ROLES = {Place.TO: Role.VISIBLE, Place.CC: Role.VISIBLE, Place.BLIND: Role.BLIND, Place.REPLY: Role.REPLY}
_OVERRIDES = {Place.TO_HEADER: Place.TO, Place.CC_HEADER: Place.CC}


@dataclass(slots=True)
class Entry:
    """A field or a header that lists addresses."""

    place: Place
    mailboxes: tuple[Mailbox, ...]
    source: Any = None
    """Where it stands, for whoever has to edit it."""
    blind: Set[Target] = frozenset()
    """Set by `resolve`."""
    text: str = ""
    """All of it as it was written, with a display name that has a field of its own."""

    def without(self, targets: Set[Target]) -> str | None:
        """The list with the blind ones among `targets` gone, or None if that changes nothing."""
        kept = [text for text, target in self.mailboxes if not (target in targets and target in self.blind)]
        return ", ".join(kept) if len(kept) < len(self.mailboxes) else None


@dataclass(slots=True)
class Found:
    """What was found in one message, or in the fields that all the messages of a batch share."""

    entries: list[Entry] = field(default_factory=list)
    risks: list[tuple[Risk, str]] = field(default_factory=list)
    has_mail: bool = False
    tags: set[str] = field(default_factory=set)
    """Text that the provider will replace, as SendGrid does even in Reply-To."""


def check_tags(tags: Set[str], messages: Iterable[Found]) -> None:
    if not tags:
        return
    replies = (entry for found in messages for entry in found.entries if entry.place is Place.REPLY)
    text = "\n".join({entry.text for entry in replies}).lower()
    if len(tags) * len(text) > _MAX_SEARCHED:
        raise too_large("substitutions for this many reply addresses")
    if tag := next((tag for tag in tags if tag and tag.lower() in text), None):
        message = "A substitution would rewrite an address for replies after it has been checked."
        raise Refused(Reason.BAD_ADDRESS, message, "Write that address out in full.", detail=excerpt(tag))


def resolve(found: Found) -> Message:
    places = {entry.place for entry in found.entries}
    header_role = _compare(found, places) if found.has_mail or not places <= _ROLES.keys() else Role.VISIBLE
    recipients: dict[tuple[Role, str], tuple[Role, Target]] = {}
    for entry in found.entries:
        usual = _ROLES.get(entry.place, header_role)
        if usual is Role.BLIND:
            entry.blind = {target for _, target in entry.mailboxes}
        for _, target in entry.mailboxes:
            role = Role.BLIND if entry.blind and target in entry.blind else usual
            recipients[role, target.value] = role, target
    return Message(tuple(recipients.values()), tuple(dict.fromkeys(found.risks)) if found.risks else ())


def _compare(found: Found, places: Set[Place]) -> Role:
    """Marks as blind those whom the message reaches and its headers don't show. Gives the role of those they show."""
    entries = found.entries
    overridden = [place for header, place in _OVERRIDES.items() if found.has_mail or header in places]
    unshown = (Place.ENVELOPE, *overridden)
    compared = [entry for entry in entries if entry.place in unshown]
    hidden = (*unshown, Place.BLIND, Place.REPLY)
    shown = {box.target for entry in entries if entry.place not in hidden for box in entry.mailboxes}
    for entry in compared:
        entry.blind = entry.blind | {box.target for box in entry.mailboxes if box.target not in shown}
    delivered = (entry for entry in entries if entry.place in (Place.TO, Place.CC, Place.ENVELOPE))
    targets = {box.target for entry in delivered for box in entry.mailboxes}
    # When the envelope is all blind, the headers name no recipient: only someone whom a reply to all would reach.
    return Role.REPLY if targets and targets.isdisjoint(shown) else Role.VISIBLE
