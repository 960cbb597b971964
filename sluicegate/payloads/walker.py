"""Walks a body beside its format, and notes every address, mail and risk with the place where it stands."""

import re
from typing import Any, NamedTuple

from sluicegate.payloads import mime
from sluicegate.payloads.addresses import check_name, read_targets
from sluicegate.payloads.body_tree import Path, bytes_of, text_of
from sluicegate.payloads.encodings import from_base64
from sluicegate.payloads.field_names import paths
from sluicegate.payloads.formats import ADDRESSES, MAILS, UNREAD, Meaning, MessageFormat, Shape
from sluicegate.payloads.forms import Field
from sluicegate.payloads.limits import MAX_RECIPIENTS, excerpt, malformed, too_large
from sluicegate.payloads.messages import Kind, Risk
from sluicegate.payloads.recipients import Entry, Found, Place
from sluicegate.payloads.strict_json import fold, folded
from sluicegate.reasons import Reason, Refused

_PLACES = {
    Meaning.TO: Place.TO,
    Meaning.CC: Place.CC,
    Meaning.BCC: Place.BLIND,
    Meaning.REPLY: Place.REPLY,
    Meaning.ERROR_REPORTS: Place.REPLY,
}
_RISKS = {meaning: Risk(meaning.value) for meaning in Meaning if meaning.value in Risk}
_NOT_VALUES = UNREAD | {Meaning.HEADERS, Meaning.HEADER, Meaning.NAME, Meaning.ROLE, Meaning.SHOWN_TO}
_LEAF = (str, Field)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_FOLD = re.compile(r"\r?\n(?=[ \t])")
_NEW_HEADER = re.compile(r"[\r\n][!-9;-~]++[ \t]*+:")


class Slot(NamedTuple):
    """Where a list of addresses stands in the tree."""

    path: Path
    leaf: str | Field
    owner: Path
    """What goes when the last address does: the field itself, or the object around it, such as {email, name}."""


class Embedded(NamedTuple):
    path: Path
    leaf: str | Field
    meaning: Meaning
    data: bytes
    mail: mime.Mail


class Walker:
    def __init__(self, format: MessageFormat):
        self._format = format
        self._count = 0
        self.messages: list[Found] = []
        self.mails: list[Embedded] = []

    def walk(self, tree: Any, shared: Found) -> None:
        """Fills `messages`. A list at the top is a batch, and so is the list that the format's `each` names."""
        if isinstance(tree, dict):
            self._envelope(tree, (), shared)
            return
        if not isinstance(tree, list) or not all(isinstance(item, dict) for item in tree):
            raise malformed("the body is neither an object nor a list of objects")
        for index, item in enumerate(tree):
            self._envelope(item, (index,), self._joined(shared, Found()))
        if not tree:
            self.messages.append(shared)

    def _envelope(self, tree: dict[str, Any], path: Path, shared: Found) -> None:
        first = len(self.messages)
        self._object(self._format.shape, tree, path, shared, None)
        self.messages[first:] = [self._joined(shared, own) for own in self.messages[first:]] or [shared]

    def _joined(self, shared: Found, own: Found) -> Found:
        self._tally(1 + len(shared.risks) + _size(shared.entries))
        shared.tags |= own.tags  # One set for the whole request.
        has_mail = shared.has_mail or own.has_mail
        return Found(shared.entries + own.entries, shared.risks + own.risks, has_mail, shared.tags)

    def _tally(self, count: int) -> None:
        self._count += count
        if self._count > MAX_RECIPIENTS:
            raise too_large(f"{MAX_RECIPIENTS:,} messages and recipients")

    def _object(self, shape: Shape, value: dict[str, Any], path: Path, found: Found, owner: Path | None) -> None:
        first = len(found.entries)
        beside: list[tuple[Meaning | Shape, Any]] = []
        for name, key in folded(value).items():
            item = value[key]
            if item is None or name in shape.unread:
                continue
            meaning = shape.named.get(name) or shape.find(name)
            if meaning and name not in shape.named and any(steps[0] in shape.read for steps in paths(key)):
                message = "A field could be taken for another, in which the message's recipients are read."
                raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Spell it as in the rules.", detail=excerpt(key))
            if meaning is None:
                if not _is_empty(item):
                    found.risks.append((Risk.UNKNOWN_FIELDS, _dotted((*path, key))))
            elif meaning not in _NOT_VALUES:
                self._value(meaning, item, (*path, key), found, owner)
            elif meaning is Meaning.HEADERS:
                self._headers(item, (*path, key), found)
            elif meaning is Meaning.HEADER:
                prefix = next((start for start, _ in shape.prefixed if name.startswith(start)), "")
                self._header(key.strip()[len(prefix) :], item, (*path, key), None, found)
            elif meaning not in UNREAD:
                beside.append((meaning, item))
        if beside:
            self._beside(beside, found.entries[first:], found)

    def _value(self, meaning: Meaning | Shape, value: Any, path: Path, found: Found, owner: Path | None) -> None:
        if isinstance(value, list):
            for index, item in enumerate(value):
                if item is not None:
                    self._value(meaning, item, (*path, index), found, None)
        elif isinstance(meaning, Shape):
            self._nested(meaning, value, path, found, owner)
        elif meaning is Meaning.SUBSTITUTIONS:
            if not (isinstance(value, dict) or _is_empty(value)):
                raise malformed("a field that should hold an object doesn't", _dotted(path))
            found.tags.update(value if isinstance(value, dict) else ())
        elif meaning is Meaning.LINE:
            if isinstance(value, dict):
                self._value(meaning, list(value.values()), path, found, None)
            elif isinstance(value, _LEAF) and _NEW_HEADER.search(text_of(value)):
                raise malformed("a field that becomes a mail header holds a line break and a further header")
        elif meaning in MAILS:
            leaf = _leaf(value, path)
            data = bytes_of(leaf) if meaning is Meaning.MIME else from_base64(bytes_of(leaf))
            first = len(found.entries)
            self.mails.append(Embedded(path, leaf, meaning, data, mime.Mail(data, found)))
            self._tally(_size(found.entries[first:]))
        else:
            if meaning in _RISKS and not _is_empty(value):
                found.risks.append((_RISKS[meaning], _dotted(path)))
            if meaning in ADDRESSES:
                self._addresses(_PLACES[meaning], Slot(path, _leaf(value, path), owner or path), found)

    def _nested(self, shape: Shape, value: Any, path: Path, found: Found, owner: Path | None) -> None:
        if not isinstance(value, dict):
            if shape.address and not shape.is_message:  # "a@b.example" is short for {"email": "a@b.example"}.
                self._value(shape.address, value, path, found, owner)
            elif not _is_empty(value):
                raise malformed("a field that should hold an object doesn't", _dotted(path))
        elif shape.is_message:
            self.messages.append(own := Found())
            self._object(shape, value, path, own, None)
        else:
            is_person = shape.recipients == 1 and (shape.has_name or isinstance(path[-1], int))
            self._object(shape, value, path, found, (owner or path) if is_person else None)

    def _addresses(self, place: Place, slot: Slot, found: Found) -> None:
        kind = Kind.MAIL if place is Place.REPLY else self._format.target_kind
        boxes = read_targets(kind, text := text_of(slot.leaf))
        self._tally(len(boxes) or 1)
        found.entries.append(Entry(place, boxes, slot, text=text))

    def _beside(self, fields: list[tuple[Meaning | Shape, Any]], entries: list[Entry], found: Found) -> None:
        """The fields that say more about the address in the same object."""
        own = next((box.target.value for entry in entries for box in entry.mailboxes), "")
        for meaning, value in fields:
            texts = _texts(value)
            if meaning is Meaning.NAME and entries and entries[0].place is Place.REPLY:
                entries[0].text = f'"{" ".join(texts)}" <{entries[0].text}>'
            for text in texts:
                if meaning is Meaning.NAME:
                    check_name(text, own)
                elif meaning is Meaning.ROLE and fold(text) not in ("", "to", "cc"):
                    _move(entries, Place.BLIND)
                elif meaning is Meaning.SHOWN_TO and text:
                    _move(entries, Place.ENVELOPE)
                    found.entries.append(Entry(Place.OTHER_HEADER, read_targets(Kind.MAIL, text)))
                    self._tally(_size(found.entries[-1:]))

    def _headers(self, value: Any, path: Path, found: Found) -> None:
        """Custom headers: {"X-A": "1"}, or a list of {"name": "X-A", "value": "1"}."""
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._headers(item, (*path, index), found)
        elif isinstance(value, dict):
            keys = folded(value)
            if "name" not in keys or ("value" not in keys and not isinstance(path[-1], int)):
                for key, item in value.items():
                    self._header(key, item, (*path, key), None, found)
            elif keys.keys() <= {"name", "value", "@odata.type"}:
                name, key = text_of(_leaf(value[keys["name"]], path)), keys.get("value", "")
                self._header(name, value.get(key), (*path, key), path, found)
            else:
                raise malformed("a custom header has more than a name and a value", _dotted(path))
        elif not _is_empty(value):
            raise malformed("custom headers are neither an object nor a list of names and values", _dotted(path))

    def _header(self, name: str, value: Any, path: Path, owner: Path | None, found: Found) -> None:
        if not _HEADER_NAME.fullmatch(name):
            raise malformed("the name of a custom header holds more than letters, digits, dots and dashes", name)
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._header(name, item, (*path, index), None, found)
        elif isinstance(value, _LEAF):
            text = _FOLD.sub("", text_of(value)).rstrip("\r\n")
            if "\r" in text or "\n" in text:
                raise malformed("the value of a custom header holds a line break", name)
            first = len(found.entries)
            mime.read_header(name, text, Slot(path, value, owner or path), found)
            self._tally(_size(found.entries[first:]))
        elif value is not None and mime.is_read(name):
            raise malformed("the value of a custom header isn't text", name)


def _size(entries: list[Entry]) -> int:
    return sum(len(entry.mailboxes) or 1 for entry in entries)


def _move(entries: list[Entry], place: Place) -> None:
    for entry in entries:
        if entry.place in (Place.TO, Place.CC):
            entry.place = place


def _leaf(value: Any, path: Path) -> str | Field:
    if not isinstance(value, _LEAF):
        raise malformed("a field that should hold text doesn't", _dotted(path))
    return value


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text_of(item) if isinstance(item, _LEAF) else str(item) for item in items]


def _is_empty(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_empty, value))
    return not value.data if isinstance(value, Field) else value is None or value in ("", {})


def _dotted(path: Path) -> str:
    return excerpt(".".join(step for step in path if isinstance(step, str))) or ""
