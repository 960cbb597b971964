"""What differs between two sets of rules, with their presets filled in, and whether each difference weakens a guard.

A change is stricter only where this module can show that it is. Any other counts as weaker.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import combinations, product, takewhile
from typing import Any, Literal

from pydantic import BaseModel

from sluicegate.policy.changes.key_meanings import HARMLESS, LIMITS, ORDERS, PERMITS, PRIVATE_TEXT
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.destinations import Route
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.lists import ListEntry
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.patterns.names import fits

type Kind = Literal["weaker", "stricter", "neutral"]


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    where: str
    """The file:line of the mapping that holds it. For what was removed whole, in the old rules."""
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class _Place:
    path: tuple[str, ...]
    origin: str

    def at(self, step: str, value: Any = None) -> "_Place":
        return _Place((*self.path, step), (value.origin if isinstance(value, Model) else "") or self.origin)

    def change(self, kind: Kind, text: str) -> Change:
        return Change(kind, self.origin, " > ".join(self.path), text)

    def unknown(self, what: str) -> Change:
        return self.change("weaker", f"{what}, which can't be shown to be as strict")

    def show(self, value: Any) -> str:
        return "a value" if PRIVATE_TEXT.intersection(self.path) else _shown(value)


def changes(old: Rules, new: Rules) -> list[Change]:
    return list(_Comparison(old, new).models(_Place((), new.origin), old, new))


class _Comparison:
    def __init__(self, old: Rules, new: Rules) -> None:
        self._old, self._new = old, new

    def models(self, place: _Place, old: BaseModel, new: BaseModel) -> Iterator[Change]:
        for name, info in type(new).model_fields.items():
            before, after = getattr(old, name), getattr(new, name)
            if _plain_text(before) != _plain_text(after):
                yield from self._key(place.at(info.alias or name, after), before, after)

    def _key(self, place: _Place, old: Any, new: Any) -> Iterator[Change]:
        key, what = place.path[-1], f"was {place.show(old)}, is {place.show(new)}"
        if key in HARMLESS:
            yield place.change("neutral", "changed")
        elif key == "when":
            # A narrower one hands the rest to the next case, which may be weaker.
            yield place.unknown(what)
        elif key == "routes":
            yield from self._routes(place, old, new)
        elif isinstance(old, BaseModel) and type(old) is type(new):
            yield from self.models(place, old, new)
        elif key in ORDERS and {_form(old), _form(new)} <= set(ORDERS[key].weakest_first):
            yield self._ordered(place, old, new, what)
        elif key in LIMITS:
            is_lower = (math.inf if new is None else new) < (math.inf if old is None else old)
            yield place.change("stricter" if is_lower else "weaker", what)
        elif key in PERMITS and None not in (old, new):
            yield from self._permits(place, old, new)
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from self._named(place, old, new)
        else:
            yield place.unknown(what)

    def _ordered(self, place: _Place, old: Any, new: Any, what: str) -> Change:
        order = ORDERS[place.path[-1]]
        if order.weakest_first.index(_form(new)) < order.weakest_first.index(_form(old)):
            return place.change("weaker", f"{what}: {order.weaker}")
        if place.path[-1] == "effect" and place.path[0] == "servers" and self._could_write(place.path[1], old):
            return place.change("weaker", f"{what}: it meets the gate, but its server may do more during a call")
        return place.change("stricter", f"{what}: {order.stricter}")

    def _could_write(self, server: str, beyond: Effect) -> bool:
        reached = [self._new.destinations[name] for name in self._new.servers[server].may_reach]
        ways = [way for each in reached for way in (*each.routes, each.tcp, each.smtp) if way]
        return any(way.effect.strength > beyond.strength for way in ways)

    def _permits(self, place: _Place, old: Any, new: Any) -> Iterator[Change]:
        key = place.path[-1]
        before, after = ({_plain_text(each): each for each in side} for side in (old, new))
        for added in (after[each] for each in sorted(after.keys() - before.keys())):
            origin = getattr(added, "origin", "") or place.origin
            yield replace(place, origin=origin).change("weaker", f"gains {_shown(added)}: {PERMITS[key]}")
        for gone in (before[each] for each in sorted(before.keys() - after.keys())):
            hosts = [gone] if key == "hosts" else self._old.destinations[gone].hosts if key == "may_reach" else []
            if any(self._is_still_reached(host) for host in hosts):
                yield place.unknown(f"loses {gone}, and other rules may now take its requests")
            else:
                yield place.change("stricter", f"loses {_shown(gone)}")

    def _is_still_reached(self, host: str) -> bool:
        reached = {name for server in self._new.servers.values() for name in server.may_reach}
        others = (other.lower() for name in reached for other in self._new.destinations[name].hosts if "*" in other)
        return any(fnmatchcase(host.lower().partition(":")[0], other.partition(":")[0]) for other in others)

    def _named(self, place: _Place, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
        for name in {**old, **new}:
            before: Any = old.get(name)
            after: Any = new.get(name)
            value = before if after is None else after
            inner = place.at(name, value[0] if isinstance(value, tuple) and value else value)
            if name not in old:
                yield self._added(inner, after)
            elif name not in new:
                yield self._removed(inner, new)
            elif isinstance(after, BaseModel):
                yield from self.models(inner, before, after)
            elif _is_cases(before) and _is_cases(after) and len(before) == len(after):
                for one, other in zip(before, after, strict=True):
                    yield from self.models(replace(inner, origin=other.origin or inner.origin), one, other)
            elif _plain_text(before) != _plain_text(after):
                yield inner.unknown("changed")
        if place.path[-1] in ("tools", "prompts", "host_tools") and _patterns(old, new) != _patterns(new, old):
            yield place.unknown("has its patterns in another order")

    def _added(self, place: _Place, value: Any) -> Change:
        if place.path[:-1] in (("destinations",), ("secrets",)):
            return place.change("neutral", "is new; it counts where it is used")
        # On a route, a condition can take the place of the preset's.
        has_preset = place.path[0] == "destinations" and self._new.destinations[place.path[1]].preset
        if place.path[-2] == "require" and not has_preset:
            return place.change("stricter", f"now has to be {_shown(value)}")
        if place.path[:-1] == ("servers",):
            return place.change("weaker", f"is new, and may reach {', '.join(value.may_reach) or 'nothing'}")
        only = value[0] if _is_cases(value) and len(value) == 1 else value
        return place.change("weaker", f"is new: {place.show(only)}")

    def _removed(self, place: _Place, left: Mapping[str, Any]) -> Change:
        section, name = place.path[-2:]
        if place.path[:-1] == ("destinations",):
            return place.change("neutral", "is gone; it counts where it was used")
        takers = [each for each in left if "*" in each and ("*" in name or fits(each, name) or fits(name, each))]
        if place.path[:-1] == ("servers",) or (place.path[-3:-1] == ("mcp", "tools") and not takers):
            return place.change("stricter", "is gone, and so refused")
        if section == "require":
            return place.change("weaker", "is no longer checked")
        return place.unknown("is gone")

    def _routes(self, place: _Place, old: tuple[Route, ...], new: tuple[Route, ...]) -> Iterator[Change]:
        before, after = _by_match(old), _by_match(new)
        for name in before | after:
            inner = place.at(name, after.get(name) or before[name])
            if name not in before:
                yield inner.change("weaker", f"is new, as {after[name].effect} with {_form(after[name].output)} output")
            elif name in after:
                # A team's own route is matched differently from a preset's, and borrows the preset's checks.
                yield from self.models(inner, before[name], after[name])
                if bool(before[name].origin) != bool(after[name].origin):
                    yield inner.unknown("moved between the rules and the preset")
            elif any(_may_overlap(before[name], other) for other in new):
                yield inner.unknown("is gone, and another route may now take its requests")
            else:
                yield inner.change("stricter", "is gone, and so refused")
        rank = {name: number for number, name in enumerate(after)}
        for first, second in combinations([name for name in before if name in after], 2):
            if rank[first] > rank[second] and _may_overlap(after[first], after[second]):
                yield place.at(second, after[second]).unknown(f"now comes before {first}")


def _by_match(routes: tuple[Route, ...]) -> dict[str, Route]:
    named: dict[str, Route] = {}
    for route in routes:
        name = f"{','.join(sorted(route.methods or ['ANY']))} {' '.join(route.path)}"
        name += f" when {_shown(route.when)}" * bool(route.when)
        while name in named:
            name += " (again)"
        named[name] = route
    return named


def _may_overlap(one: Route, other: Route) -> bool:
    """Only plain words in the same place tell two paths apart, as a framework may read the rest in its own way."""

    def words(path: str) -> list[str]:
        return list(takewhile(lambda part: "**" not in part, path.lower().split("/")))

    def differ(first: str, second: str) -> bool:
        pairs = zip(words(first), words(second), strict=False)
        return any(a != b and re.fullmatch(r"[a-z0-9]+ [a-z0-9]+", f"{a} {b}") for a, b in pairs)

    paths = product(one.path, other.path)
    return bool(one.all_methods & other.all_methods) and not all(differ(*pair) for pair in paths)


def _patterns(names: Mapping[str, Any], others: Mapping[str, Any]) -> list[str]:
    return [name for name in names if "*" in name and name in others]


def _is_cases(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(each, BaseModel) for each in value)


def _form(value: Any) -> Any:
    return "by author" if isinstance(value, Authors) else value


def _plain(value: Any, *, only_given: bool = False) -> Any:
    """With no line numbers, and with sets in one order."""
    if isinstance(value, ListEntry) and only_given and value.model_fields_set == {"value"}:
        return value.value
    if isinstance(value, BaseModel):
        fields = type(value).model_fields.items()
        given = {info.alias or name: name for name, info in fields if not only_given or name in value.model_fields_set}
        return {key: _plain(getattr(value, name), only_given=only_given) for key, name in given.items()}
    if isinstance(value, dict):
        return {str(key): _plain(item, only_given=only_given) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        each = [_plain(item, only_given=only_given) for item in value]
        return each if isinstance(value, list | tuple) else sorted(each, key=str)
    return value


def _plain_text(value: Any) -> str:
    """Compared as text, since to Python true is 1 and a mapping has no order."""
    return json.dumps(_plain(value), default=str)


def _shown(value: Any) -> str:
    plain = _plain(value, only_given=True)
    return "left out" if plain is None else plain if isinstance(plain, str) else json.dumps(plain, default=str)
