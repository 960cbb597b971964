"""What a fuzz target is."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sluicegate.policy.load.problems import BadRules
from sluicegate.reasons import Refused

ROOT = Path(__file__).parents[1]
FINDS = ROOT / "fuzz" / "finds"


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    """Asserts what has to hold for an input that is accepted, and raises the parser's refusal for any other."""
    seeds: tuple[bytes, ...]

    @property
    def name(self) -> str:
        return self.check.__name__

    def run(self, data: bytes) -> None:
        with suppress(Refused, BadRules):
            self.check(data)

    def finds(self) -> list[Path]:
        return sorted((FINDS / self.name).glob("*"))


def seeded(seeds: Iterable[bytes | str]) -> Callable[[Callable[[bytes], None]], Target]:
    return lambda check: Target(check, tuple(each.encode() if isinstance(each, str) else each for each in seeds))


def text(data: bytes) -> str:
    """Bytes that aren't UTF-8 become lone surrogates, which JSON can carry."""
    return data.decode(errors="surrogateescape")


def must[T](work: Callable[[], T]) -> T:
    """For reading what we wrote ourselves, where a refusal is a fault."""
    try:
        return work()
    except Refused as refused:
        raise AssertionError(f"our own output was refused: {refused.finding}") from refused
