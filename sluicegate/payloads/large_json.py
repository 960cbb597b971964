"""Work on large JSON values in short steps, for a thread.

One call of the json module holds the GIL until it returns, and so stops the event loop even from another thread.
"""

import heapq
import json
import math
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import batched
from typing import Any

from sluicegate.payloads.limits import LARGE, PIECE

_FEW_VALUES = 8192
_BATCH = 256
_SORTED_AT_ONCE = 16_384


def is_small(value: Any) -> bool:
    """Whether it is quick enough to work on in one step."""
    return has_at_most(value, _FEW_VALUES, LARGE)


def has_at_most(value: Any, values: int, characters: float = math.inf) -> bool:
    return count_of(value, values, characters) <= values


def count_of(value: Any, most: int, characters: float = math.inf) -> int:
    """Its values and keys. Past `most` of them, or past that much text, it stops and gives `most` + 1."""
    seen = [value]
    for each in seen:
        if isinstance(each, (str, bytes)):
            characters -= len(each)
        elif isinstance(each, dict):
            if len(seen) + 2 * len(each) > most:
                return most + 1
            seen += each
            seen += each.values()
        elif isinstance(each, (list, tuple)):
            if len(seen) + len(each) > most:
                return most + 1
            seen += each
    return len(seen) if characters >= 0 else most + 1


def in_batches[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Each batch is small, or has one item."""
    for batch in batched(items, _BATCH):
        yield from _halved(batch)


def _halved[T](batch: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    if (half := len(batch) // 2) and not is_small(batch):
        yield from _halved(batch[:half])
        yield from _halved(batch[half:])
    else:
        yield batch


def encoded(value: Any, encoder: json.JSONEncoder) -> bytes:
    """The same as `encoder.encode(value).encode()`, for an encoder that doesn't indent."""
    if is_small(value):
        return encoder.encode(value).encode()
    out = BytesIO()
    for piece in _pieces(value, encoder):
        out.write(piece.encode())
    return out.getvalue()


def _pieces(value: Any, encoder: json.JSONEncoder) -> Iterator[str]:
    if not isinstance(value, str | dict | list | tuple) or is_small(value):
        yield encoder.encode(value)
    elif isinstance(value, str):
        yield '"'
        yield from (encoder.encode(value[start : start + PIECE])[1:-1] for start in range(0, len(value), PIECE))
        yield '"'
    elif isinstance(value, dict):
        yield "{"
        yield from _members(value, encoder)
        yield "}"
    else:
        yield "["
        for number, batch in enumerate(in_batches(value)):
            yield encoder.item_separator if number else ""
            yield from _pieces(batch[0], encoder) if len(batch) == 1 else [encoder.encode(batch)[1:-1]]
        yield "]"


def _members(value: dict[str, Any], encoder: json.JSONEncoder) -> Iterator[str]:
    keys = heapq.merge(*[sorted(run) for run in batched(value, _SORTED_AT_ONCE)]) if encoder.sort_keys else value
    for number, batch in enumerate(in_batches((key, value[key]) for key in keys)):
        yield encoder.item_separator if number else ""
        if len(batch) > 1:
            yield encoder.encode(dict(batch))[1:-1]
        else:
            yield from _pieces(batch[0][0], encoder)
            yield encoder.key_separator
            yield from _pieces(batch[0][1], encoder)
