"""Schema pins: all that a server tells the model about itself, held to what was first seen or reviewed.

Agents are only ever shown a pinned copy. A pin holds each state that was accepted. A server in any other is halted for
every session, and stays so until an operator accepts or rejects the change, or its lock file is replaced.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from secrets_broker.scrubbing import Scrubber
from sluicegate.actors import INSTANCE, Actor
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.release import masked
from sluicegate.enforcer.surfaces import Surface, diff, locked_image, read_lock
from sluicegate.errors import OperatorError
from sluicegate.payloads.large_json import is_small
from sluicegate.payloads.limits import LARGE
from sluicegate.policy.actions import Call
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.patterns.names import narrowest
from sluicegate.policy.policy import Policy
from sluicegate.quotas import Decoding
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Store, StoreError

__all__ = ["Pins", "Standing", "Surface", "diff", "locked_image", "mcp_of", "read_lock", "shown_keys"]

_MAX_KEPT = 4096


@dataclass(frozen=True)
class Standing:
    pinned: Surface | None
    changed: Surface | None = None
    """What the server showed in place of that."""
    grew: bool = False
    """It added to its lists while it ran."""

    def once_accepted(self) -> Surface | None:
        if self.pinned and self.changed:
            return self.pinned.with_state(self.changed, grew=self.grew)
        return self.changed or self.pinned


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

    def __init__(self, store: Store, journal: Journal, scrubber: Scrubber, decoding: Decoding) -> None:
        self._decoding = decoding
        self._scrubber = scrubber
        self._store = store
        self._journal = journal
        self._surfaces: dict[str, Surface] = {}
        self._shown: dict[str, Surface] = {}

    async def standing(self, policy: Policy, server: str) -> Standing:
        """Raises OperatorError for a damaged lock file."""
        mcp = mcp_of(policy, server)
        pinned = read_lock(mcp.lock) if mcp and mcp.lock else await self._stored_pin(server)
        change = await self._store.document("pin change", server)
        if change is None or change["against"] != (pinned and pinned.digest):
            return Standing(pinned)
        changed = await self._surface(change["seen"])
        if pinned and pinned.accepts(changed):
            return Standing(pinned)
        return Standing(pinned, changed, change.get("grew", False))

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
            raise Refused(Reason.SCHEMA_CHANGED, message, fix, mcp.origin)

    async def see(self, policy: Policy, server: str, seen: Surface, before: Surface | None = None) -> Surface:
        """Takes note of what a server shows, and then answers as `require` does.

        `before` is what the same process or connection last showed.
        """
        mcp, keys = mcp_of(policy, server), shown_keys(policy, server)
        seen = await self._worked_on(seen, lambda each: Surface(masked(self._scrubber, each.content)))
        await self._worked_on(seen, _prepared)
        if (last := await self.last_seen(server)) and last.accepts(seen):
            seen = last
        else:
            await self._store.put_document("last seen", server, await self._keep(seen))
        standing = await self.readable(policy, server)
        if standing.pinned is None and not (mcp and mcp.lock):
            if await self._store.add_document("pin", server, seen.digest):
                await self._note(f"schemas pinned on first sight as {seen.digest[:12]}", "pin_made", server, seen)
            standing = await self.readable(policy, server)
        pinned = standing.pinned
        differs = pinned is None or not pinned.accepts(seen, keys)
        if differs and not (standing.changed and standing.changed.accepts(seen)):
            standing = Standing(pinned, seen, bool(before and seen.names - before.names))
            change = {"against": pinned and pinned.digest, "seen": seen.digest, "grew": standing.grew}
            await self._store.put_document("pin change", server, change)
            await self._note(f"schemas changed to {seen.digest[:12]}", "pin_changed", server, seen)
        elif not differs and standing.changed is None:
            await self._forget_outdated_change(server, standing)
        if mcp and mcp.lock:
            await self._keep_for_export(server, standing.once_accepted() or seen)
            if pinned and pinned.image and pinned.image != await self.image_for_export(server):
                await self._store.put_document("locked image", server, pinned.image)
        return await self.require(policy, server) or seen

    async def exported(self, policy: Policy, server: str) -> Surface | None:
        """The lock file that accepts what the server last showed."""
        if (mcp := mcp_of(policy, server)) is None or mcp.lock is None:
            return (await self.standing(policy, server)).once_accepted()
        if digests := await self._store.document("next lock file", server):
            return await self._with_others(await self._surface(digests[0]), digests[1:])
        return await self.last_seen(server)

    async def image_for_export(self, server: str) -> str | None:
        """That of the lock file when the server was last seen."""
        image: str | None = await self._store.document("locked image", server)
        return image

    async def last_seen(self, server: str) -> Surface | None:
        return await self._named("last seen", server)

    async def accept(
        self, policy: Policy, server: str, digest: str, *, only: bool = False, by: Actor | None = None
    ) -> None:
        """`digest` is that of the change which the operator was shown. With `only`, earlier states are dropped."""
        standing, changed = await self._change(policy, server)
        if (mcp := mcp_of(policy, server)) and mcp.lock:
            fix = f"review and commit the output of `sluicegate pins export {server}` as that file"
            raise OperatorError(f"{server} is pinned by {mcp.lock}; {fix}")
        if digest != changed.digest:
            raise OperatorError(f"{server} now shows something else; look again with `sluicegate pins show {server}`")
        await self._note(f"schema change {digest[:12]} accepted", "pin_accepted", server, changed, by)
        pin = changed if only else standing.once_accepted() or changed
        others = [await self._keep(each) for each in pin.others]
        await self._store.put_document("also accepted", f"{server}/{pin.digest}", others)
        await self._store.put_document("pin", server, await self._keep(pin))
        await self._store.remove_document("pin change", server)

    async def reject(self, policy: Policy, server: str, *, by: Actor | None = None) -> None:
        """Keeps the pin, and has the server looked at afresh: it is halted again unless it has been put back."""
        _, changed = await self._change(policy, server)
        await self._note(f"schema change {changed.digest[:12]} rejected", "pin_rejected", server, changed, by)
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
        """Stores the list that the session is shown from now on, unless another request has just stored one."""
        await self._store.add_document("shown", f"{session}/{server}", await self._keep(surface))
        return await self.shown_to(session, server) or surface

    async def readable(self, policy: Policy, server: str) -> Standing:
        try:
            return await self.standing(policy, server)
        except OperatorError as error:
            raise _halted(policy, server, "The server's lock file is damaged.", str(error)) from None

    async def _note(self, text: str, event: str, server: str, surface: Surface, by: Actor | None = None) -> None:
        details = {"digest": surface.digest}
        await self._journal.note(text, server=server, actor=by or INSTANCE, event=event, details=details)

    async def _change(self, policy: Policy, server: str) -> tuple[Standing, Surface]:
        standing = await self.standing(policy, server)
        if standing.changed is None:
            raise OperatorError(f"{server} has no change waiting; `sluicegate pins list` shows those that do")
        return standing, standing.changed

    async def _stored_pin(self, server: str) -> Surface | None:
        if (pinned := await self._named("pin", server)) is None:
            return None
        return await self._with_others(pinned, await self._store.document("also accepted", f"{server}/{pinned.digest}"))

    async def _with_others(self, surface: Surface, digests: list[str] | None) -> Surface:
        return replace(surface, others=tuple([await self._surface(each) for each in digests])) if digests else surface

    async def _keep_for_export(self, server: str, pin: Surface) -> None:
        """In `pins export > FILE`, the shell empties the lock file before the command runs."""
        states = (pin, *pin.others)
        if await self._store.document("next lock file", server) != [each.digest for each in states]:
            await self._store.put_document("next lock file", server, [await self._keep(each) for each in states])

    async def _forget_outdated_change(self, server: str, standing: Standing) -> None:
        """A new lock file settled it. If it were kept, going back to the old file would halt the server again."""
        change = await self._store.document("pin change", server)
        if not (change and (pinned := standing.pinned)):
            return
        if change["against"] != pinned.digest or pinned.accepts(await self._surface(change["seen"])):
            await self._store.remove_document("pin change", server)

    async def _keep(self, surface: Surface) -> str:
        if await self._worked_on(surface, lambda each: each.digest) not in self._surfaces:
            # As text, because the order of its keys has to survive too.
            text = await self._worked_on(Surface(surface.content), lambda each: each.text)
            await self._store.add_document("surface", surface.digest, text)
        return surface.digest

    async def _worked_on[T](self, surface: Surface, work: Callable[[Surface], T]) -> T:
        """Long lists are worked on off the event loop, one at a time."""
        return work(surface) if is_small(surface.content) else await self._decoding.run(None, lambda: work(surface))

    async def _named(self, kind: str, key: str) -> Surface | None:
        digest = await self._store.document(kind, key)
        return None if digest is None else await self._surface(digest)

    async def _surface(self, digest: str) -> Surface:
        if digest not in self._surfaces:
            text = await self._store.document("surface", digest)
            if text is None:
                raise StoreError(f"the pinned schemas {digest[:12]} are missing from the store")
            read = partial(_read, text)
            _remember(self._surfaces, digest, read() if len(text) <= LARGE else await self._decoding.run(None, read))
        return self._surfaces[digest]


def _read(text: str) -> Surface:
    return _prepared(Surface.parse(text))


def _prepared(surface: Surface) -> Surface:
    """With all that it computes once, so that none of that is left for the event loop."""
    _ = surface.comparable, surface.digest
    return surface


def _remember(kept: dict[str, Surface], key: str, surface: Surface) -> None:
    if len(kept) >= _MAX_KEPT:
        del kept[next(iter(kept))]
    kept[key] = surface


def _halted(policy: Policy, server: str, message: str, detail: str | None = None) -> Refused:
    mcp = mcp_of(policy, server)
    fix = f"Don't retry. Ask the operator to look at `sluicegate pins show {server}`."
    return Refused(Reason.SCHEMA_CHANGED, message, fix, mcp.origin if mcp else None, detail)
