"""Announces new approvals. It runs beside the traffic, so a webhook that fails or hangs holds nothing up.

An announcement has no text from traffic, not even a host name: a chat program would fetch a URL to preview it, and
so send what the gate has just stopped.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from pydantic import ValidationError

from secrets_broker.errors import Unavailable
from sluicegate.display import span
from sluicegate.enforcer import Enforcer
from sluicegate.policy.models.approvals import Webhook
from sluicegate.reasons import Refused
from sluicegate.store import StoreError
from sluicegate.store.records import Approval, Entry, Verdict

_MAX_OPEN = 100
_TIMEOUT_SECONDS = 10
_PAUSES = (1, 5, None)
"""Seconds after each try, before the next."""
_KINDS = {"http": "a request", "smtp": "a mail", "tcp": "a connection"}

logger = logging.getLogger(__name__)


@asynccontextmanager
async def announcing(enforcer: Enforcer, count_failure: Callable[[], None]) -> AsyncIterator[None]:
    tasks: set[asyncio.Task[None]] = set()

    def fail(entry: Entry, cause: object) -> None:
        count_failure()
        logger.error("The webhook wasn't told of the approval %s: %s", entry.approval, cause)

    async def announce(webhook: Webhook, entry: Entry, approval_id: str) -> None:
        try:
            approval = await enforcer.store.approval(approval_id)
            # A retry is given the same approval, which isn't news.
            if approval and approval.decision == entry.id:
                await _deliver(enforcer, webhook, _announcement(webhook, entry, approval))
        except (Unavailable, Refused, StoreError) as error:
            fail(entry, error)

    def watch(entry: Entry) -> None:
        webhook = enforcer.policy.rules.approvals.webhook
        if webhook is None or entry.verdict is not Verdict.ASK or entry.approval is None:
            return
        if len(tasks) >= _MAX_OPEN:
            fail(entry, f"{_MAX_OPEN} announcements are already on their way")
            return
        tasks.add(task := asyncio.create_task(announce(webhook, entry, entry.approval)))
        task.add_done_callback(tasks.discard)

    enforcer.journal.watchers.append(watch)
    try:
        yield
    finally:
        enforcer.journal.watchers.remove(watch)
        if tasks:
            await asyncio.wait(tasks, timeout=min(enforcer.settings.drain, 2))
        for task in tasks:
            task.cancel()


def _announcement(webhook: Webhook, entry: Entry, approval: Approval) -> dict[str, Any]:
    link = webhook.console and f"{webhook.console.rstrip('/').removesuffix('/console')}/console/approvals/{approval.id}"
    what = _KINDS.get(entry.kind, "a tool call") + (f" to {entry.destination}" if entry.destination else "")
    text = (
        f"Sluicegate: {what} by {entry.server or 'the agent host'} waits for a person, "
        f"for up to {span(round(approval.expires - approval.created))}. "
        f"Review it: {link or f'`sluicegate approvals {approval.id}`'}"
    )
    return {
        "text": text,
        "approval": {
            "id": approval.id,
            "kind": entry.kind,
            "server": entry.server,
            "destination": entry.destination,
            "sessions": entry.sessions,
            "decision": entry.id,
            "expires": approval.expires,
            "url": link,
        },
    }


async def _deliver(enforcer: Enforcer, webhook: Webhook, announcement: dict[str, Any]) -> None:
    for pause in _PAUSES:
        try:
            await _post(enforcer, await _url(enforcer, webhook), json.dumps(announcement).encode())
            return
        except (Unavailable, Refused):
            if pause is None:
                raise
            await asyncio.sleep(pause)


async def _url(enforcer: Enforcer, webhook: Webhook) -> str:
    if webhook.url:
        return webhook.url
    _, url = await enforcer.own_traffic.login(webhook.secret or "")
    try:
        Webhook(url=url)
    except ValidationError:
        raise Unavailable(f"the secret {webhook.secret} isn't an https:// URL") from None
    return url


async def _post(enforcer: Enforcer, url: str, content: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            status = await enforcer.own_traffic.post(url, headers, content)
    except TimeoutError:
        raise Unavailable(f"it didn't answer in {_TIMEOUT_SECONDS} seconds") from None
    if not 200 <= status < 300:
        raise Unavailable(f"it answered with status {status}")
