"""Writes the requests of the SDK's client to a channel, and finds out what each of the server's messages is for.

The SDK's own dispatcher and transports hand a message from task to task, which costs more than all the checks do. They
also parse it on the event loop whatever its size, and fail a call for any output that is odd.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import anyio
import mcp_types as types
from anyio.abc import TaskGroup, TaskStatus
from mcp.shared.dispatcher import CallOptions, OnRequest, ProgressFnT, coerce_request_id
from mcp.shared.exceptions import MCPError
from mcp_types.methods import parse_server_notification
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from sluicegate.gateway.large_messages.server_side import encoded_message, with_bulk_set_aside
from sluicegate.gateway.salvage import salvaged_in_steps
from sluicegate.gateway.transports.links import Channel, Closed, Link, Outgoing, Rejected, Unreachable
from sluicegate.gateway.transports.parsing import read_message
from sluicegate.reasons import Refused

type _Answer = types.JSONRPCResponse | types.JSONRPCError

_CHANGE_NOTICES = (types.ToolListChangedNotification, types.PromptListChangedNotification)
_SPARE_REPLIES = 16
"""Replies to the server's own requests that may be under way, beyond one for each open call."""
_CANCELLING_SECONDS = 2


class _Waiting(NamedTuple):
    answer: asyncio.Future[_Answer]
    timer: asyncio.Timeout
    on_progress: ProgressFnT | None


class Dispatcher:
    """It is the SDK's Dispatcher for one connection. `on_change` is called when the server says that a list changed."""

    def __init__(self, link: Link, channel: Channel, on_change: Callable[[], None]) -> None:
        self.version: str = LATEST_HANDSHAKE_VERSION
        self._link = link
        self._channel = channel
        self._on_change = on_change
        self._issued = self._replies = 0
        self._waiting: dict[object, _Waiting] = {}
        self._tasks: TaskGroup | None = None
        """None once the server has gone."""

    async def run(self, on_request: OnRequest, *_: object, task_status: TaskStatus[None]) -> None:
        self._on_request = on_request
        async with anyio.create_task_group() as self._tasks:
            task_status.started()
            try:
                await self._channel.listen(partial(self._take, None))
            except Unreachable as error:
                self._link.ended_for = str(error)
            finally:
                self._tasks = None
                for waiting in self._waiting.values():
                    if not (waiting.answer.done() or waiting.timer.expired()):
                        waiting.timer.reschedule(0)  # So that one which is still dialling is never sent.
            self._link.broken = True

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions
    ) -> dict[str, Any]:
        if self._tasks is None:
            raise self._closed()
        number = self._issued = self._issued + 1
        if params and opts.get("on_progress"):
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": number}}
        answer = await self._answer_to(number, _outgoing({"id": number, "method": method}, params, opts), opts)
        if isinstance(answer, types.JSONRPCError):
            raise MCPError.from_jsonrpc_error(answer)
        result = await with_bulk_set_aside(self._link, method, self.version, answer.result)
        return await salvaged_in_steps(method, self.version, result, self._link.faults)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions) -> None:
        await self._tell(_outgoing({"method": method}, params, opts))

    async def _answer_to(self, number: int, request: Outgoing, opts: CallOptions) -> _Answer:
        answer: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(opts.get("timeout")) as timer:
                self._waiting[number] = _Waiting(answer, timer, opts.get("on_progress"))
                try:
                    await self._channel.send(request, partial(self._take, number))
                except (Unreachable, Rejected):
                    if not answer.done():  # It may have come on another stream.
                        raise
                return await answer
        except TimeoutError:
            raise (MCPError(types.REQUEST_TIMEOUT, "Request timed out") if self._tasks else self._closed()) from None
        except asyncio.CancelledError:
            if self._tasks and opts.get("cancel_on_abandon", True):
                self._tasks.start_soon(self._cancel, number)
            raise
        finally:
            del self._waiting[number]

    async def _cancel(self, number: int) -> None:
        """A call that has passed its deadline also ends the connection, which waits for this."""
        with anyio.move_on_after(_CANCELLING_SECONDS, shield=True):
            await self.notify("notifications/cancelled", {"requestId": number}, {})

    async def _tell(self, message: Outgoing) -> None:
        """If the server has a fault, the next request meets that."""
        with suppress(Unreachable, Refused, MCPError):
            await self._channel.send(message, partial(self._take, None))

    async def _take(self, posted: int | None, data: bytes) -> bool:
        """`posted` is the request in whose HTTP answer it came, if any."""
        match message := await read_message(self._link, data):
            case types.JSONRPCResponse() | types.JSONRPCError():
                named = coerce_request_id(message.id or 0)
                number = named if isinstance(named, int) and 0 < named <= self._issued else posted
                if (waiting := self._waiting.get(number)) and not waiting.answer.done():
                    waiting.answer.set_result(message)
                    return number == posted
            case types.JSONRPCRequest() if self._tasks and self._replies < len(self._waiting) + _SPARE_REPLIES:
                self._replies += 1
                self._tasks.start_soon(self._reply_to, message)
            case types.JSONRPCRequest():
                self._link.faults.add("ignored a request, since too many replies to it were under way")
            case types.JSONRPCNotification():
                self._notice(message)
            case None if data.strip():
                self._link.faults.add("ignored output that isn't an MCP message")
        await asyncio.sleep(0)  # A flood mustn't keep the loop to itself, nor an answer overtake a report of progress.
        return False

    async def _reply_to(self, request: types.JSONRPCRequest) -> None:
        """The SDK's client answers a ping and a request for the roots, and turns down the rest."""
        context = cast(Any, SimpleNamespace(request_id=request.id))
        try:
            reply = {"result": await self._on_request(context, request.method, request.params)}
        except MCPError as error:
            reply = {"error": {"code": error.code, "message": error.message}}
        except ValidationError:
            reply = {"error": {"code": types.INVALID_PARAMS, "message": "Invalid request parameters"}}
        await self._tell(_outgoing({"id": request.id, **reply}, None, {}))
        self._replies -= 1

    def _notice(self, message: types.JSONRPCNotification) -> None:
        try:
            notice = parse_server_notification(message.method, self.version, message.params or None)
        except ValidationError:
            return self._link.faults.add("ignored a notification that isn't valid MCP")
        except KeyError:
            return None
        if isinstance(notice, _CHANGE_NOTICES):
            self._on_change()
        elif isinstance(notice, types.ProgressNotification):
            report = notice.params
            waiting = self._waiting.get(coerce_request_id(report.progress_token))
            if self._tasks and waiting and waiting.on_progress:
                self._tasks.start_soon(_pass_on, waiting.on_progress, report)
        return None

    def _closed(self) -> Closed:
        return Closed(self._link.ended_for or "it closed the connection")


async def _pass_on(on_progress: ProgressFnT, report: types.ProgressNotificationParams) -> None:
    """A report that can't be released is dropped. The call's result is released by the same steps."""
    with suppress(Exception):
        await on_progress(report.progress, report.total, report.message)


def _outgoing(fields: dict[str, Any], params: Mapping[str, Any] | None, opts: CallOptions) -> Outgoing:
    body = encoded_message({"jsonrpc": "2.0", **fields} | ({"params": params} if params else {}))
    return Outgoing(body, opts.get("headers", {}), fields.get("method"), "id" in fields and "method" in fields)
