"""Shows as flows the decisions that aren't about an HTTP request: tool calls, mails, connections and handshakes.

Each is put in the form of an HTTP flow, the only kind for which mitmweb shows a name, a status and two bodies.
"""

import asyncio
import logging
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from mitmproxy import connection, flow, http
from mitmproxy.master import Master

from sluicegate.enforcer import Enforcer, Refusal
from sluicegate.policy.actions import Action, Call, Mail
from sluicegate.proxy import internals
from sluicegate.proxy.flow_content import Masked
from sluicegate.proxy.flow_copies import has_flow_copy
from sluicegate.proxy.flow_decisions import annotate
from sluicegate.reasons import Reason
from sluicegate.store.records import Entry, Verdict

_FORMS = {
    "tool": ("CALL", "mcp"),
    "host_tool": ("CALL", "hook"),
    "smtp": ("MAIL", "smtp"),
    "dns": ("DNS", "dns"),
    "tcp": ("CONNECT", "tcp"),
    "connect": ("CONNECT", "https"),
    "http": ("HTTP", "https"),
}
"""The method and the scheme for each kind of decision."""
_ADDRESS = re.compile(r"(?:.* )?(\S+):(\d{1,5})")
_NO_ANSWER = "Its caller left before the answer came. It may have been carried out."
_MOST_WAITING = 1000

logger = logging.getLogger(__name__)


@contextmanager
def showing_decisions(master: Master, enforcer: Enforcer) -> Iterator[None]:
    enforcer.journal.viewer = _LoggedFlows(master, Masked(enforcer.masked))
    try:
        yield
    finally:
        enforcer.journal.viewer = None


class _LoggedFlows:
    """It works in a task of its own, in the log's order, so that no addon can hold up or break a decision."""

    def __init__(self, master: Master, masked: Masked) -> None:
        self._master = master
        self._masked = masked
        self._flows: WeakValueDictionary[str, http.HTTPFlow] = WeakValueDictionary()
        """By decision, for as long as an addon keeps the flow."""
        self._waiting: deque[Callable[[], Awaitable[None]]] = deque(maxlen=_MOST_WAITING)
        self._task: asyncio.Task[None] | None = None

    def judged(self, entry: Entry, action: Action | None) -> None:
        if entry.kind in _FORMS and not has_flow_copy(entry):
            self._later(partial(self._show, entry, action))

    def ended(self, entry: Entry, answer: dict[str, Any] | str | None) -> None:
        self._later(partial(self._show_answer, entry, answer))

    def _later(self, work: Callable[[], Awaitable[None]]) -> None:
        self._waiting.append(work)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._waiting:
            try:
                await self._waiting.popleft()()
            except Exception:
                logger.exception("A decision couldn't be shown as a flow")
            await asyncio.sleep(0)

    async def _show(self, entry: Entry, action: Action | None) -> None:
        earlier = self._flows.get(entry.follows or "")
        shown = self._flows[entry.id] = earlier or self._new_flow(entry, action)
        annotate(shown, entry, self._masked)
        if earlier is None:
            await self._tell(internals.RequestHeadersHook(shown))
            await self._tell(internals.RequestHook(shown))
        if entry.verdict in (Verdict.DENY, Verdict.ASK) and not entry.observed:
            is_outage = entry.maybe_sent or entry.reason == Reason.UPSTREAM_FAILED
            status, phrase = (502, "Failed") if is_outage else (403, "Refused")
            await self._end(shown, status, phrase, self._masked.body(Refusal(entry).text.encode()))
        elif action is None or entry.kind not in ("tool", "smtp"):
            await self._end(shown, 200, "Allowed", b"")

    async def _show_answer(self, entry: Entry, answer: dict[str, Any] | str | None) -> None:
        if (shown := self._flows.get(entry.id)) is None or not shown.live:
            return
        if answer is None:
            shown.live, shown.error = False, flow.Error(_NO_ANSWER)
            await self._tell(internals.ErrorHook(shown))
        elif isinstance(answer, str):
            await self._end(shown, 250, "Accepted", self._masked.body(answer.encode()))
        else:
            status, phrase = (500, "Tool error") if answer.get("isError") or "code" in answer else (200, "Result")
            await self._end(shown, status, phrase, self._masked.json(answer), "application/json")

    async def _end(self, shown: http.HTTPFlow, status: int, phrase: str, body: bytes, kind: str = "text/plain") -> None:
        headers, now = http.Headers([(b"Content-Type", kind.encode())]), time.time()
        version = shown.request.data.http_version
        shown.response = http.Response(version, status, phrase.encode(), headers, body, None, now, now)
        shown.live = False
        await self._tell(internals.ResponseHeadersHook(shown))
        await self._tell(internals.ResponseHook(shown))

    def _new_flow(self, entry: Entry, action: Action | None) -> http.HTTPFlow:
        method, scheme = _FORMS[entry.kind]
        if entry.reason == Reason.TLS_REQUIRED and action is None:
            method = "TLS"
        host, port, path = _place(entry)
        host, ends = self._masked.text(host), (entry.client or "agent", 0)
        client = connection.Client(peername=ends, sockname=ends, timestamp_start=entry.at)
        shown = http.HTTPFlow(client, connection.Server(address=(host, port) if port else None), live=True)
        fields, body = self._content(action)
        shown.request = http.Request(
            host,
            port,
            method.encode(),
            scheme.encode(),
            b"",
            self._masked.text(path).encode(),
            b"",
            http.Headers([(name.encode(), self._masked.text(value).encode()) for name, value in fields]),
            body,
            None,
            entry.at,
            entry.at,
        )
        return shown

    def _content(self, action: Action | None) -> tuple[list[tuple[str, str]], bytes]:
        """A mail's login is left out."""
        if isinstance(action, Call):
            return [("Content-Type", "application/json")], self._masked.json(dict(action.arguments))
        if isinstance(action, Mail):
            mail = action.envelope
            envelope = [("Mail-From", mail.sender), ("Rcpt-To", ", ".join(mail.recipients))]
            return [*envelope, ("Content-Type", "text/plain; charset=utf-8")], self._masked.mail(mail.data)
        return [], b""

    async def _tell(self, hook: object) -> None:
        await self._master.addons.handle_lifecycle(hook)  # type: ignore[arg-type]


def _place(entry: Entry) -> tuple[str, int, str]:
    """The host, port and path by which the list of flows names it."""
    if entry.kind in ("tool", "host_tool"):
        return entry.server or "agent", 0, f"/{entry.action}"
    if entry.kind == "dns":
        return entry.action, 0, ""
    named = _ADDRESS.fullmatch(entry.action)
    return (named[1], int(named[2]), "") if named else ("sluicegate", 443, "")
