"""What it means that a mapping of the rules gains or loses a name, such as a server's, a tool's or an argument's."""

from collections.abc import Mapping
from typing import Any

from sluicegate.policy.changes.key_meanings import BY_PATTERN, NAMES_THAT_PERMIT
from sluicegate.policy.changes.wording import Change, Position, shown
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Source
from sluicegate.policy.patterns.names import fits


def added(place: Position, value: Any, before: Mapping[str, Any], rules: Rules) -> Change:
    """`before` is the mapping as it was, and `rules` are the new ones."""
    match place.path[:-1]:
        case ("destinations",):
            return place.change("neutral", f"is new, with {_outline(value)}; it counts where it is used")
        case ("secrets",) if any(source.command or source.vault for source in _sources(value)):
            return place.change("weaker", "is new, and runs a program or logs in to Vault for its value")
        case ("secrets",):
            return place.change("neutral", "is new; it counts where it is used")
        case ("servers",):
            return place.change("weaker", f"is new, and may reach {', '.join(value.may_reach) or 'nothing'}")
        case ("destinations", name, *_, "require") if rules.destinations[name].preset:
            return place.unknown(f"now has to be {shown(value)}, maybe in place of the preset's condition")
        case (*_, "require"):
            return place.change("stricter", f"now has to be {shown(value)}")
        case (*_, "trusted_when") if before:  # With no test at all, no item is trusted.
            return place.change("stricter", f"now has to be {shown(value)}")
        case ("scanner", "patterns"):
            return place.change("stricter", "is new")
    only = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    return place.change("weaker", f"is new: {place.show(only)}")


def removed(place: Position, left: Mapping[str, Any], old: Rules, new: Rules) -> Change:
    section, name = place.path[-2:]
    if place.path[:-1] == ("destinations",):
        return place.change("neutral", "is gone; it counts where it was used")
    if place.path[:-1] == ("servers",):
        if new.mode == "observe" and (old.servers[name].mode or old.mode) == "enforce":
            return place.change("weaker", "is gone, so its traffic is only observed")
        return place.change("stricter", "is gone, and so refused")
    if section in BY_PATTERN:
        takers = [each for each in left if "*" in each and _may_overlap(name, each)]
        if takers:
            return place.unknown(f"is gone, and {takers[0]} may now take its calls")
        return place.change("stricter", "is gone, and so refused")
    if section in NAMES_THAT_PERMIT or (section == "trusted_when" and not left):
        return place.change("stricter", "is gone")
    if section in ("require", "trusted_when"):
        return place.change("weaker", "is no longer checked")
    if place.path[:-1] == ("secrets",):
        return place.change("weaker", "is gone, so its value may no longer be masked")
    if place.path[:-1] == ("scanner", "patterns"):
        return place.change("weaker", "is gone, so such text no longer taints")
    return place.unknown("is gone")


def _may_overlap(name: str, pattern: str) -> bool:
    """Two patterns share no name if they start differently, or end differently."""
    if "*" not in name:
        return fits(name, pattern)
    own, other = name.split("*"), pattern.split("*")
    starts_alike = own[0].startswith(other[0]) or other[0].startswith(own[0])
    return starts_alike and (own[-1].endswith(other[-1]) or other[-1].endswith(own[-1]))


def _outline(destination: Destination) -> str:
    text = f"the hosts {', '.join(host for host, _ in destination.endpoints)}"
    return f"{text} and the recipients {shown(destination.recipients)}" if destination.recipients else text


def _sources(secret: Any) -> list[Source]:
    return [value for _, value in (*secret, *(secret.oauth or ())) if isinstance(value, Source)]
