"""What every part of a rule file shares."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, StringConstraints

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Model(BaseModel):
    """A mapping in a rule file. A ValueError from a validator is shown at its line: say the cause and the fix."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, use_attribute_docstrings=True, defer_build=True
    )

    _origin: str = PrivateAttr("")
    """Where it stands, as file:line. The loader fills it in."""
    _key_origins: dict[str, str] | None = PrivateAttr(None)
    """The same for each field that the rules give."""

    @property
    def origin(self) -> str:
        return self.__pydantic_private__["_origin"]  # type: ignore[index,no-any-return]

    def is_written(self, field: str) -> bool:
        """In the rules, and not in a preset."""
        return field in (self._key_origins or ())

    def origin_of(self, field: str) -> str:
        return (self._key_origins or {}).get(field, self.origin)


def seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([smhd]?)", value.strip().lower())
    if not match:
        raise ValueError(f"{value!r} isn't a duration; write seconds, or a number with s, m, h or d, such as 15m")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def folded(value: Any) -> Any:
    """A keyword means the same with capitals or stray spaces."""
    return value.strip().lower() if isinstance(value, str) else value


Duration = Annotated[float, Field(ge=0), BeforeValidator(seconds, json_schema_input_type=float | str)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Keyword = BeforeValidator(folded)
