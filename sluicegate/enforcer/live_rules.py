"""The rules in force. A reload replaces them whole, and bad rules never replace good ones."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.errors import OperatorError
from sluicegate.policy.load.loading import build_policy, read_files
from sluicegate.policy.policy import Policy


class LiveRules:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = read_files(path)
        self.policy = self._build(self._files)
        self.loaded = time.time()
        self.error: str | None = None
        """Why the files as they are now aren't in force."""
        self.watchers: list[Callable[[], None]] = []
        """Each is called as soon as new rules are in force. It mustn't block or raise."""

    def _build(self, files: dict[str, bytes]) -> Policy:
        return build_policy(files, self.path if self.path.is_dir() else self.path.parent)

    async def reload(self, credentials: Credentials, settle: float) -> bool:
        """Takes up the files if they have changed. True if that changed `policy` or `error`."""
        before = (self.policy, self.error)
        try:
            await self._take_up(credentials, settle)
        except OperatorError as error:
            self.error = str(error)
        return before != (self.policy, self.error)

    async def _take_up(self, credentials: Credentials, settle: float) -> None:
        files = await asyncio.to_thread(read_files, self.path)
        if files == self._files:
            self.error = None
            return
        # A file that is still being written may be valid and yet lack its last lines.
        await asyncio.sleep(settle)
        if files != await asyncio.to_thread(read_files, self.path):
            return
        policy = await asyncio.to_thread(self._build, files)
        await credentials.load(policy.rules.secrets)
        self.policy, self._files, self.loaded, self.error = policy, files, time.time(), None
        for watcher in self.watchers:
            watcher()
