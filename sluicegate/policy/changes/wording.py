"""One change of the rules: where it stands, and how it is put into words."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel

from sluicegate.policy.changes.key_meanings import CASELESS, PRIVATE_TEXT, UNITS, UNORDERED
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.lists import ListEntry

type Kind = Literal["weaker", "stricter", "neutral"]

_MAX_SHOWN = 200


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    where: str
    """The file:line of its key, or else of the mapping that holds it. For what was removed whole, in the old rules."""
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class Position:
    path: tuple[str, ...]
    origin: str
    is_private: bool = False

    def at(self, step: str, origin: str) -> "Position":
        """What a preset brings has no origin, and is told at the line of what holds it."""
        return Position((*self.path, step), origin or self.origin, self.is_private)

    def at_key(self, key: str, origin: str) -> "Position":
        """For a key of the format. A server or a tool may have the same name as one."""
        return replace(self.at(key, origin), is_private=self.is_private or key in PRIVATE_TEXT)

    def of(self, value: Any) -> "Position":
        return replace(self, origin=origin_of(value) or self.origin)

    def change(self, kind: Kind, text: str) -> Change:
        return Change(kind, self.origin, " > ".join(self.path), text)

    def unknown(self, what: str, risk: str = "") -> Change:
        return self.change("weaker", f"{what}, which can't be shown to be as strict{f': {risk}' * bool(risk)}")

    def show(self, value: Any) -> str:
        for unit, size in UNITS.get(self.path[-1], {}).items():
            if isinstance(value, int | float) and value % size == 0:
                return f"{value // size:.0f}{unit}"
        return "a value" if value is not None and self.is_private else shown(value)


def origin_of(value: Any) -> str:
    """A tool's cases stand where the first does."""
    first = value[0] if isinstance(value, tuple) and value else value
    return first.origin if isinstance(first, Model) else ""


def comparable(value: Any) -> str:
    """As text, since to Python true is 1."""
    return json.dumps(_plain(value, for_people=False), default=str, sort_keys=True)


def fields_of(model: BaseModel) -> dict[str, Any]:
    """By their keys in a rule file, and in one order and letter case where those mean nothing."""
    fields = {info.alias or name: getattr(model, name) for name, info in type(model).model_fields.items()}
    for key in UNORDERED.intersection(fields):
        if isinstance(listed := fields[key], tuple):
            fields[key] = tuple(sorted(map(str.lower, listed) if key in CASELESS else listed, key=comparable))
    return fields


def shown(value: Any) -> str:
    plain = _plain(value, for_people=True)
    text = "left out" if plain is None else plain if isinstance(plain, str) else json.dumps(plain, default=str)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _plain(value: Any, *, for_people: bool) -> Any:
    """With no line numbers, and with sets in one order. People get the keys that were written, less private text."""
    match value:
        case ListEntry() if for_people and value.model_fields_set == {"value"}:
            return value.value
        case float() if value.is_integer():
            return int(value)
        case BaseModel() if for_people:
            return {
                info.alias or name: "..." if name in PRIVATE_TEXT else _plain(getattr(value, name), for_people=True)
                for name, info in type(value).model_fields.items()
                if name in value.model_fields_set
            }
        case BaseModel():
            return _plain(fields_of(value), for_people=False)
        case dict():
            return {str(key): _plain(item, for_people=for_people) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, for_people=for_people) for item in value]
        case set() | frozenset():
            return sorted((_plain(item, for_people=for_people) for item in value), key=str)
    return value
