"""The parts of a preset that count only if the rules switch them on: authors, and what is remembered.

A case or a route whose `output` says where the author is stands before the plain one that it takes the place of. Each
`in` of its tests is empty in the preset, and gets the rules' trusted_authors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.policy.models.labels import Rule
from sluicegate.policy.models.lists import ListEntry
from sluicegate.policy.models.provenance import Authors


@dataclass(frozen=True)
class Options:
    trusted_authors: tuple[ListEntry, ...] = ()
    strangers: str = "taint"
    remember: Sequence[str] = ()

    @property
    def reads_authors(self) -> bool:
        return bool(self.trusted_authors) or self.strangers == "hide"

    def applied[R: Rule](self, rules: Iterable[R]) -> tuple[R, ...]:
        kept: list[R] = []
        for rule in rules:
            is_replaced = any(knows_authors([each]) and _scope(each) == _scope(rule) for each in kept)
            if not is_replaced and (self.reads_authors or not knows_authors([rule])):
                kept.append(rule)
        return tuple(map(self._filled, kept))

    def _filled[R: Rule](self, rule: R) -> R:
        update: dict[str, Any] = {}
        if names_in([rule]):
            update["remember"] = {name: each for name, each in rule.remember.items() if name in self.remember}
            update["ungated"] = tuple(each for each in rule.ungated if each.remembered in (None, *self.remember))
        if isinstance(authors := rule.output, Authors):
            tests = {
                path: test if test.listed is None else test.model_copy(update={"listed": self.trusted_authors})
                for path, test in authors.trusted_when.items()
            }
            update["output"] = authors.model_copy(update={"trusted_when": tests, "otherwise": self.strangers})
        return rule.model_copy(update=update) if update else rule


def _scope(rule: Rule) -> list[Any]:
    return [getattr(rule, key, None) for key in ("when", "methods", "path")]


def knows_authors(rules: Iterable[Rule]) -> bool:
    return any(isinstance(rule.output, Authors) for rule in rules)


def names_in(rules: Iterable[Rule]) -> set[str]:
    """Those under which they remember, and those that their ungated lists give."""
    return {name for rule in rules for name in (*rule.remember, *(each.remembered for each in rule.ungated)) if name}
