"""Names of tools and prompts, in which * stands for any text. Nothing else is special, and letter case counts."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

_LITERALLY = str.maketrans({"[": "[[]", "?": "[?]"})


def fits(name: str, pattern: str) -> bool:
    """If `name` is a pattern too, whether all that fits it also fits `pattern`."""
    return fnmatchcase(name, pattern.translate(_LITERALLY)) if "*" in pattern else name == pattern


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(name, pattern) for pattern in patterns)


def narrowest(name: str, entries: Mapping[str, object]) -> list[str]:
    """The exact name, or else the patterns that fit and have no narrower one that fits too."""
    if name in entries:
        return [name]
    fitting = [pattern for pattern in entries if fits(name, pattern)]
    return [wide for wide in fitting if not any(fits(each, wide) and not fits(wide, each) for each in fitting)]
