"""Reads and writes a large message, within its limits. All of this is for a thread."""

import json
import math
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from sluicegate.payloads import large_json
from sluicegate.payloads.limits import too_large
from sluicegate.payloads.strict_json import check_values, is_deeper

MAX_VALUES = 4_000_000
"""In one message, counted as in a JSON body."""
MAX_BESIDE_BULK = 200_000
"""Values of any kind in what the SDK has to handle, and in one block of a result's content."""
SET_ASIDE = f"sluicegate/{secrets.token_hex(16)}"
"""Marks the place of what was taken out of a message. It never leaves the process, so nobody can forge it."""
COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))

_MAX_NESTING = 200
"""As in the SDK's parser."""


class OffLoop(Protocol):
    def __call__[T](self, work: Callable[[], T], /) -> Awaitable[T]: ...


def loads(data: bytes, *, finite: bool) -> Any:
    """Raises Refused past a limit, and ValueError. With `finite`, NaN and infinity become null, as in the SDK."""

    def number(text: str) -> float | None:
        return value if math.isfinite(value := float(text)) or not finite else None

    check_values(data, MAX_VALUES)
    # Each call back into Python lets the event loop's thread run.
    decoder = json.JSONDecoder(
        object_hook=lambda made: made, parse_int=lambda text: int(text), parse_float=number, parse_constant=number
    )
    try:
        value = decoder.decode(data.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if is_deeper(value, _MAX_NESTING):
        raise ValueError("it is nested too deeply")
    return value


def require_few_values(value: Any) -> None:
    if not large_json.has_at_most(value, MAX_BESIDE_BULK):
        raise too_large(f"{MAX_BESIDE_BULK:,} JSON values outside a tool's arguments and structured content")
