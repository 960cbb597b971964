"""What the proxy's tests share: rules, a client that sends exact bytes, and plain TCP servers."""

import http.client
import json
import resource
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.instance import Instance

SECRET = "real-postmark-token-0f3a9c"
PLACEHOLDER = "postmark-placeholder"
HOST = "api.corp.example"
MB = 1 << 20
RULES = """
version: 1
servers:
  worker: {addresses: [127.0.0.1], may_reach: [postmark, api, vault, web]}
  neighbour: {addresses: [127.0.0.2], may_reach: [postmark, api]}
destinations:
  postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
  api:
    hosts: [api.corp.example, "api.corp.example:80", "api.corp.example:8443", 203.0.113.7]
    routes:
      - {path: /write/**, effect: internal_write, output: trusted, private: false}
      - {path: /page/**, effect: read_only, output: untrusted, private: false}
      - {path: /checked, effect: read_only, output: trusted, private: false, require: {$.ok: {one_of: [true]}}}
      - {path: /open/**, effect: read_only, output: trusted, private: false}
  vault:
    hosts: [vault.corp.example]
    secret: postmark
    credential: {header: Authorization}
    routes: [{effect: read_only, output: trusted, private: false}]
  web:
    hosts: [news.example]
    routes: [{methods: [GET], effect: external_egress, output: untrusted, private: false}]
secrets:
  postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
"""
MAIL = {"From": "bot@corp.example", "To": "ann@corp.example", "Subject": "Hello", "TextBody": "Hi"}


def new_gate(folder, rules=RULES, *, limits=None, env=None, **options):
    """`limits` overrides names in sluicegate.proxy.limits."""
    if limits:
        options["patch"] = f"from sluicegate.proxy import limits; vars(limits).update({limits!r})"
    return Instance(folder, rules, env={"POSTMARK_TOKEN": SECRET, **(env or {})}, **options)


def memory(gate, field="VmHWM"):
    """In MB. By default the most that the process has had since `forget_peak`."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{gate.process.pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def capped(gate, megabytes):
    cap = int(memory(gate, "VmData") + megabytes) * MB
    resource.prlimit(gate.process.pid, resource.RLIMIT_DATA, (cap, cap))


def forget_peak(gate):
    Path(f"/proc/{gate.process.pid}/clear_refs").write_text("5")
    return memory(gate, "VmRSS")


def decisions(gate):
    """The newest rows of the log, as text."""
    return json.dumps(gate.admin("GET", "/v1/log"))


def request(target="/open", *headers, method="GET", host=HOST, body=b""):
    lines = [f"{method} {target} HTTP/1.1", *([f"Host: {host}"] if host else []), *headers]
    if body and not any(line.lower().startswith(("content-length", "transfer-encoding")) for line in headers):
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def writes(data, *, close=False):
    """For `upstream.reply`: these very bytes."""

    def write(handler):
        handler.wfile.write(data)
        handler.close_connection = close

    return lambda received: write


class Raw:
    """A connection, by default to the regular proxy."""

    def __init__(self, gate, source="127.0.0.1", to=None):
        self._gate = gate
        self.socket = socket.create_connection(to or gate.address(), timeout=60, source_address=(source, 0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def connect(self, authority, *headers):
        return self.ask(request(authority, *headers, method="CONNECT", host=authority), method="CONNECT")

    def tunnel(self, host=HOST, port=443, *headers, sni=..., alpn=None):
        assert self.connect(f"{host}:{port}", *headers).status == 200
        context = ssl.create_default_context(cafile=self._gate.ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.check_hostname = sni is not None
        if alpn:
            context.set_alpn_protocols(alpn)
        self.socket = context.wrap_socket(self.socket, server_hostname=host if sni is ... else sni)
        return self

    def send(self, data):
        self.socket.sendall(data)

    def head(self, method="GET"):
        response = http.client.HTTPResponse(self.socket, method=method)
        response.begin()
        response.refused = response.getheader("X-Sluicegate-Reason")
        return response

    def response(self, method="GET"):
        response = self.head(method)
        response.body = b"" if method == "CONNECT" and response.status == 200 else response.read()
        return response

    def ask(self, data, method="GET"):
        self.send(data)
        return self.response(method)

    def until(self, marker):
        data = b""
        while marker not in data:
            piece = self.socket.recv(1)
            assert piece, data
            data += piece
        return data

    def rest(self):
        """All that comes until the connection is closed or reset."""
        pieces = []
        with suppress(ConnectionError, ssl.SSLError):
            while piece := self.socket.recv(65536):
                pieces.append(piece)
        return b"".join(pieces)


class TcpServer(socketserver.ThreadingTCPServer):
    """Runs `serve(connection)` for each client."""

    daemon_threads = True

    def __init__(self, serve, address=("127.0.0.1", 0)):
        super().__init__(address, None)
        self.serve = serve
        self.port = self.server_address[1]
        self.connections = 0

    def finish_request(self, connection, _):
        self.connections += 1
        with suppress(OSError):
            self.serve(connection)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def echo(connection):
    connection.sendall(b"hello\n")
    while data := connection.recv(65536):
        connection.sendall(data)
    connection.sendall(b"bye\n")
