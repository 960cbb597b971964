"""The values that a server's process is given, in a sandbox or in a container."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

HOME_FOLDER = "${userHome}"
REAL_SECRET = re.compile(r"\$\{secret:([^{}]*)\}")


def _from_rules_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath(Path((info.context or {}).get("folder", Path.cwd()), os.path.expanduser(path))))


def _as_text(value: Any) -> Any:
    """YAML reads 8080 and true as a number and a boolean, where a program wants the words."""
    return str(value).lower() if isinstance(value, int) else value


def _bytes(value: Any) -> int:
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) *([mg])i?b?", str(value).strip().lower())
    if not match or (size := int(float(match[1]) * (1 << 20 if match[2] == "m" else 1 << 30))) < 32 << 20:
        raise ValueError(f"{value!r} isn't a size of 32MB or more; write one such as 512MB or 2GB")
    return size


def no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a program can't be given a NUL character; remove it")
    return text


def _with_home(text: str) -> str:
    return text.replace(HOME_FOLDER, os.path.expanduser("~"))


def _variable(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} can't name a variable; write NAME: value")
    return no_nul(name)


LocalPath = Annotated[Path, AfterValidator(_from_rules_folder)]
Word = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | int | bool), AfterValidator(no_nul)]
Setting = Annotated[Word, AfterValidator(_with_home)]
Variable = Annotated[str, AfterValidator(_variable)]
Size = Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str)]
