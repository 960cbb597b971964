"""A time, as a person types it into a flag or a search form."""

import re
import time
from datetime import UTC, datetime

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhd])", text.strip().lower()):
        return time.time() - float(ago[1]) * _UNITS[ago[2]]
    try:
        given = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        forms = "15m or 7d for so long ago, or 2030-01-31, or 2030-01-31T17:00Z"
        raise ValueError(f"{text!r} isn't a time; write {forms}") from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
