"""What the adapters call. They translate; whether anything may go is settled behind these methods."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from secrets_broker.http import Request, Response, values_of, without
from session_tagging import SESSION_HEADER, new_id, proxy_token
from session_tagging.labels import Labels
from sluicegate.enforcer.approvals import Approvals
from sluicegate.enforcer.callers import Agent, Caller, Callers
from sluicegate.enforcer.calls import Calls, Lane, lane_of
from sluicegate.enforcer.dialing import Dialer
from sluicegate.enforcer.exposure import fit_for_log
from sluicegate.enforcer.grants import Grants
from sluicegate.enforcer.journal import MAX_TEXT, Journal, summary
from sluicegate.enforcer.judged import Judged
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.enforcer.logins import Logins
from sluicegate.enforcer.memories import HiddenText, Remembered
from sluicegate.enforcer.open_streams import OpenStream
from sluicegate.enforcer.own_traffic import OwnTraffic
from sluicegate.enforcer.permits import Permit
from sluicegate.enforcer.pins import Pins, mcp_of
from sluicegate.enforcer.questions import Prompt, Questions
from sluicegate.enforcer.rate_limits import RateLimits
from sluicegate.enforcer.refusals import Refusal, finding_for, refuse_after
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.enforcer.services import Services
from sluicegate.enforcer.sessions import Sessions
from sluicegate.enforcer.steps import Steps
from sluicegate.enforcer.time_limit import within
from sluicegate.enforcer.workloads import Workloads
from sluicegate.policy.actions import Action, Call, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import BodyNeeded
from sluicegate.policy.decide import decide
from sluicegate.policy.policy import Place, Policy
from sluicegate.quotas import Decoding
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address, Settings
from sluicegate.store import Store, StoreError, StoreReader
from sluicegate.store.records import Entry, Verdict

TOKEN_HEADERS = (SESSION_HEADER.lower(), "proxy-authorization")
_TLS_PORT = 443


class Enforcer:
    def __init__(self, settings: Settings, rules: LiveRules, store: Store) -> None:
        journal, labels, dialer = Journal(store), Labels(store), Dialer(settings.connect_to)
        credentials = Credentials(settings.upstream_ca, self._dial_for_secret, store)
        self.settings = settings
        self.rules = rules
        self.store: StoreReader = store
        self.journal = journal
        self.sessions = Sessions(store, rules, journal, labels)
        self.approvals = Approvals(store, journal, credentials.scrubber)
        self.grants = Grants(store, journal, self.approvals)
        self.questions = Questions(store, rules, journal, self.approvals, self.grants)
        self.decoding = Decoding()
        self.pins = Pins(store, journal, credentials.scrubber, self.decoding)
        self.workloads = Workloads()
        self.own_traffic = OwnTraffic(credentials, dialer, lambda: rules.policy)
        self.logins = Logins(settings.state, lambda: rules.policy, credentials, self.own_traffic, journal)
        self.masked = self.own_traffic.masked
        """For what the operator is shown. What goes to a server or an agent is released through its permit."""
        self.credentials = SimpleNamespace(scrubber=self.masked)
        """The name under which saved copies of an earlier addons/enforcer.py ask for `masked`."""
        self.listeners: dict[str, Address] = {}
        """Where each listener is bound, by its flag's name."""
        self.ready = False
        """Every listener is up, and the instance hasn't been told to stop."""
        self._calls = Calls()
        self._call_opened = asyncio.Event()
        callers = Callers(store, self._calls, self.workloads, gateway=settings.mcp is not None)
        self._services = Services(
            rules,
            callers,
            RateLimits(),
            self.decoding,
            self.approvals,
            self.grants,
            dialer,
            store,
            journal,
            credentials,
            labels,
            Remembered(store),
            HiddenText(store),
        )

    @property
    def policy(self) -> Policy:
        return self.rules.policy

    async def start(self) -> None:
        """Raises OperatorError if a secret can't be read."""
        await self.rules.load_secrets(self._services.credentials, self.policy)

    async def reload(self, *, settle: float = 0.2) -> bool:
        """Takes up the rule files and their secrets if they have changed. True if that changed `rules`."""
        return await self.rules.reload(self._services.credentials, settle)

    async def close(self) -> None:
        await self._services.credentials.close()

    def server_of(self, caller: Caller) -> str | None:
        return self._services.callers.server_of(self.policy, caller)

    async def http(self, caller: Caller, request: Request) -> Permit | Refusal | Response | None:
        """A Response is Sluicegate's own answer. None means that the body has to be read: ask again with it.

        A request whose body streams needs `Permit.recheck` before each piece of it leaves.
        """
        if tokens := tokens_in(request):
            caller = caller.showing(tokens)
            request = request.with_headers(without(request.headers, TOKEN_HEADERS))
        try:
            outcome = await Steps(self._services, caller, request).run()
            return await Steps(self._services, caller, request).run() if await self._held(outcome) else outcome
        except BodyNeeded:
            return None

    async def admit(self, caller: Caller, action: Mail | Lookup) -> Permit | Refusal:
        return await self._admit(caller, action)

    async def tunnel(self, caller: Caller, tunnel: Tunnel) -> Permit | Refusal | None:
        """A permit is for a tcp destination. None means that HTTP may follow, and each request is judged."""
        outcome = await self._admit(caller, tunnel)
        if isinstance(outcome, Refusal):
            return outcome
        place = self.policy.place(self.server_of(caller), tunnel.host, tunnel.port)
        return await self._admit(caller, Stream(tunnel.host, tunnel.port)) if place and place.destination.tcp else None

    async def redirected(
        self, caller: Caller, port: int, tls_name: Callable[[], Awaitable[str | None]]
    ) -> Permit | Refusal | None:
        """As `tunnel`, for a connection that names no host. `tls_name` waits for the name in the client's hello."""
        places = self.policy.tcp_places(self.server_of(caller), port)
        # A tcp destination may share this port with every https one, and only the name tells them apart.
        host = await tls_name() if places and port == _TLS_PORT else None
        if any(host in (None, place.destination.endpoints[0][0]) for place in places):
            return await self._admit(caller, Stream(host, port))
        return None

    def open_stream(self, permit: Permit) -> OpenStream:
        """For the permit of a tcp destination, once its connection is made."""
        return OpenStream(self._services, permit, self._admit, self._call_opened)

    async def host_tool(self, session: str, call: Call) -> Refusal | None:
        """The session is labelled at once. The host doesn't hold the result back, and may never report it."""
        outcome = await self._admit(Agent(session, None), call)
        if isinstance(outcome, Refusal):
            return outcome
        await outcome.release_text(b"")
        return None

    async def host_tool_prompted(self, session: str, call: Call) -> Refusal | Prompt | None:
        """As `host_tool`, in a host that can ask its user. A call that is left to them counts as one that has run."""
        agent = Agent(session, None)
        outcome, prompt = await Steps(self._services, agent, call).run(), None
        if isinstance(outcome, Refusal) and (prompt := await self.questions.prompt(outcome)):
            outcome = await Steps(self._services, agent, call, prompted=True).run()
        if isinstance(outcome, Refusal):
            return outcome
        assert isinstance(outcome, Permit)
        await outcome.release_text(b"")
        return prompt if outcome.entry.gate == "prompted" else None

    async def host_tool_ran(self, session: str, call: Call, output: bytes) -> None:
        """It has run, whether or not it was allowed, and perhaps with arguments that another hook changed."""
        policy, agent = self.policy, Agent(session, None)
        decision = decide(policy, (await self._services.callers.attribute(policy, agent)).context, call)
        entry = Entry(new_id("d"), time.time(), "host_tool", Verdict.ALLOW, call.name, sessions=(session,))
        await Permit(self._services, Judged(policy, agent, call, decision), entry, logged=False).release_text(output)

    async def open_hidden(self, session: str, server: str, call: Call) -> dict[str, Any] | Refusal:
        """Carries out a call of sluicegate_open. Like any untrusted result, the text comes after the label."""
        agent = Agent(session, server)
        try:
            text = await self._services.hidden.text(session, call.arguments.get("handle"))
        except Exception as error:
            return await self.refuse(agent, *summary(call), error)
        if isinstance(outcome := await self._admit(agent, call), Refusal):
            return outcome
        try:
            result = await outcome.release_json({"content": [{"type": "text", "text": text}], "resultType": "complete"})
        except Exception as error:
            return await outcome.fail(error)
        self.journal.ended(outcome.entry, result)
        return result

    async def forget_hidden_text(self) -> None:
        """That which has expired."""
        await self._services.hidden.forget_expired()

    @asynccontextmanager
    async def call(
        self, session: str, server: str, call: Call, *, hold: bool = True
    ) -> AsyncIterator[Permit | Refusal]:
        """Waits for its turn, and judges the call. Until the block ends, the server's traffic is this call's."""
        agent, lane = Agent(session, server), lane_of(self.policy, server, session)
        async with AsyncExitStack() as stack:
            outcome = await self._open(stack, agent, lane, call)
            if isinstance(outcome, Refusal):
                await stack.aclose()  # Other sessions needn't wait while a person thinks.
                if hold and await self._held(outcome):
                    outcome = await self._open(stack, agent, lane, call)
            yield outcome

    async def refuse(
        self, who: Caller | Agent, kind: str, action: str, error: Exception, place: Place | None = None
    ) -> Refusal:
        """Records what an adapter couldn't translate into an action, such as a request that names two hosts."""
        policy = self.policy
        entry = Entry(
            new_id("d"),
            time.time(),
            kind,
            Verdict.DENY,
            action[:MAX_TEXT],
            self._services.callers.server_of(policy, who),
            who.address if isinstance(who, Caller) else None,
            (who.session,) if isinstance(who, Agent) else (),
            place.name if place else None,
            policy=policy.digest,
        )
        entry = fit_for_log(self._services.credentials.scrubber, replace(entry, findings=(finding_for(error),)))
        return await refuse_after(self.journal, entry, entry.findings, place)

    async def _admit(self, who: Caller | Agent, action: Action) -> Permit | Refusal:
        outcome = await Steps(self._services, who, action).run()
        if await self._held(outcome):
            outcome = await Steps(self._services, who, action).run()
        assert not isinstance(outcome, Response)
        return outcome

    async def _open(self, stack: AsyncExitStack, agent: Agent, lane: Lane, call: Call) -> Permit | Refusal:
        try:
            await self._take_turn(stack, lane)
            # Promise 6. It comes after the wait, during which the server may have been halted.
            pinned = await self.pins.require(self.policy, lane[0])
        except Exception as error:
            return await self.refuse(agent, *summary(call), error)
        steps = Steps(self._services, agent, call)
        outcome = await steps.run()
        assert not isinstance(outcome, Response)
        if isinstance(outcome, Permit) and steps.call:
            outcome.pin = pinned.digest if pinned else None
            tools = pinned.content["tools"] if pinned else ()
            outcome.output_schema = next(
                (each.get("outputSchema") for each in tools if each["name"] == call.name), None
            )
            self._calls.open(lane, steps.call)
            self._call_opened.set()
            self._call_opened.clear()
            stack.callback(self._calls.close, lane, steps.call)
        return outcome

    async def _take_turn(self, stack: AsyncExitStack, lane: Lane) -> None:
        if (turn := self._calls.turn(self.policy, lane)) and (mcp := mcp_of(self.policy, lane[0])):
            try:
                await within(mcp.deadline, stack.enter_async_context(turn))
            except TimeoutError:
                message = "The server was busy with other calls until the deadline."
                fix = "Try again, or ask the operator to raise the server's mcp.deadline."
                raise Refused(Reason.TOO_SLOW, message, fix) from None

    async def _held(self, outcome: object) -> bool:
        """Whether a person decided while the action was held for them."""
        if not isinstance(outcome, Refusal) or outcome.entry.verdict is not Verdict.ASK or not outcome.entry.approval:
            return False
        try:
            return await self.approvals.wait(outcome.entry.approval, self.policy.rules.approvals.hold)
        except StoreError:
            return False

    async def _dial_for_secret(self, host: str, port: int) -> tuple[str, int] | str:
        try:
            return await self.own_traffic.route(host, port)
        except Refused as refused:
            raise OSError(refused.finding.message) from None


def tokens_in(request: Request) -> tuple[str, ...]:
    """Clients join repeated headers with commas."""
    named = [token.strip() for value in values_of(request.headers, TOKEN_HEADERS[0]) for token in value.split(",")]
    return (*named, *map(proxy_token, values_of(request.headers, TOKEN_HEADERS[1])))
