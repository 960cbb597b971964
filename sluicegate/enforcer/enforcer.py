"""What the adapters call. They translate; whether anything may go is settled behind these methods."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from urllib.parse import quote

from secrets_broker.http import Request, Response, values_of, without
from session_tagging import SESSION_HEADER, new_id, proxy_token
from sluicegate.enforcer.approvals import Approvals
from sluicegate.enforcer.callers import Agent, Caller, Callers
from sluicegate.enforcer.calls import Calls, Lane, lane_of
from sluicegate.enforcer.dialing import Dialer
from sluicegate.enforcer.journal import MAX_TEXT, Journal, summary
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.enforcer.permits import Permit
from sluicegate.enforcer.rate_limits import Decoding, RateLimits
from sluicegate.enforcer.refusals import Refusal, finding_for
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.enforcer.sessions import Sessions
from sluicegate.enforcer.steps import Steps
from sluicegate.handoff.service import Handoffs
from sluicegate.hooks.service import HookService
from sluicegate.policy.actions import Action, Call, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import BodyNeeded
from sluicegate.policy.models.network import UpstreamProxy
from sluicegate.policy.policy import Place, Policy
from sluicegate.reasons import Finding, Reason, Refused
from sluicegate.settings import Address, Settings
from sluicegate.store import Store, StoreError
from sluicegate.store.records import Entry, Verdict

TOKEN_HEADERS = (SESSION_HEADER.lower(), "proxy-authorization")


class Enforcer:
    def __init__(self, settings: Settings, rules: LiveRules, store: Store) -> None:
        self.settings = settings
        self.rules = rules
        self.store = store
        self.journal = Journal(store)
        self.sessions = Sessions(store, rules, self.journal)
        self.calls = Calls()
        self.callers = Callers(store, self.calls, gateway=settings.mcp is not None)
        self.dialer = Dialer(settings.connect_to)
        self.credentials = Credentials(settings.upstream_ca, self._dial_for_secret)
        self.approvals = Approvals(store, self.journal, self.credentials.scrubber)
        self.rate_limits = RateLimits()
        self.decoding = Decoding()
        self.listeners: dict[str, Address] = {}
        """Where each listener is bound, by its flag's name."""
        self.ready = False
        """Every listener is up, and the instance hasn't been told to stop."""
        self.hosts = HookService(self)
        self.handoffs = Handoffs(self)

    @property
    def policy(self) -> Policy:
        return self.rules.policy

    async def http(self, caller: Caller, request: Request) -> Permit | Refusal | Response | None:
        """A Response is Sluicegate's own answer. None means that the body has to be read: ask again with it.

        A request whose body streams needs `Permit.recheck` before each piece of it leaves.
        """
        if tokens := tokens_in(request):
            caller = replace(caller, tokens=(*caller.tokens, *tokens))
            request = replace(request, headers=without(request.headers, TOKEN_HEADERS))
        try:
            outcome = await Steps(self, caller, request).run()
            return await Steps(self, caller, request).run() if await self._held(outcome) else outcome
        except BodyNeeded:
            return None

    async def admit(self, caller: Caller, action: Mail | Stream | Tunnel | Lookup) -> Permit | Refusal:
        """A Tunnel whose permit's place is a `tcp` destination has to be admitted again, as a Stream."""
        outcome = await self._pass(caller, action)
        return await self._pass(caller, action) if await self._held(outcome) else outcome

    async def host_tool(self, session: str, call: Call) -> Permit | Refusal:
        outcome = await self._pass(Agent(session, None), call)
        return await self._pass(Agent(session, None), call) if await self._held(outcome) else outcome

    @asynccontextmanager
    async def call(self, session: str, server: str, call: Call) -> AsyncIterator[Permit | Refusal]:
        """Waits for its turn, and judges the call. Until the block ends, the server's traffic is this call's."""
        agent, lane = Agent(session, server), lane_of(self.policy, server, session)
        async with AsyncExitStack() as stack:
            outcome = await self._open(stack, agent, lane, call)
            if isinstance(outcome, Refusal):
                await stack.aclose()  # Other sessions needn't wait while a person thinks.
                if await self._held(outcome):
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
            self.callers.server_of(policy, who),
            who.address if isinstance(who, Caller) else None,
            (who.session,) if isinstance(who, Agent) else (),
            place.name if place else None,
            policy=policy.digest,
        )
        return await self.refuse_after(entry, [finding_for(error)], place)

    async def refuse_after(self, earlier: Entry, findings: Sequence[Finding], place: Place | None) -> Refusal:
        """A refusal of its own, about the same action as an earlier entry."""
        entry = replace(
            earlier,
            id=new_id("d"),
            at=time.time(),
            verdict=Verdict.DENY,
            observed=False,
            findings=tuple(findings),
            gate=None,
        )
        await self.journal.record_refusal(entry)
        return Refusal(entry, place.destination.errors if place else None)

    async def _pass(self, who: Caller | Agent, action: Action) -> Permit | Refusal:
        outcome = await Steps(self, who, action).run()
        assert not isinstance(outcome, Response)
        return outcome

    async def _open(self, stack: AsyncExitStack, agent: Agent, lane: Lane, call: Call) -> Permit | Refusal:
        policy = self.policy
        if turn := self.calls.turn(policy, lane):
            mcp = policy.rules.servers[lane[0]].mcp
            try:
                async with asyncio.timeout(mcp.deadline if mcp else 0):
                    await stack.enter_async_context(turn)
            except TimeoutError:
                busy = Refused(
                    Reason.TOO_SLOW, "The server was busy with other calls until the deadline.", "Try again."
                )
                return await self.refuse(agent, *summary(call), busy)
        outcome = await self._pass(agent, call)
        if isinstance(outcome, Permit) and outcome.call:
            self.calls.open(lane, outcome.call)
            stack.callback(self.calls.close, lane, outcome.call)
        return outcome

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
            dial = await self.dialer.trusted(self.policy, host, port)
            return await self.proxy_url(dial.via) if dial.via else dial.addresses[0]
        except Refused as refused:
            raise OSError(refused.finding.message) from None

    async def proxy_url(self, proxy: UpstreamProxy) -> str:
        """The company proxy's URL, with its real login if it has one."""
        if proxy.secret is None:
            return proxy.url
        user, password = await self.credentials.login(proxy.secret)
        return proxy.url.replace("://", f"://{quote(user or '', safe='')}:{quote(password, safe='')}@", 1)


def tokens_in(request: Request) -> tuple[str, ...]:
    """Clients join repeated headers with commas."""
    named = [token.strip() for value in values_of(request.headers, TOKEN_HEADERS[0]) for token in value.split(",")]
    return (*named, *map(proxy_token, values_of(request.headers, TOKEN_HEADERS[1])))
