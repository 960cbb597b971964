"""Prometheus metrics. A label's value is a keyword or a name from the rules, so traffic can't add series at will."""

import time
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from sluicegate.access.failures import Failures
from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer
from sluicegate.store import StoreError
from sluicegate.store.records import Entry, Verdict

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_DECISION_LABELS = ("kind", "verdict", "reason", "server", "destination", "observed", "outcome")


class Metrics:
    def __init__(self, enforcer: Enforcer, authority: Authority, failures: Failures) -> None:
        self._enforcer = enforcer
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        decisions = Counter("sluicegate_decisions", "Decisions taken.", _DECISION_LABELS, registry=registry)
        self._decisions = cache(decisions.labels)
        self.webhook_failures = Counter(
            "sluicegate_webhook_failures", "Approvals that couldn't be announced.", registry=registry
        )
        failed = Counter("sluicegate_failed_sign_ins", "Bad tokens, links and sign-ins.", registry=registry)
        failures.watchers.append(failed.inc)
        self._pending = self._gauge("approvals_pending", "Actions that wait for a person.")
        self._store_up = self._gauge("store_up", "1 if the store answers.")
        refused = self._gauge("rules_refused", "1 while the rule files as they are now are refused.")
        refused.set_function(lambda: enforcer.rules.error is not None)
        loaded = self._gauge("rules_loaded_timestamp_seconds", "When the rules in force were loaded.")
        loaded.set_function(lambda: enforcer.rules.loaded)
        expiry = self._gauge("ca_expiry_timestamp_seconds", "When the CA that signs expires.")
        expiry.set_function(lambda: authority.expires)
        enforcer.journal.watchers.append(self._count)

    async def text(self) -> bytes:
        try:
            await self._enforcer.store.ping()
            self._pending.set(len(await self._enforcer.store.pending_approvals(time.time())))
            self._store_up.set(1)
        except StoreError:
            self._pending.set(float("nan"))
            self._store_up.set(0)
        return generate_latest(self._registry)

    def _gauge(self, name: str, text: str) -> Gauge:
        return Gauge(f"sluicegate_{name}", text, registry=self._registry)

    def _count(self, entry: Entry) -> None:
        if entry.verdict is not Verdict.NOTE:
            server = entry.server if entry.server in self._enforcer.policy.rules.servers else ""
            observed = "true" if entry.observed else "false"
            labels = (entry.kind, entry.verdict, entry.reason or "", server, entry.destination or "", observed)
            self._decisions(*labels, entry.outcome).inc()
