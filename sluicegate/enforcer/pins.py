"""Schema pins: all that a server tells the model about itself, held to what was first seen or reviewed.

Agents are only ever shown a pinned copy. A server that differs from its pin is halted for every session, and stays so
until an operator accepts or rejects the change, or its lock file is replaced.
"""

import difflib
import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from secrets_broker.scrubbing import Scrubber
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.release import masked
from sluicegate.errors import OperatorError
from sluicegate.policy.actions import Call
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.patterns.names import narrowest
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Store, StoreError

_LISTS = ("tools", "prompts", "resourceTemplates")
_MAX_KEPT = 4096


@dataclass(frozen=True)
class Surface:
    """`instructions` and the lists, in a form that doesn't depend on the protocol's era. It is a lock file's JSON."""

    content: dict[str, Any]

    @classmethod
    def parse(cls, text: str | bytes) -> "Surface":
        content = json.loads(text)
        if not isinstance(content, dict) or "tools" not in content or content.keys() - {"instructions", *_LISTS}:
            raise ValueError("it isn't a lock file")
        for items in (content.get(key, []) for key in _LISTS):
            if not isinstance(items, list) or not all(isinstance(item, dict) and "name" in item for item in items):
                raise ValueError("one of its lists is damaged")
        if not all(isinstance(tool.get("inputSchema"), dict) for tool in content["tools"]):
            raise ValueError("one of its tools has no inputSchema")
        return cls(content)

    @cached_property
    def text(self) -> str:
        """In ASCII, so that no invisible character gets past whoever reviews it."""
        return json.dumps(self.content, indent=2) + "\n"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.content, sort_keys=True).encode()).hexdigest()

    def only(self, keys: tuple[str, ...]) -> "Surface":
        return Surface({key: value for key, value in self.content.items() if key in keys})


@dataclass(frozen=True)
class Standing:
    pinned: Surface | None
    changed: Surface | None = None
    """What the server showed in place of that."""


def diff(old: Surface | None, new: Surface) -> list[str]:
    """Each hunk is headed by the tool or prompt that it is in."""
    before, after = _entries(old), _entries(new)
    lines: list[str] = []
    for name in dict.fromkeys([*before, *after]):
        hunks = list(difflib.unified_diff(before.get(name, []), after.get(name, []), lineterm=""))[2:]
        lines += [f"@@ {name}" if line.startswith("@@") else line for line in hunks]
    return lines


def _entries(surface: Surface | None) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for key, value in surface.content.items() if surface else ():
        for item in value if key in _LISTS else [value]:
            name = f"{key} {json.dumps(item['name'])}" if key in _LISTS else key
            entries.setdefault(name, []).extend(json.dumps(item, indent=2, sort_keys=True).splitlines())
    return entries


def read_lock(path: Path) -> Surface | None:
    """None if there is no such file. Raises OperatorError if it is damaged."""
    try:
        status = path.stat()
        return _read_lock(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OperatorError(f"{path} can't be read ({cause}); write it again with `sluicegate pins lock`") from None


@lru_cache(maxsize=256)
def _read_lock(path: Path, version: object) -> Surface:
    return Surface.parse(path.read_bytes())


def mcp_of(policy: Policy, server: str) -> Mcp | None:
    rules = policy.rules.servers.get(server)
    return rules.mcp if rules else None


def shown_keys(policy: Policy, server: str) -> tuple[str, ...]:
    """What agents are shown. A change to anything else harms nobody."""
    mcp, observed = mcp_of(policy, server), policy.observes(server)
    prompts = observed or bool(mcp and mcp.prompts)
    resources = observed or bool(mcp and mcp.resources)
    return ("instructions", "tools", *["prompts"] * prompts, *["resourceTemplates"] * resources)


class Pins:
    """It keeps in memory only what never changes, so replicas may share its store."""

    def __init__(self, store: Store, journal: Journal, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._store = store
        self._journal = journal
        self._surfaces: dict[str, Surface] = {}
        self._shown: dict[str, Surface] = {}

    async def standing(self, policy: Policy, server: str) -> Standing:
        """Raises OperatorError for a damaged lock file."""
        mcp = mcp_of(policy, server)
        pinned = read_lock(mcp.lock) if mcp and mcp.lock else await self._named("pin", server)
        change = await self._store.document("pin change", server)
        if change is None or change["against"] != (pinned and pinned.digest):
            return Standing(pinned)
        return Standing(pinned, await self._surface(change["seen"]))

    async def require(self, policy: Policy, server: str) -> Surface | None:
        """The pin, if there is one yet. Raises Refused if the server is halted."""
        standing = await self.readable(policy, server)
        if standing.changed is None or policy.observes(server):
            return standing.pinned or standing.changed
        cause = "have changed since they were pinned" if standing.pinned else "have no lock file yet"
        raise _halted(policy, server, f"The server's tools or instructions {cause}, so it is halted.")

    async def require_listed(self, policy: Policy, server: str, call: Call) -> None:
        """A pattern labels only the tools that are pinned, and not one that the server hides or has added since."""
        mcp = mcp_of(policy, server)
        if call.kind != "tool" or mcp is None or policy.observes(server):
            return
        if not any("*" in key for key in narrowest(call.name, mcp.tools)):
            return
        pinned = await self.require(policy, server)
        if pinned is None or all(tool["name"] != call.name for tool in pinned.content["tools"]):
            message = "The rules list this tool only by a pattern, and it isn't among the server's pinned tools."
            fix = f"Check its name. If it is new, ask the operator to look at `sluicegate pins show {server}`."
            raise Refused(Reason.TOOL_NOT_ALLOWED, message, fix, mcp.origin)

    async def see(self, policy: Policy, server: str, seen: Surface) -> Surface:
        """Takes note of what a server shows, and then answers as `require` does."""
        mcp, keys = mcp_of(policy, server), shown_keys(policy, server)
        seen = Surface(masked(self._scrubber, seen.content))
        if await self._store.document("last seen", server) != seen.digest:
            await self._store.put_document("last seen", server, await self._keep(seen))
        standing = await self.readable(policy, server)
        if standing.pinned is None and not (mcp and mcp.lock):
            if await self._store.add_document("pin", server, seen.digest):
                await self._journal.note(f"schemas pinned on first sight as {seen.digest[:12]}", server=server)
            standing = await self.readable(policy, server)
        pinned = standing.pinned
        differs = pinned is None or pinned.only(keys).digest != seen.only(keys).digest
        if differs and standing.changed != seen:
            change = {"against": pinned and pinned.digest, "seen": seen.digest}
            await self._store.put_document("pin change", server, change)
            await self._journal.note(f"schemas changed to {seen.digest[:12]}", server=server)
        elif not differs and standing.changed is None:
            await self._forget_outdated_change(server, standing)
        return await self.require(policy, server) or seen

    async def last_seen(self, server: str) -> Surface | None:
        return await self._named("last seen", server)

    async def accept(self, policy: Policy, server: str, digest: str) -> None:
        """`digest` is that of the change which the operator was shown."""
        changed = await self._change(policy, server)
        if (mcp := mcp_of(policy, server)) and mcp.lock:
            fix = f"review and commit the output of `sluicegate pins export {server}` as that file"
            raise OperatorError(f"{server} is pinned by {mcp.lock}; {fix}")
        if digest != changed.digest:
            raise OperatorError(f"{server} now shows something else; look again with `sluicegate pins show {server}`")
        await self._journal.note(f"schema change {digest[:12]} accepted", server=server)
        await self._store.put_document("pin", server, digest)
        await self._store.remove_document("pin change", server)

    async def reject(self, policy: Policy, server: str) -> None:
        """Keeps the pin, and has the server looked at afresh: it is halted again unless it has been put back."""
        changed = await self._change(policy, server)
        await self._journal.note(f"schema change {changed.digest[:12]} rejected", server=server)
        await self._store.remove_document("pin change", server)

    async def shown_to(self, session: str, server: str) -> Surface | None:
        """What the session was first shown of the server, and will be for its whole life."""
        key = f"{session}/{server}"
        if key not in self._shown and (surface := await self._named("shown", key)):
            _remember(self._shown, key, surface)
        return self._shown.get(key)

    def remembered(self, session: str, server: str) -> Surface | None:
        """As `shown_to`, as far as this process knows without asking the store."""
        return self._shown.get(f"{session}/{server}")

    async def show(self, session: str, server: str, surface: Surface) -> Surface:
        """Fixes what the session is shown, unless another request has just done so."""
        await self._store.add_document("shown", f"{session}/{server}", await self._keep(surface))
        return await self.shown_to(session, server) or surface

    async def readable(self, policy: Policy, server: str) -> Standing:
        try:
            return await self.standing(policy, server)
        except OperatorError as error:
            raise _halted(policy, server, "The server's lock file is damaged.", str(error)) from None

    async def _change(self, policy: Policy, server: str) -> Surface:
        changed = (await self.standing(policy, server)).changed
        if changed is None:
            raise OperatorError(f"{server} has no change waiting; `sluicegate pins list` shows those that do")
        return changed

    async def _forget_outdated_change(self, server: str, standing: Standing) -> None:
        """A new lock file settled it. If it were kept, going back to the old file would halt the server again."""
        change = await self._store.document("pin change", server)
        if change and standing.pinned and change["against"] != standing.pinned.digest:
            await self._store.remove_document("pin change", server)

    async def _keep(self, surface: Surface) -> str:
        # As text, because the order of its keys has to survive too.
        await self._store.add_document("surface", surface.digest, surface.text)
        return surface.digest

    async def _named(self, kind: str, key: str) -> Surface | None:
        digest = await self._store.document(kind, key)
        return None if digest is None else await self._surface(digest)

    async def _surface(self, digest: str) -> Surface:
        if digest not in self._surfaces:
            text = await self._store.document("surface", digest)
            if text is None:
                raise StoreError(f"the pinned schemas {digest[:12]} are missing from the store")
            _remember(self._surfaces, digest, Surface.parse(text))
        return self._surfaces[digest]


def _remember(kept: dict[str, Surface], key: str, surface: Surface) -> None:
    if len(kept) >= _MAX_KEPT:
        del kept[next(iter(kept))]
    kept[key] = surface


def _halted(policy: Policy, server: str, message: str, detail: str | None = None) -> Refused:
    mcp = mcp_of(policy, server)
    fix = f"Don't retry. Ask the operator to look at `sluicegate pins show {server}`."
    return Refused(Reason.SCHEMA_CHANGED, message, fix, mcp.origin if mcp else None, detail)
