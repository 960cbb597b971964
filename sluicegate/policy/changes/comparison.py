"""What differs between two sets of rules, with their presets filled in, and whether each difference weakens a guard.

A change is stricter only where this package can show that it is. Any other counts as weaker.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from sluicegate.policy.changes import key_meanings as keys
from sluicegate.policy.changes.lists import list_changes
from sluicegate.policy.changes.named import added, removed
from sluicegate.policy.changes.routes import route_changes
from sluicegate.policy.changes.wording import Change, Position, comparable, fields_of, origin_of, shown
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.conditions import Condition
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.labels import Labelled
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.policy import Policy

__all__ = ["Change", "changes"]


def changes(old: Rules, new: Rules) -> list[Change]:
    """One edit that reaches many rules, through a preset or a YAML anchor, is told once."""
    alike: dict[object, list[Change]] = {}
    for each in (*_Comparison(old, new).models(Position((), new.origin), old, new), *_opened_hosts(old, new)):
        alike.setdefault((each.kind, each.where, each.subject.rpartition(" > ")[2], each.text), []).append(each)
    return [
        replace(first, subject=f"{first.subject} (and {len(more)} more like it)") if more else first
        for first, *more in alike.values()
    ]


def _opened_hosts(old: Rules, new: Rules) -> Iterator[Change]:
    """A destination keeps wider patterns from its hosts, even if no server may reach it."""
    policy = Policy(new, "")
    named = {host for each in new.destinations.values() for host, _ in each.endpoints}
    lost = {host: each for each in old.destinations.values() for host, _ in each.endpoints if host not in named}
    for name, server in new.servers.items():
        ports = sorted({port for each in server.may_reach for _, port in new.destinations[each].endpoints})
        for host, destination in lost.items():
            places = (policy.place(name, host.replace("*", "any"), port) for port in ports)
            if host != "*" and (found := next(filter(None, places), None)):
                text = f"now reaches {host} through {found.name}, since no narrower destination has that host"
                yield Position(("servers", name), destination.origin).change("weaker", text)


class _Comparison:
    def __init__(self, old: Rules, new: Rules) -> None:
        self._old, self._new = old, new

    def models(self, place: Position, old: Model, new: Model) -> Iterator[Change]:
        if isinstance(old, Condition) and isinstance(new, Condition) and new.on_value and not old.on_value:
            yield place.change(
                "weaker", f"is {shown(new)}, where it had to {'be left out' if old.absent else 'fit a shape'}"
            )
            return
        if isinstance(old, Destination) and isinstance(new, Destination) and old.has_secret and not new.has_secret:
            yield place.change("weaker", "has no secret left, so a stranger's key is no longer refused there")
        if getattr(old, "preset", None) != getattr(new, "preset", None):
            old, new = _as_written(old), _as_written(new)  # That change is weaker, and stands for all that it brings.
        was = fields_of(old)
        for name, (key, now) in zip(type(new).model_fields, fields_of(new).items(), strict=True):
            if comparable(was[key]) != comparable(now):
                yield from self._key(place.at_key(key, new.origin_of(name)), was[key], now)

    def _key(self, place: Position, old: Any, new: Any) -> Iterator[Change]:
        key, was, now = place.path[-1], place.show(old), place.show(new)
        what = "changed" if was == now else f"was {was}, is {now}"
        if key == "tests":
            yield from _test_changes(place, old, new)
        elif key in keys.HARMLESS:
            yield place.change("neutral", what)
        elif key == "when":
            # A narrower one hands the rest to the next case, which may be weaker.
            yield place.unknown(what, "another case may apply")
        elif key == "resources" and old and new:
            yield from self._cases(place, old, new)
        elif key == "resources":
            yield (
                place.change("weaker", f"is new: {now}") if new else place.change("stricter", "is gone, and so refused")
            )
        elif key == "routes":
            yield from route_changes(place, old, new, self.models)
        elif isinstance(old, Model) and type(old) is type(new):
            yield from self.models(place, old, new)
        elif key in keys.ORDERS and {_form(old), _form(new)} <= set(keys.ORDERS[key].weakest_first):
            yield self._ordered(place, _form(old), _form(new))
        elif key in keys.LIMITS | keys.FLOORS:
            is_lower = (math.inf if new is None else new) < (math.inf if old is None else old)
            what = f"is {'lower' if is_lower else 'higher'}" if was == now else what
            yield place.change("stricter" if is_lower == (key in keys.LIMITS) else "weaker", what)
        elif key in keys.OPTIONAL and None in (old, new):
            is_guard, effect = keys.OPTIONAL[key]
            is_stricter = is_guard == (old is None)
            yield place.change("stricter", what) if is_stricter else place.change("weaker", f"{what}: {effect}")
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from self._named(place, old, new)
        elif key in keys.PERMITS and None not in (old, new):
            yield from list_changes(place, old, new, self._new)
        elif place.path[-2:] == ("grant", "except"):
            yield from (
                place.change("weaker", f"loses {each}: a grant may cover it") for each in old if each not in new
            )
            yield from (place.change("stricter", f"gains {each}") for each in new if each not in old)
        else:
            yield place.unknown(what, keys.RISKS.get(key, ""))

    def _ordered(self, place: Position, old: Any, new: Any) -> Change:
        key, what = place.path[-1], f"was {shown(old)}, is {shown(new)}"
        order = keys.ORDERS[key]
        if order.weakest_first.index(new) < order.weakest_first.index(old):
            return place.change("weaker", f"{what}: {order.weaker}")
        ways = self._ways_of(place.path[1]) if place.path[0] == "servers" else []
        if key == "effect" and any(way.effect.strength > old.strength for way in ways):
            return place.change("weaker", f"{what}: it meets the gate, but its server may do more during a call")
        if key == "output" and new == "by author" and any(way.output != "trusted" for way in ways):
            return place.change("weaker", f"{what}: its server's untrusted routes no longer taint during a call")
        return place.change("stricter", f"{what}: {order.stricter}")

    def _ways_of(self, server: str) -> list[Labelled]:
        reached = [self._new.destinations[name] for name in self._new.servers[server].may_reach]
        return [way for each in reached for way in (*each.routes, each.tcp, each.smtp) if way]

    def _named(self, place: Position, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
        for name in {**old, **new}:
            before: Any = old.get(name)
            after: Any = new.get(name)
            inner = place.at(name, origin_of(before if after is None else after))
            if name not in old:
                yield added(inner, after, old, self._new)
            elif name not in new:
                yield removed(inner, new, self._old, self._new)
            elif isinstance(after, Model):
                yield from self.models(inner, before, after)
            elif _is_cases(before) and _is_cases(after):
                yield from self._cases(inner, before, after)
            elif comparable(before) != comparable(after):
                yield inner.unknown("changed")

    def _cases(self, place: Position, old: tuple[Model, ...], new: tuple[Model, ...]) -> Iterator[Change]:
        if len(old) != len(new):
            yield place.unknown(f"had {len(old)} cases, has {len(new)}")
            return
        for one, other in zip(old, new, strict=True):
            yield from self.models(place.of(other), one, other)


def _test_changes(place: Position, old: Any, new: Any) -> Iterator[Change]:
    before, after = ({each.name: each for each in side} for side in (old, new))
    for name, test in (before | after).items():
        if comparable(before.get(name)) != comparable(after.get(name)):
            what = "is new" if name not in before else "changed" if name in after else "is gone"
            yield place.at(name, test.origin).change("neutral", what)


def _as_written[M: Model](model: M) -> M:
    """Without the routes, tools and formats that its preset gave it."""
    own: dict[str, Any] = {}
    for name, value in model:
        if name == "routes":
            own[name] = tuple(filter(origin_of, value))
        elif name in keys.BY_PATTERN:
            own[name] = {tool: cases for tool, cases in value.items() if origin_of(cases)}
        elif name in ("credential", "errors", "resources") and not model.is_written(name):
            own[name] = None
    return model.model_copy(update=own)


def _is_cases(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(each, BaseModel) for each in value)


def _form(value: Any) -> Any:
    return "by author" if isinstance(value, Authors) else value
