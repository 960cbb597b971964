"""A real HTTP or HTTPS server that records what reaches it: the judge of what left the proxy."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder


@dataclass
class Received:
    method: str
    host: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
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

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = handle_request

    def read_body(self):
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

    def log_message(self, *_):
        pass


class Upstream(ThreadingHTTPServer):
    """Answers for any name. Set `reply` to a function of the Received request.

    It returns (status, headers, bytes or JSON), or a function that is given the handler and writes for itself.
    """

    request_queue_size = 128

    def __init__(self, folder, *, tls=True, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        state = StateFolder(folder)
        self.authority = Authority(state)
        self.ca = state.public_ca
        self.port = self.server_address[1]
        self._context = self.authority.server_context() if tls else None
        self.reset()

    def reset(self):
        self.received = []
        self.connections = 0
        self.reply = lambda received: (200, {}, {"ErrorCode": 0, "Message": "OK", "MessageID": "1", "id": "1"})

    def finish_request(self, request, client_address):
        self.connections += 1
        try:
            with self._context.wrap_socket(request, server_side=True) if self._context else request as connection:
                super().finish_request(connection, client_address)
        except OSError:
            pass

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
