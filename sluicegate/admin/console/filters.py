"""What a list's search form asks for. It stands in the URL, so a search can be shared."""

from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlencode

_MAX_LENGTH = 500


class Filters:
    def __init__(self, query: Mapping[str, str], names: Iterable[str]) -> None:
        self.given = {name: text for name in names if (text := query.get(name, "").strip())}
        self.problems = [
            f"{name} has more than {_MAX_LENGTH} characters" for name, text in self.given.items() if text[_MAX_LENGTH:]
        ]
        """With any, the page shows them in place of its rows."""

    def read[T](self, name: str, parse: Callable[[str], T]) -> T | None:
        """`parse` raises a ValueError that says what to write."""
        try:
            return parse(self.given[name]) if name in self.given else None
        except ValueError as error:
            self.problems.append(str(error))
            return None

    def choice[T: str](self, name: str, choices: Iterable[T]) -> T | None:
        known = {str(each): each for each in choices}
        chosen = self.given.get(name, "").lower()
        if chosen and chosen not in known:
            self.problems.append(f"{name} has to be one of {', '.join(known)}")
        return known.get(chosen)

    def link(self, **more: object) -> str:
        """To another page of the same search."""
        return f"?{urlencode(self.given | more)}"
