"""Writes the small files of a state folder."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from session_tagging import new_token


def write_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    """A reader, or a start after a crash, finds the old file or the new one, never a part."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def kept_token(path: Path, prefix: str) -> str:
    """The token in that file, which is made if it is missing or empty."""
    with suppress(FileNotFoundError):
        if token := path.read_bytes().decode("utf-8-sig").strip():
            return token
    write_whole(path, f"{(token := new_token(prefix))}\n".encode())
    return token
