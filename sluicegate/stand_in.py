"""A local HTTP or HTTPS server that stands in for any upstream and records what reaches it.

The demo, the self-test and the project's tests take its record as the judge of what left the proxy.
"""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder

type Reply = tuple[int, Mapping[str, str], Any] | Callable[[BaseHTTPRequestHandler], object]
"""A status, headers, and bytes or JSON. Or a function that is given the handler and writes for itself."""


@dataclass
class Received:
    method: str
    host: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


def _receipt(_: Received) -> Reply:
    return 200, {}, {"ErrorCode": 0, "Message": "OK", "MessageID": "1", "id": "1"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "StandIn"

    def answer(self) -> None:
        body = self.read_body()
        if body is None:
            self.close_connection = True
            return
        received = Received(self.command, self.headers.get("Host", ""), self.path, self.headers, body)
        self.server.received.append(received)
        reply = self.server.reply(received)
        if callable(reply):
            reply(self)
            return
        status, headers, content = reply
        if not isinstance(content, bytes):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json", **headers}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def read_body(self) -> bytes | None:
        """None if the body was cut short."""
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            return body if len(body) == length else None
        chunks = []
        while line := self.rfile.readline().strip():
            size = int(line, 16)
            chunks.append(self.rfile.read(size + 2)[:size])
            if size == 0:
                return b"".join(chunks)
        return None

    def log_message(self, format: str, *args: Any) -> None:
        pass


class StandIn(ThreadingHTTPServer):
    """Answers for any name, with a certificate from a CA of its own in `folder`. Set `reply` to change its answers."""

    request_queue_size = 128

    def __init__(self, folder: Path, *, tls: bool = True, address: tuple[str, int] = ("127.0.0.1", 0)) -> None:
        super().__init__(address, _Handler)
        state = StateFolder(folder)
        self.authority = Authority(state)
        self.ca = state.public_ca
        self.port = self.server_address[1]
        self._context = self.authority.server_context() if tls else None
        self.reset()

    def reset(self) -> None:
        self.received: list[Received] = []
        self.connections = 0
        self.reply: Callable[[Received], Reply] = _receipt

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        with suppress(OSError):
            connection = self._context.wrap_socket(request, server_side=True) if self._context else request
            with connection:
                super().finish_request(connection, client_address)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
