"""Works out who is visible and who is blind, from every place in one message that names someone."""

from collections.abc import Set
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from sluicegate.payloads.addresses import Mailbox
from sluicegate.payloads.messages import Message, Risk, Role, Target


class Place(Enum):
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


_HEADERS = (Place.TO_HEADER, Place.CC_HEADER, Place.OTHER_HEADER)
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

    def without(self, targets: Set[Target]) -> str | None:
        """The list with the blind ones among `targets` gone, or None if that changes nothing."""
        gone = self.blind and self.blind & targets
        return ", ".join(box.text for box in self.mailboxes if box.target not in gone) if gone else None


@dataclass(slots=True)
class Found:
    """What was found in one message, or in the fields that all the messages of a batch share."""

    entries: list[Entry] = field(default_factory=list)
    risks: list[tuple[Risk, str]] = field(default_factory=list)
    has_mail: bool = False


def resolve(found: Found) -> Message:
    # These reach someone without showing it, so they are held against the headers.
    unshown = [Place.ENVELOPE, Place.TO, Place.CC] if found.has_mail else [Place.ENVELOPE]
    unshown += {_OVERRIDES[entry.place] for entry in found.entries if entry.place in _HEADERS[:2]}
    compared = [entry for entry in found.entries if entry.place in unshown]
    header_role = _compare(compared, found.entries, unshown) if compared else Role.VISIBLE
    recipients: dict[tuple[Role, Target], None] = {}
    for entry in found.entries:
        if entry.place is Place.BLIND:
            entry.blind = {box.target for box in entry.mailboxes}
        role = Role.REPLY if entry.place is Place.REPLY else header_role if entry.place in _HEADERS else Role.VISIBLE
        for _, target in entry.mailboxes:
            recipients[Role.BLIND if entry.blind and target in entry.blind else role, target] = None
    return Message(tuple(recipients), tuple(dict.fromkeys(found.risks)))


def _compare(compared: list[Entry], entries: list[Entry], unshown: list[Place]) -> Role:
    """Marks the blind ones in an envelope, and gives the role of the addresses in the headers."""
    hidden = (*unshown, Place.BLIND, Place.REPLY)
    shown = {box.target for entry in entries if entry.place not in hidden for box in entry.mailboxes}
    for entry in compared:
        entry.blind = entry.blind | {box.target for box in entry.mailboxes if box.target not in shown}
    delivered = (entry for entry in entries if entry.place in (Place.TO, Place.CC, Place.ENVELOPE))
    targets = {box.target for entry in delivered for box in entry.mailboxes}
    # When the envelope is all blind, the headers name no recipient: only someone whom a reply to all would reach.
    return Role.REPLY if targets and targets.isdisjoint(shown) else Role.VISIBLE
