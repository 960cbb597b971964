"""The rules in force. A reload replaces them whole, and bad rules never replace good ones."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.errors import OperatorError
from sluicegate.policy.load.loading import build_policy, read_files
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.policy import Policy


class LiveRules:
    def __init__(
        self, path: Path, arrange: Callable[[Rules], Rules] | None = None, *, reads_secrets: bool = True
    ) -> None:
        """`arrange` fits each version of the rules to where this instance runs. It may raise OperatorError."""
        self.path = path
        self._arrange = arrange
        self._reads_secrets = reads_secrets
        self._files = read_files(path)
        self.policy = self._build(self._files)
        self.loaded = time.time()
        self.error: str | None = None
        """Why the files as they are now aren't in force."""
        self.watchers: list[Callable[[], None]] = []
        """Each is called as soon as new rules are in force. It mustn't block or raise."""

    def _build(self, files: dict[str, bytes]) -> Policy:
        policy = build_policy(files, self.path if self.path.is_dir() else self.path.parent)
        return Policy(self._arrange(policy.rules), policy.digest) if self._arrange else policy

    async def load_secrets(self, credentials: Credentials, policy: Policy) -> None:
        await credentials.load(policy.rules.secrets if self._reads_secrets else {})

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
        await self.load_secrets(credentials, policy)
        self.policy, self._files, self.loaded, self.error = policy, files, time.time(), None
        for watcher in self.watchers:
            watcher()
