"""A server's variables and arguments, by the names that a preset gives them."""

from collections.abc import Iterable
from dataclasses import dataclass

ARGUMENT = "argument"


@dataclass
class Settings:
    env: dict[str, str]
    arguments: list[str]

    def first(self, names: Iterable[str]) -> str | None:
        """The name of the first that is given."""
        return next((name for name in names if self[name]), None)

    def has_flag(self, word: str) -> bool:
        """Whatever its value."""
        return any(each.partition("=")[0] == word.partition("=")[0] for each in self.arguments)

    def __getitem__(self, name: str | None) -> str:
        """Empty if it isn't given."""
        if name and (place := self._place(name)):
            return self.arguments[place[0]].removeprefix(place[1])
        return self.env.get(name or "", "")

    def __setitem__(self, name: str, value: str) -> None:
        if place := self._place(name):
            self.arguments[place[0]] = place[1] + value
        elif name.startswith("-"):
            self.arguments += [name, value]
        else:
            self.env[name] = value

    def _place(self, name: str) -> tuple[int, str] | None:
        """The word that holds it, and what stands before the value in that word."""
        for index, word in enumerate(self.arguments):
            if name == ARGUMENT and "://" in word and not word.startswith("-"):
                return index, ""
            if name.startswith("-") and word.startswith(f"{name}="):
                return index, f"{name}="
            if name.startswith("-") and word == name and self.arguments[index + 1 :]:
                return index + 1, ""
        return None
