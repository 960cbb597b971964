"""Changes of a list in which each entry lets something more through."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from sluicegate.policy.changes.key_meanings import PERMITS
from sluicegate.policy.changes.wording import Change, Position, comparable, shown
from sluicegate.policy.models.lists import ListEntry
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.patterns.allowlist import ANYONE
from sluicegate.policy.patterns.hosts import patterns_for
from sluicegate.policy.provenance.memory import every_rule


def list_changes(place: Position, old: Collection[Any], new: Collection[Any], rules: Rules) -> Iterator[Change]:
    """`rules` are the new ones."""
    key = place.path[-1]
    before, after = ({comparable(each): each for each in side} for side in (old, new))
    gone = [before[each] for each in sorted(before.keys() - after.keys())]
    narrowed: dict[str, list[str]] = {}
    for added in (after[each] for each in sorted(after.keys() - before.keys())):
        if wider := next((each for each in gone if _covers(each, added)), None):
            narrowed.setdefault(comparable(wider), []).append(shown(added))
        else:
            hosts = ", ".join(host for host, _ in rules.destinations[added].endpoints) if key == "may_reach" else ""
            yield place.of(added).change("weaker", f"gains {shown(added)}{f' ({hosts})' * bool(hosts)}: {PERMITS[key]}")
    for lost in gone:
        left = narrowed.get(comparable(lost))
        what = f"narrows {shown(lost)} to {', '.join(left)}" if left else f"loses {shown(lost)}"
        if risk := _risk_of_losing(place, lost, rules):
            yield place.change("weaker", f"{what}: {risk}")
        else:
            yield place.change("stricter", what)
    if key == "ungated":
        yield from _uses(place, old, new, rules)


def _covers(wide: Any, narrow: Any) -> bool:
    if not isinstance(wide, ListEntry) or wide.lapses < narrow.lapses:
        return False
    if narrow.remembered:
        return bool(wide.remembered == narrow.remembered and (narrow.uses or math.inf) <= (wide.uses or math.inf))
    local, _, domain = (narrow.value or "").rpartition("@")
    in_domain = bool(local) and "://" not in local and (wide.value or "") in patterns_for(domain)
    return wide.value == ANYONE or in_domain or (wide.value, wide.session) == (narrow.value, narrow.session)


def _risk_of_losing(place: Position, lost: Any, rules: Rules) -> str | None:
    """Some entries also hold something back."""
    section, name, key = place.path[0], place.path[1], place.path[-1]
    if key not in ("share", "public_repos", "trusted_repos"):
        return None
    holder: Any = rules.servers[name].mcp if section == "servers" else rules.destinations[name]
    if key == "share":
        is_inside = any(lost.is_relative_to(each) for each in holder.share_writable)
        return "it lies in a writable share, so the server may now change it" if is_inside else None
    if key == "public_repos" and lost in holder.trusted_repos:
        return "it now counts as trusted"
    if any(rule.origin and rule.names(f"github.{key.removesuffix('_repos')}") for rule in every_rule(rules)):
        return "a rule of your own turns on this, and another may now apply"
    return None


def _uses(place: Position, old: Collection[ListEntry], new: Collection[ListEntry], rules: Rules) -> Iterator[Change]:
    """The first entry for a remembered name sets the limit. A server's list and a destination's come after a rule's."""
    shared = [server.mcp.ungated for server in rules.servers.values() if server.mcp]
    shared += [each.recipients.ungated for each in rules.destinations.values() if each.recipients]
    for name in dict.fromkeys(each.remembered for each in old if each.uses):
        before, after = ([each for each in side if each.remembered == name] for side in (old, new))
        limit = min(each.uses or math.inf for each in before)
        others = [*after[1:], *(entry for listed in shared for entry in listed if entry.remembered == name)]
        others += [each for each in after[:1] if any(_covers(was, each) for was in before)]
        if comparable(before) != comparable(after) and any((each.uses or math.inf) > limit for each in others):
            yield place.change("weaker", f"limited {name} to {limit} uses: another entry allows more uses")
