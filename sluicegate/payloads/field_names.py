"""The names of fields: the grammar that they have to fit, and which of them a server could take for one another."""

import re
from functools import lru_cache

from sluicegate.payloads.limits import excerpt, malformed
from sluicegate.payloads.strict_json import fold
from sluicegate.reasons import Reason, Refused

PROTOTYPE = "__proto__"
"""JavaScript that copies an object with this key finds what is under it at the object's top."""

_FORM_NAME = re.compile(r"[^\[\] ]++(?: ++[^\[\] ]++)*+(?:\[[^\[\]]*+\])*+")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[_-](?=[^\W_])")
_BRACKETS = re.compile(r"[\[\]]")
_BRACKETS_AND_DOTS = re.compile(r"[\[\].]")
_INDEX = re.compile(r"(?<=[\[.])(?:0|[1-9][0-9]*)(?=[\].]|$)")
_MAX_CACHED = 200


def form_name(name: str) -> str:
    """Frameworks repair any other name, each in its own way: Express and Rack read `[bcc]` as `bcc`."""
    if not name.isprintable():
        raise malformed("the name of a field holds a control character", name)
    if not _FORM_NAME.fullmatch(name):
        message = "A field of the form or the query has a name that servers read in different ways."
        fix = "Write it as name, name[] or name[part], with no other brackets and no space at either end."
        raise Refused(Reason.AMBIGUOUS_REQUEST, message, fix, detail=excerpt(name))
    return name


def loose(key: str) -> str:
    """Folded, and with its words run together: protobuf takes hookUrl for hook_url, and PHP takes hook.url."""
    return fold(key) if key.isalnum() else _BETWEEN_WORDS.sub("", fold(key).replace(".", "_").replace(" ", "_"))


def overlap(key: str, name: str) -> bool:
    """Whether the two could set the same field, or one a part of the other, as a[b] and A.b.c do."""
    return any(one[: len(other)] == other[: len(one)] for one in paths(key) for other in paths(name))


def are_other_items(key: str, name: str) -> bool:
    """Whether they differ in their list indexes alone, as a[0][b] and a[1][b] do."""
    return _INDEX.sub("0", key) == _INDEX.sub("0", name)


def paths(key: str) -> set[tuple[str, ...]]:
    """The loose steps that a key spells out, less list indexes. Some servers nest at dots, and others don't."""
    return _cached_paths(key) if len(key) <= _MAX_CACHED else _paths(key)


def _paths(key: str) -> set[tuple[str, ...]]:
    splits = (_BRACKETS.split(key), _BRACKETS_AND_DOTS.split(key))
    return {(loose(first), *(loose(step) for step in rest if step and not step.isdigit())) for first, *rest in splits}


_cached_paths = lru_cache(maxsize=4096)(_paths)
