"""A dataclass that is never changed, for the values that each request makes."""

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable[T](cls: type[T]) -> type[T]:
    """mypy refuses a change to it. `frozen=True` would too, but makes each field several times as slow to fill."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
