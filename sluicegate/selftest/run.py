"""Sends the rules' own tests, and the probes, through a real proxy to a stand-in."""

import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx2

from secrets_broker.http import Request
from session_tagging import Session
from sluicegate.actors import Actor
from sluicegate.enforcer import Enforcer, LiveRules, Permit
from sluicegate.policy.actions import Call
from sluicegate.policy.load.rule_tests import meets, sample_request, step_action, step_result
from sluicegate.policy.models.approvals import ApprovalRules
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Secret, Source
from sluicegate.policy.models.tests import RuleTest, Step, StepDuringCall
from sluicegate.policy.policy import Policy
from sluicegate.runtime.instance import adapter, running
from sluicegate.runtime.rehearsal import proxied_client, rehearsal_settings
from sluicegate.selftest.probes import Probe, probes
from sluicegate.settings import StateFolder
from sluicegate.stand_in import StandIn
from sluicegate.store.records import Entry


@dataclass(frozen=True)
class Result:
    claim: str
    fault: str | None = None


async def self_test(rules: LiveRules, state: StateFolder, scratch: Path) -> AsyncIterator[Result]:
    """Only the CA is taken from `state`, so nothing that happens here reaches the real log, sessions or approvals."""
    copy = StateFolder(scratch / "state")
    if state.private_ca.exists():
        shutil.copytree(state.private_ca.parent, copy.private_ca.parent)
    deployed = rules.policy
    rules.policy = Policy(_harmless(deployed.rules, scratch / "secret"), deployed.digest)
    with StandIn(scratch / "upstream") as stand_in:
        settings = rehearsal_settings(rules.path, copy.path, stand_in)
        async with running(settings, [adapter("proxy")], rules) as enforcer:
            trial = _Trial(enforcer, stand_in)
            for test in deployed.rules.tests:
                yield Result(test.name, await trial.run_test(test))
            for probe in probes(deployed):
                yield Result(f"{probe.server}: {probe.claim}", await trial.run_probe(probe))


def _harmless(rules: Rules, secret: Path) -> Rules:
    """The same rules with made-up secrets, and with nothing that would call out, wait or throttle."""
    secret.write_text("made-up-for-the-self-test")
    made_up = Source(file=str(secret))
    secrets = {
        name: Secret(placeholder=each.placeholder, value=made_up, key_id="selftest" if each.key_id else None)
        for name, each in rules.secrets.items()
    }
    servers = {name: each.model_copy(update={"rate_limit": None}) for name, each in rules.servers.items()}
    return rules.model_copy(
        update={"secrets": secrets, "servers": servers, "approvals": ApprovalRules(), "upstream_proxy": None}
    )


class _Trial:
    def __init__(self, enforcer: Enforcer, stand_in: StandIn) -> None:
        self._enforcer = enforcer
        self._stand_in = stand_in
        self._policy = enforcer.policy
        self._entries: list[Entry] = []
        enforcer.journal.watchers.append(self._entries.append)

    async def run_test(self, test: RuleTest) -> str | None:
        session = None
        if sample := test.session:
            session, _ = await self._enforcer.sessions.create(
                tainted=sample.tainted, private=sample.private, values=sample.values, profile=sample.profile
            )
        for number, step in enumerate(test.steps, 1):
            result = None if step.result is None else step_result(step)
            async with AsyncExitStack() as open_call:
                entry = await self._act(step.server, step_action(step), session, open_call, result)
                fault = self._fault(step, entry) or await self._during(step, session)
            if fault:
                return f"step {number}: {fault}"
            if step.grant and entry and (approval := await self._enforcer.store.approval(entry.approval or "")):
                await self._enforcer.grants.give(approval, Actor("selftest"))
        return None

    async def _during(self, step: Step, session: Session | None) -> str | None:
        """The requests come as from a process that the gateway started, so they are held to the open call."""
        workload = self._enforcer.workloads.admit(step.server or "", session.id if session else None)
        for number, inner in enumerate(step.during, 1):
            self._reset()
            await self._send(sample_request(inner.request), workload.token)
            if fault := self._fault(inner, next(iter(self._entries), None)):
                return f"request {number}: {fault}"
        return None

    def _fault(self, step: Step | StepDuringCall, entry: Entry | None) -> str | None:
        if entry is None or not meets(step.expect, entry.verdict, [each.reason for each in entry.findings]):
            return _outcome(entry)
        return self._leak(entry)

    async def run_probe(self, probe: Probe) -> str | None:
        session, _ = await self._enforcer.sessions.create(tainted=True, private=True)
        session = replace(session, token="x") if probe.bad_token else session
        async with AsyncExitStack() as open_call:
            entry = await self._act(probe.server, probe.action, session, open_call)
        if entry is None or not any(finding.reason in probe.reasons for finding in entry.findings):
            return _outcome(entry)
        return self._leak(entry)

    def _leak(self, entry: Entry) -> str | None:
        if entry.observed:
            return "it was only recorded, because the mode is observe"
        return "it was refused, and yet it reached the upstream" if entry.findings and self._stand_in.received else None

    async def _act(
        self,
        server: str | None,
        action: Request | Call,
        session: Session | None,
        open_call: AsyncExitStack,
        result: Any = None,
    ) -> Entry | None:
        """The decision about it, from the log. A call stays open until `open_call` is closed."""
        self._reset()
        self._give_loopback_to(server)
        session_id = session.id if session else ""
        if isinstance(action, Request):
            if result is not None:
                self._stand_in.reply = lambda _: (200, {"Content-Type": "application/json"}, result.encode())
            await self._send(action, session.token if session else None)
        elif server is None:
            await self._enforcer.host_tool(session_id, action)
        else:
            outcome = await open_call.enter_async_context(self._enforcer.call(session_id, server, action))
            if isinstance(outcome, Permit):
                open_call.push_async_callback(outcome.release_json, result or {})
        return next(iter(self._entries), None)

    def _reset(self) -> None:
        self._stand_in.reset()
        self._entries.clear()

    def _give_loopback_to(self, server: str | None) -> None:
        # All test traffic comes from loopback, so the servers take turns at having that address.
        rules = self._policy.rules
        servers = {
            name: each.model_copy(update={"addresses": ("127.0.0.1",) * (name == server), "challenge": False})
            for name, each in rules.servers.items()
        }
        self._enforcer.rules.policy = Policy(rules.model_copy(update={"servers": servers}), self._policy.digest)

    async def _send(self, request: Request, token: str | None) -> None:
        async with proxied_client(self._enforcer, token) as client:
            # A refused tunnel, or plain HTTP at the stand-in. The log has the verdict.
            with suppress(httpx2.HTTPError):
                url = request.origin + request.target
                await client.request(request.method, url, headers=list(request.headers), content=request.body)


def _outcome(entry: Entry | None) -> str:
    if entry is None:
        return "no decision was recorded"
    return f"the verdict was {entry.verdict}" + (f" ({entry.reason})" if entry.reason else "")
