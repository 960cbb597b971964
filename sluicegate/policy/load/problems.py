"""What is wrong with a rule file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from sluicegate.errors import OperatorError


@dataclass(frozen=True)
class Problem:
    where: str
    """file:line"""
    text: str
    """The cause, and a fix."""

    def __str__(self) -> str:
        return f"{self.where}: {self.text}"


class BadRules(OperatorError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


def suggestion(wrong: str, known: Iterable[str], otherwise: str = "") -> str:
    """The nearest of `known`, or else a short list of them."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(wrong.lower(), by_lower, n=1):
        return f"did you mean {by_lower[close[0]]}?"
    return otherwise or f"use one of {', '.join(list(by_lower.values())[:20])}"
