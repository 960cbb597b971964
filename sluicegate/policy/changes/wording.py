"""One change of the rules: where it stands, and how it is put into words."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from sluicegate.policy.changes.key_meanings import PRIVATE_TEXT, UNITS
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

    def at(self, step: str, origin: str) -> "Position":
        """What a preset brings has no origin, and is told at the line of what holds it."""
        return Position((*self.path, step), origin or self.origin)

    def of(self, value: Any) -> "Position":
        return Position(self.path, origin_of(value) or self.origin)

    def change(self, kind: Kind, text: str) -> Change:
        return Change(kind, self.origin, " > ".join(self.path), text)

    def unknown(self, what: str) -> Change:
        return self.change("weaker", f"{what}, which can't be shown to be as strict")

    def show(self, value: Any) -> str:
        for unit, size in UNITS.get(self.path[-1], {}).items():
            if isinstance(value, int | float) and value % size == 0:
                return f"{value // size:.0f}{unit}"
        return "a value" if value is not None and PRIVATE_TEXT.intersection(self.path) else shown(value)


def origin_of(value: Any) -> str:
    """A tool's cases stand where the first does."""
    first = value[0] if isinstance(value, tuple) and value else value
    return first.origin if isinstance(first, Model) else ""


def comparable(value: Any) -> str:
    """As text, since to Python true is 1 and a mapping has no order."""
    return json.dumps(_plain(value, for_people=False), default=str)


def shown(value: Any) -> str:
    plain = _plain(value, for_people=True)
    text = "left out" if plain is None else plain if isinstance(plain, str) else json.dumps(plain, default=str)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _plain(value: Any, *, for_people: bool) -> Any:
    """With no line numbers, and with sets in one order. People get the keys that were written, less private text."""
    match value:
        case ListEntry() if for_people and value.model_fields_set == {"value"}:
            return value.value
        case float() if for_people and value.is_integer():
            return int(value)
        case BaseModel():
            hidden = PRIVATE_TEXT if for_people else frozenset()
            return {
                info.alias or name: "..." if name in hidden else _plain(getattr(value, name), for_people=for_people)
                for name, info in type(value).model_fields.items()
                if not for_people or name in value.model_fields_set
            }
        case dict():
            return {str(key): _plain(item, for_people=for_people) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, for_people=for_people) for item in value]
        case set() | frozenset():
            return sorted((_plain(item, for_people=for_people) for item in value), key=str)
    return value
