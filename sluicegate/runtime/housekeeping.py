"""What an instance does by itself while it runs."""

import asyncio
import logging
import time
from contextlib import suppress

from sluicegate.certificates import DAY, Authority
from sluicegate.enforcer import Enforcer
from sluicegate.errors import OperatorError
from sluicegate.instance import Instance
from sluicegate.policy.load.observing import broken_by_observing
from sluicegate.runtime.rule_events import RuleEvents
from sluicegate.store import Documents, Store, StoreError

_WATCH_SECONDS = 0.5
_AUTHORITY_SECONDS = 2
_EXPIRY_SECONDS = 1
_PRUNE_SECONDS = 3600

logger = logging.getLogger(__name__)


async def watch_rules(instance: Instance, documents: Documents) -> None:
    """Compares the files' bytes, since file events miss a swapped ConfigMap link and many mounted folders."""
    enforcer, rules = instance.enforcer, instance.enforcer.rules
    events = RuleEvents(enforcer, documents)
    _warn_of_observing(enforcer)
    while True:
        started, policy, error = time.monotonic(), rules.policy, rules.error
        try:
            if await enforcer.reload():
                instance.hooks.publish()
                _report(enforcer)
        except Exception:
            rules.error = "The rules couldn't be read, because of a fault in Sluicegate. Its output has the cause."
            logger.exception("A reload failed, and the last good rules stay in force")
        # Bad rules are tried again, as a missing secret may turn up. Large ones mustn't keep a core busy with that.
        pause = _WATCH_SECONDS + (min(30, 3 * (time.monotonic() - started)) if rules.error else 0)
        if rules.policy is not policy or (error and not rules.error):
            await events.reloaded(policy)
        if rules.error and rules.error != error:
            events.rejected(rules.error)
        await events.write()
        await asyncio.sleep(pause)


def _report(enforcer: Enforcer) -> None:
    rules = enforcer.rules
    if rules.error:
        logger.error("The edited rules were refused, and %s stay in force: %s", rules.policy.digest, rules.error)
    else:
        logger.info("The rules %s are in force", rules.policy.digest)
        _warn_of_observing(enforcer)


def _warn_of_observing(enforcer: Enforcer) -> None:
    for problem in broken_by_observing(enforcer.policy.rules):
        logger.warning("%s: warning: %s", problem.where, problem.text)


async def watch_authority(authority: Authority) -> None:
    """Follows a rotation, and says once a day if the CA needs one."""
    said: tuple[str | None, float] | None = None
    while True:
        try:
            authority.refresh()
            problem = authority.warning
        except (OperatorError, OSError) as error:
            problem = f"The CA's files can't be used, so the last good CA still signs: {error}"
        if problem and said != (problem, time.time() // DAY):
            logger.log(logging.ERROR if authority.expired else logging.WARNING, "%s", problem)
        said = (problem, time.time() // DAY)
        await asyncio.sleep(_AUTHORITY_SECONDS)


async def watch_sessions(enforcer: Enforcer) -> None:
    while True:
        with suppress(StoreError):
            await enforcer.sessions.note_expired()
        await asyncio.sleep(_EXPIRY_SECONDS)


async def keep_log_pruned(enforcer: Enforcer, store: Store) -> None:
    policy, due = None, 0.0
    while True:
        if policy is not enforcer.policy or time.monotonic() >= due:
            policy, due = enforcer.policy, time.monotonic() + _PRUNE_SECONDS
            try:
                if retention := policy.rules.log.retention:
                    await store.prune(time.time() - retention)
            except StoreError as error:
                logger.error("The log couldn't be pruned: %s", error)
        with suppress(StoreError):
            await enforcer.forget_hidden_text()
        await asyncio.sleep(5)
