"""An agent host's hooks: its built-in tools, and the calls that it is about to send to the gateway."""

import asyncio
import hmac
import json
from collections.abc import Mapping, Sequence
from typing import Any

from sluicegate.endpoints import url_of
from sluicegate.enforcer import Agent, Enforcer, Prompt, Refusal
from sluicegate.files import kept_token, write_whole
from sluicegate.hooks.conversations import Conversations
from sluicegate.hooks.events import BEFORE, START, TOOL_USE_KEY, Event, is_at_gateway
from sluicegate.hooks.folder import HookFolder, Published
from sluicegate.policy.actions import Call
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Documents

_MAX_ANNOUNCED = 10_000
"""A tool that its user declines is never reported as done, so the oldest are forgotten."""
_MISSED = "a tool on another machine, while Sluicegate couldn't answer"


class HookService:
    def __init__(self, enforcer: Enforcer, documents: Documents, tls_name: str | None = None) -> None:
        self._tls_name = tls_name
        self._enforcer = enforcer
        self._folder = HookFolder(enforcer.settings.state.path)
        self._token = kept_token(self._folder.token, "sgh")
        self._conversations = Conversations(enforcer, documents, self._folder)
        self._announced: dict[str, str] = {}
        """The session of each MCP tool use that a hook has announced, until it is done."""
        self._prompted: dict[tuple[str, str], str] = {}
        """The approval of each session's tool use that was left to the host's prompt."""

    def publish(self) -> None:
        """Tells the hook what it has to know without asking. Call it once the listeners are up, and on a reload."""
        enforcer, rules = self._enforcer, self._enforcer.policy.rules
        gateway = enforcer.listeners.get("mcp")
        published = Published(
            rules.hooks.on_error,
            rules.approvals.hold,
            str(enforcer.settings.rules.absolute()),
            url_of(gateway.reachable(), self._tls_name) if gateway else None,
            self.fronted(),
        )
        self._folder.path.mkdir(mode=0o700, exist_ok=True)
        write_whole(self._folder.settings, json.dumps(published._asdict()).encode())

    def accepts(self, bearer: str) -> bool:
        """Whether it is the hook credential, which names no session."""
        return hmac.compare_digest(bearer.encode(errors="replace"), self._token.encode())

    def session_for(self, meta: Mapping[str, Any] | None) -> str:
        """The session of a call that came to the gateway with the hook credential."""
        use = meta.get(TOOL_USE_KEY) if isinstance(meta, Mapping) else None
        if not isinstance(use, str) or use not in self._announced:
            raise Refused(
                Reason.NO_SESSION,
                "No hook announced this call, so its conversation isn't known.",
                "Try again. If that fails too, ask the operator to install what `sluicegate hook settings` prints.",
            )
        return self._announced[use]

    async def handle(
        self, event: Event, owner: str | None = None, marks: Sequence[str] = ()
    ) -> Refusal | Prompt | None:
        """Raises StoreError when labels may not have been stored, so that the hook notes them by itself.

        `marks` are those that a hook on another machine noted so.
        """
        for mark in set(marks):
            await asyncio.to_thread(self._folder.mark, event.conversation, mark, _MISSED)
        session = await self._conversations.session(event.conversation, fresh=event.fresh, owner=owner)
        if event.name == START:
            return None
        call = None if is_at_gateway(event.tool, self.fronted()) else Call(event.tool, event.arguments, "host_tool")
        if event.name == BEFORE:
            return await self._before(session, event, call)
        if self._announced.get(event.use) == session:
            del self._announced[event.use]
        if call:
            await self._enforcer.host_tool_ran(session, call, json.dumps(event.output).encode())
        if approval := self._prompted.pop((session, event.use), None):
            await self._enforcer.questions.ran_after_prompt(approval)
        return None

    def fronted(self) -> list[str]:
        servers = self._enforcer.policy.rules.servers if self._enforcer.settings.mcp else {}
        return [name for name, server in servers.items() if server.mcp]

    async def _before(self, session: str, event: Event, call: Call | None) -> Refusal | Prompt | None:
        enforcer = self._enforcer
        prompts = event.can_prompt and "hook" in enforcer.policy.rules.approvals.ask_user
        judge = enforcer.host_tool_prompted if prompts else enforcer.host_tool
        outcome = await judge(session, call) if call else None
        if isinstance(outcome, Refusal):
            return outcome
        if outcome:
            self._prompted[session, event.use] = outcome.approval
            if len(self._prompted) > _MAX_ANNOUNCED:
                del self._prompted[next(iter(self._prompted))]
        if event.use and event.tool.startswith("mcp__"):
            if self._announced.setdefault(event.use, session) != session:
                taken = Refused(Reason.AMBIGUOUS_REQUEST, "Another conversation's call has this id.", "Try again.")
                return await self._enforcer.refuse(Agent(session, None), "host_tool", event.tool, taken)
            if len(self._announced) > _MAX_ANNOUNCED:
                del self._announced[next(iter(self._announced))]
        return outcome
