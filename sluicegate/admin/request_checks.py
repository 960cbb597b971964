"""What holds for every request to the admin port: a limit on its body, and headers that keep a browser strict."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 8 * 1024 * 1024

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RequestChecks:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared, size = int(Headers(scope=scope).get("content-length", 0)), 0

        async def limited() -> Message:
            nonlocal size
            _require_within_limit(declared)
            message = await receive()
            size += len(message.get("body", b""))
            _require_within_limit(size)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, limited, with_headers)


def _require_within_limit(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"The request is larger than {MAX_BODY >> 20} MB; send less")
