"""Closed descriptions of JSON values: whatever a shape doesn't name doesn't fit it."""

from collections.abc import Callable
from typing import Any

ANY = "any"
PLAIN = "plain"

type Shape = Callable[[Any], bool]


def compile_shape(written: Any, compile_regex: Callable[[str], Any]) -> Shape:
    """Null fits every shape, and a list fits if each of its items does. Raises ValueError."""
    one = _compile_one(written, compile_regex)

    def fits(value: Any) -> bool:
        return all(map(fits, value)) if isinstance(value, list) else value is None or one(value)

    return fits


def _compile_one(written: Any, compile_regex: Callable[[str], Any]) -> Shape:
    if written == ANY:
        return lambda value: True
    if written == PLAIN:
        return lambda value: not isinstance(value, dict)
    if isinstance(written, str):
        regex = compile_regex(written)
        return lambda value: isinstance(value, str) and bool(regex.fullmatch(value.encode(errors="replace").decode()))
    if isinstance(written, list) and written:
        choices = [_compile_one(each, compile_regex) for each in written]
        return lambda value: any(choice(value) for choice in choices)
    if isinstance(written, dict):
        shapes = {str(names): compile_shape(each, compile_regex) for names, each in written.items()}
        fields = {name: shape for names, shape in shapes.items() for name in names.replace(",", " ").split()}
        return lambda value: isinstance(value, dict) and all(key in fields and fields[key](value[key]) for key in value)
    raise ValueError(
        f"{written!r} isn't a shape; write {ANY}, {PLAIN}, a pattern, a mapping of fields or a list of choices"
    )
