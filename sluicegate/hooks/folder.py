"""What the instance and the hook leave for each other in the state folder, for when the instance can't answer.

A conversation has up to three marks, each a file that is made once and never removed: `started` (it began with no
history), `tainted` and `private`. So no order of writers can lower a label.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

STARTED = "started"
MARKS = (STARTED, "tainted", "private")


class Published(NamedTuple):
    """What the hook has to know of the rules in force."""

    on_error: str = "deny"
    hold: float = 0
    rules: str = ""
    gateway: str | None = None
    """Its URL, if it is on. The first release wrote only HOST:PORT."""
    servers: list[str] = []  # noqa: RUF012
    """Those behind the gateway."""


class HookFolder:
    def __init__(self, state: Path) -> None:
        self.token = state / "hook.token"
        self.path = state / "hooks"
        self.settings = self.path / "settings.json"
        self.elsewhere = self.path / "elsewhere.json"
        """Only on a machine with no instance: the `url` and `ca_file` of the one that the hook asks."""

    def published(self) -> Published:
        """The defaults, which fail closed, if no instance has run here."""
        try:
            return Published(**json.loads(self.settings.read_bytes()))
        except (OSError, ValueError, TypeError):
            return Published()

    def mark(self, conversation: str, mark: str, why: str = "") -> None:
        self.path.mkdir(mode=0o700, exist_ok=True)
        try:
            with self._file(conversation, mark).open("x", encoding="utf-8", errors="replace") as file:
                file.write(why)
                file.flush()
                os.fsync(file.fileno())
        except FileExistsError:
            pass

    def marked(self, conversation: str, mark: str) -> str | None:
        """Why it has the mark, which may be empty, or None if it hasn't."""
        try:
            return self._file(conversation, mark).read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return None

    def _file(self, conversation: str, mark: str) -> Path:
        return self.path / f"{hashlib.sha256(conversation.encode()).hexdigest()[:32]}.{mark}"
