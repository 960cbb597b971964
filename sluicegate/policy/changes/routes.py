"""Changes of a destination's routes, where a request that one route no longer takes may fall to another."""

import re
from collections.abc import Callable, Iterator
from itertools import combinations, product, takewhile

from sluicegate.policy.changes.wording import Change, Position, comparable, shown
from sluicegate.policy.models.destinations import Route

type Compare = Callable[[Position, Route, Route], Iterator[Change]]


def route_changes(
    place: Position, old: tuple[Route, ...], new: tuple[Route, ...], compare: Compare
) -> Iterator[Change]:
    """`compare` is for two routes that take the same requests."""
    before, after = _by_match(old), _by_match(new)
    kept: list[str] = []
    for name, route in before.items():
        unclaimed = (each for each in after if each not in before and each not in kept)
        now = name if name in after else next((each for each in unclaimed if _is_within(after[each], route)), None)
        if now is None:
            yield _dropped(place.at(name, route.origin), "is gone", route, new)
            continue
        kept.append(now)
        later = after[now]
        inner = place.at(now, later.origin)
        if not _is_within(route, later):
            others = tuple(each for each in new if each is not later)
            yield _dropped(inner, f"was {name}, so a part is gone", route, others)
        yield from compare(inner, route.model_copy(update={"methods": later.methods, "path": later.path}), later)
        # A team's own route is matched differently from a preset's, and borrows the preset's checks.
        if bool(route.origin) != bool(later.origin):
            yield inner.unknown("moved between the rules and the preset")
    for name in (each for each in after if each not in kept):
        output = after[name].output if isinstance(after[name].output, str) else "by author"
        yield place.at(name, after[name].origin).change(
            "weaker", f"is new, as {after[name].effect} with {output} output"
        )
    rank = {name: number for number, name in enumerate(after)}
    for first, second in combinations(kept, 2):
        if rank[first] > rank[second] and _may_overlap(after[first], after[second]):
            yield place.at(second, after[second].origin).unknown(f"now comes before {first}")


def _dropped(place: Position, what: str, route: Route, others: tuple[Route, ...]) -> Change:
    if any(_may_overlap(route, other) for other in others):
        return place.unknown(f"{what}, and another route may now take its requests")
    return place.change("stricter", f"{what}, and so refused")


def _by_match(routes: tuple[Route, ...]) -> dict[str, Route]:
    """Each under a name that says what it matches."""
    named: dict[str, Route] = {}
    for route in routes:
        name = f"{','.join(sorted(route.methods or ['ANY']))} {' '.join(route.path)}"
        name += f" when {shown(route.when)}" * bool(route.when)
        while name in named:
            name += " (again)"
        named[name] = route
    return named


def _is_within(inner: Route, outer: Route) -> bool:
    same_case = comparable(inner.when) == comparable(outer.when)
    return same_case and inner.all_methods <= outer.all_methods and set(inner.path) <= set(outer.path)


def _may_overlap(one: Route, other: Route) -> bool:
    """Only plain words in the same place tell two paths apart, as a framework may read the rest in its own way."""

    def words(path: str) -> list[str]:
        return list(takewhile(lambda part: "**" not in part, path.lower().split("/")))

    def differ(first: str, second: str) -> bool:
        pairs = zip(words(first), words(second), strict=False)
        return any(a != b and re.fullmatch(r"[a-z0-9]+ [a-z0-9]+", f"{a} {b}") for a, b in pairs)

    # A HEAD request is held to the route of its GET as well.
    own, theirs = ({"GET" if method == "HEAD" else method for method in each.all_methods} for each in (one, other))
    return bool(own & theirs) and not all(differ(*pair) for pair in product(one.path, other.path))
