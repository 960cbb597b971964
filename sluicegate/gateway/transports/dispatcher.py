"""Writes the requests of the SDK's client to a channel, and finds out what each of the server's messages is for.

The SDK's own dispatcher and transports hand a message from task to task, which costs more than all the checks do. They
also parse it on the event loop whatever its size, and fail a call for any output that is odd.
"""

import asyncio
import itertools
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

from sluicegate.gateway.large_messages.server_side import encoded_message
from sluicegate.gateway.transports.links import Channel, Closed, Link, Outgoing, Unreachable
from sluicegate.gateway.transports.parsing import read_message
from sluicegate.reasons import Refused

type _Answer = types.JSONRPCResponse | types.JSONRPCError

_CHANGE_NOTICES = (types.ToolListChangedNotification, types.PromptListChangedNotification)


class _Waiting(NamedTuple):
    answer: asyncio.Future[_Answer | None]
    """None if the server has gone."""
    on_progress: ProgressFnT | None


class Dispatcher:
    """It is the SDK's Dispatcher for one connection. `on_change` is called when the server says that a list changed."""

    def __init__(self, link: Link, channel: Channel, on_change: Callable[[], None]) -> None:
        self.version: str = LATEST_HANDSHAKE_VERSION
        self._link = link
        self._channel = channel
        self._on_change = on_change
        self._numbers = itertools.count(1)
        self._waiting: dict[types.RequestId, _Waiting] = {}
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
                    if not waiting.answer.done():
                        waiting.answer.set_result(None)
            self._link.broken = True

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions
    ) -> dict[str, Any]:
        if self._tasks is None:
            raise self._closed()
        number, on_progress = next(self._numbers), opts.get("on_progress")
        if params and on_progress:
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": number}}
        request = _outgoing({"id": number, "method": method} | ({"params": params} if params else {}), opts)
        waiting = self._waiting[number] = _Waiting(asyncio.get_running_loop().create_future(), on_progress)
        try:
            async with asyncio.timeout(opts.get("timeout")):
                await self._channel.send(request, partial(self._take, number))
                answer = await waiting.answer
        except TimeoutError:
            raise MCPError(types.REQUEST_TIMEOUT, "Request timed out") from None
        except asyncio.CancelledError:
            if self._tasks and opts.get("cancel_on_abandon", True):
                self._tasks.start_soon(self.notify, "notifications/cancelled", {"requestId": number}, CallOptions())
            raise
        finally:
            del self._waiting[number]
        if answer is None:
            raise self._closed()
        if isinstance(answer, types.JSONRPCError):
            raise MCPError.from_jsonrpc_error(answer)
        return answer.result

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions) -> None:
        await self._tell(_outgoing({"method": method} | ({"params": params} if params else {}), opts))

    async def _tell(self, message: Outgoing) -> None:
        """Nothing waits for it. If the server has a fault, the next request meets that."""
        with suppress(Unreachable, Refused, MCPError):
            await self._channel.send(message, partial(self._take, None))

    async def _take(self, posted: int | None, data: bytes) -> bool:
        """An answer in the HTTP answer to the request `posted` is that request's, whatever id it has."""
        match message := await read_message(self._link, data):
            case types.JSONRPCResponse() | types.JSONRPCError():
                waiting = self._waiting.get(posted or coerce_request_id(message.id or 0))
                if waiting and not waiting.answer.done():
                    waiting.answer.set_result(message)
                    return posted is not None
            case types.JSONRPCRequest():
                await self._tell(_outgoing({"id": message.id} | await self._reply_to(message), {}))
            case types.JSONRPCNotification():
                self._notice(message)
            case None if data.strip():
                self._link.faults.add("ignored output that isn't an MCP message")
        await asyncio.sleep(0)  # A flood mustn't keep the loop to itself, nor an answer overtake a report of progress.
        return False

    async def _reply_to(self, request: types.JSONRPCRequest) -> dict[str, Any]:
        """The SDK's client answers a ping and a request for the roots, and turns down the rest."""
        context = cast(Any, SimpleNamespace(request_id=request.id))
        try:
            return {"result": await self._on_request(context, request.method, request.params)}
        except MCPError as error:
            return {"error": {"code": error.code, "message": error.message}}
        except ValidationError:
            return {"error": {"code": types.INVALID_PARAMS, "message": "Invalid request parameters"}}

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


def _outgoing(fields: dict[str, Any], opts: CallOptions) -> Outgoing:
    body = encoded_message({"jsonrpc": "2.0", **fields})
    return Outgoing(body, opts.get("headers", {}), fields.get("method"), "id" in fields and "method" in fields)
