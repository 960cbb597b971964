"""The HTTP response to one tool call: plain JSON, or an event stream once there is progress or a long wait."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import anyio
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import ErrorData, JSONRPCRequest
from starlette.requests import Request
from starlette.types import Send

PING_SECONDS = 15.0
_QUICK_SECONDS = 0.05
"""A call that ends sooner is spared the task that watches its client."""
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class CallResponse:
    """It is the SDK's DispatchContext for the call."""

    can_send_request = False

    def __init__(self, request: Request, call: JSONRPCRequest, send: Send) -> None:
        self.transport = TransportContext(kind="streamable-http", can_send_request=False, headers=request.headers)
        self.request_id = call.id
        self.message_metadata = ServerMessageMetadata(request_context=request)
        self.cancel_requested = anyio.Event()
        self._progress_token = ((call.params or {}).get("_meta") or {}).get("progressToken")
        self._request = request
        self._send = send
        self._turn = asyncio.Lock()
        self._streams = self._ended = False

    @contextmanager
    def attended(self, abandon: Callable[[], None]) -> Iterator[None]:
        """Keeps the connection from looking idle, and calls `abandon` if the client leaves."""
        watching: list[asyncio.Task[None]] = []
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_QUICK_SECONDS, lambda: watching.append(loop.create_task(self._watch(abandon))))
        try:
            yield
        finally:
            self._ended = True
            timer.cancel()
            for task in watching:
                task.cancel()

    async def end(self, outcome: dict[str, Any] | ErrorData) -> None:
        if isinstance(outcome, ErrorData):
            status = ERROR_CODE_HTTP_STATUS.get(outcome.code, 200)
            body = _message(id=self.request_id, error=outcome.model_dump(mode="json", exclude_none=True))
        else:
            status, body = 200, _message(id=self.request_id, result=outcome)
        async with self._turn:
            self._ended = True
            if self._streams:
                await self._send({"type": "http.response.body", "body": _event(body)})
            else:
                headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
                await self._send({"type": "http.response.start", "status": status, "headers": headers})
                await self._send({"type": "http.response.body", "body": body})

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        if self._progress_token is not None:
            fields = {"progressToken": self._progress_token, "progress": progress, "total": total, "message": message}
            await self.notify("notifications/progress", {key: each for key, each in fields.items() if each is not None})

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        await self._stream(_event(_message(method=method, params=dict(params or {}))))

    async def ask(self, request_id: str, method: str, params: Mapping[str, Any]) -> None:
        """The client answers in an HTTP request of its own."""
        await self._stream(_event(_message(id=request_id, method=method, params=dict(params))))

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def _watch(self, abandon: Callable[[], None]) -> None:
        while True:
            try:
                async with asyncio.timeout(PING_SECONDS):
                    await self._request.receive()  # The body has been read, so only its leaving is left to come.
                return abandon()
            except TimeoutError:
                await self._stream(b": ping\r\n\r\n")

    async def _stream(self, piece: bytes) -> None:
        async with self._turn:
            if self._ended:
                return
            if not self._streams:
                self._streams = True
                await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM})
            await self._send({"type": "http.response.body", "body": piece, "more_body": True})


def _message(**fields: object) -> bytes:
    return _COMPACT.encode({"jsonrpc": "2.0", **fields}).encode()


def _event(message: bytes) -> bytes:
    return b"event: message\r\ndata: %b\r\n\r\n" % message
