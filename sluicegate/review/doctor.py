"""Tries each server of the rules, and says why it can't work. It calls no tool, and changes no pin."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Lock

from session_tagging import Candidates
from sluicegate.enforcer import Enforcer, LiveRules, without_instance
from sluicegate.enforcer.pins import Standing, Surface, locked_image, read_lock, shown_keys
from sluicegate.errors import OperatorError
from sluicegate.gateway.containers.engine import local_engine
from sluicegate.gateway.containers.readiness import missing_limits
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.survey import survey
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.patterns.names import fits_any
from sluicegate.policy.placeholders import secrets_of
from sluicegate.policy.start_up import starts_online
from sluicegate.reasons import Reason, Refused
from sluicegate.review.rejudge import CannotJudge, rejudge
from sluicegate.review.server_faults import missing_files, rule_faults, rule_notes, unshared_files
from sluicegate.runtime.listing import survey_online
from sluicegate.settings import Settings
from sluicegate.store import Store
from sluicegate.store.records import Entry, LogFilter

_AT_ONCE = 4
_RECENT_SECONDS = 24 * 3600
_UNLISTED = (Reason.DESTINATION_NOT_ALLOWED, Reason.ROUTE_NOT_ALLOWED)
_STACK_FRAME = re.compile(r"\bat (?:async |new )?(?:[\w.<>$]+ (?:\[as \w+\] )?\([^()]*\)|\S+:\d+:\d+) ?")


@dataclass
class Report:
    server: str
    faults: list[str] = field(default_factory=list)
    """Why it can't work. The first is the one to mend first."""
    notes: list[str] = field(default_factory=list)
    tools: int | None = None
    """How many of those that it listed the rules allow. None if it didn't list them."""


class Doctor:
    def __init__(self, settings: Settings, rules: LiveRules, list_hosted: Callable[[str], Surface]) -> None:
        self._settings = settings
        self._live = rules
        self._policy = rules.policy
        self._list_hosted = list_hosted
        self._pins: dict[str, Standing | str] = {}
        self._refused: dict[str, dict[str, Entry]] = {}
        self._one_instance = Lock()
        self.instance_has_keys = False
        """An instance runs with these very rules, so it has the variables that this shell may lack."""

    async def read(self, store: Store) -> None:
        """Learns of pins, and of the latest day's requests for which the rules had no destination or route."""
        pins = Enforcer(self._settings, self._live, store).pins
        for name in self._policy.rules.servers:
            try:
                self._pins[name] = await pins.standing(self._policy, name)
            except OperatorError as error:
                self._pins[name] = str(error)
        for reason in _UNLISTED:
            async for _, entry in store.walk(LogFilter(reason=reason, since=time.time() - _RECENT_SECONDS)):
                if entry.server and entry.kind != "tool":
                    self._refused.setdefault(entry.server, {})[entry.action] = entry

    def examine(self, names: Sequence[str]) -> Iterator[Report]:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            yield from threads.map(self._examine, names)

    def _examine(self, name: str) -> Report:
        rules = self._policy.rules
        server, report = rules.servers[name], Report(name)
        mcp = server.mcp
        report.faults += missing_files(mcp) if mcp else ()
        can_start = not report.faults
        keys = [
            fault for secret in sorted(secrets_of(rules, server)) if (fault := asyncio.run(self._key_fault(secret)))
        ]
        report.faults += keys
        if mcp is None:
            report.notes.append("it wasn't started, so only its rules and keys were checked")
        elif can_start and not (keys and (mcp.url or starts_online(rules, name))):
            self._start(report, mcp)
        report.faults += rule_faults(rules, name)
        report.notes += rule_notes(rules, name)
        if refused := self._still_refused(name):
            text = f"the rules have no place for {refused[-1]}{f' and {len(refused) - 1} more' * (len(refused) > 1)}"
            # With some destinations, it may be no more than a server's check for updates.
            (report.notes if server.may_reach else report.faults).append(f"{text}; see `sluicegate suggest`")
        return report

    async def _key_fault(self, name: str) -> str | None:
        secret = self._policy.rules.secrets[name]
        if self.instance_has_keys and any(source.env for source in secret.sources()):
            return None
        try:
            async with without_instance({name: secret}, self._settings.upstream_ca) as traffic:
                # A refresh token may be good for one use, which has to be the instance's.
                if secret.oauth is None:
                    await traffic.login(name)
        except OperatorError as error:
            return str(error).removeprefix(f"{secret.origin}: ")
        except Refused as refused:
            return f"the secret {name} can't be had: {refused.finding.detail}; correct secrets.{name}"
        return None

    def _start(self, report: Report, mcp: Mcp) -> None:
        name = report.server
        try:
            surface = self._listed(name, mcp)
        except OperatorError as error:
            cause = _STACK_FRAME.sub("", str(error).removeprefix(f"{name} didn't list its tools: ")).rstrip(". ")
            keys = "args, env and mounts" if mcp.runs_image else "command, env and share"
            fix = "check mcp.url, and that it is running" if mcp.url else f"check its {keys}"
            if starts_online(self._policy.rules, name):
                fix = f"it asks its service at the start, so check its key, and then its {keys}"
            report.faults += unshared_files(mcp)
            names_a_fix = "; " in cause or "`sluicegate" in cause
            report.faults.append(cause if names_a_fix else f"it didn't list its tools ({cause}); {fix}")
            return
        if mcp.runs_image and (unlimited := missing_limits(local_engine())):
            report.notes.append(unlimited)
        listed = [tool["name"] for tool in surface.content["tools"]]
        report.tools = sum(fits_any(tool, mcp.tools) for tool in listed)
        if listed and not report.tools and not self._policy.observes(name):
            report.faults.append(f"the rules allow none of its tools, such as {listed[0][:80]}; list them in mcp.tools")
        report.faults += self._pin_faults(name, mcp, surface)

    def _listed(self, name: str, mcp: Mcp) -> Surface:
        rules, settings = self._policy.rules, self._settings
        off_limits, may_reach = OffLimits.of(rules, settings.rules, settings.state), rules.servers[name].may_reach
        if mcp.speaks_http:
            with self._one_instance:
                return self._list_hosted(name)
        image = locked_image(rules.servers[name]) if mcp.runs_image else None
        if not starts_online(rules, name):
            try:
                return asyncio.run(survey(name, mcp, off_limits, image=image))
            except OperatorError:
                # It may need a harmless route, which is open outside calls.
                if not any(way.harmless for each in may_reach for way in rules.destinations[each].routes):
                    raise
        with self._one_instance:
            return asyncio.run(survey_online(name, replace(settings, store=None), off_limits, lambda _: None, image))

    def _pin_faults(self, name: str, mcp: Mcp, seen: Surface) -> Iterator[str]:
        try:
            standing = self._pins.get(name) or Standing(read_lock(mcp.lock) if mcp.lock else None)
        except OperatorError as error:
            standing = str(error)
        if isinstance(standing, str):
            yield standing
        elif self._policy.observes(name):
            return
        elif standing.changed:
            yield f"it is halted, as its tools have changed; review that with `sluicegate pins show {name}`"
        elif standing.pinned and not standing.pinned.accepts(seen, shown_keys(self._policy, name)):
            review = f"pins lock --check {name}" if mcp.lock else f"pins show {name}` after its next call"
            yield f"its tools differ from its pin, which will halt it; see `sluicegate {review}" + "`" * bool(mcp.lock)

    def _still_refused(self, name: str) -> list[str]:
        found = []
        for action, entry in self._refused.get(name, {}).items():
            try:
                now = rejudge(self._policy, replace(entry, at=time.time()), name, Candidates())
            except CannotJudge:
                continue
            found += [action[:200]] * any(each.reason in _UNLISTED for each in now.findings)
        return found
