"""HTTP/2 on either side of the proxy: an upstream, a `requests` transport, and a client that sends exact frames."""

import http.client
import io
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from socketserver import TCPServer

import httpx2
import pytest
import requests
import urllib3
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError

from tests.support.upstream import Upstream


@pytest.fixture(scope="module", params=["HTTP/1.1", pytest.param("HTTP/2", marks=pytest.mark.slow)])
def version(request):
    """A module that imports this runs twice. The second time, `gate.client()` and `upstream` speak only HTTP/2."""
    return request.param


def _protocol(client_side):
    unchecked = {"validate_inbound_headers": False, "validate_outbound_headers": False}
    h2 = H2Connection(H2Configuration(client_side, "latin-1", normalize_outbound_headers=not client_side, **unchecked))
    h2.initiate_connection()
    return h2


class Frames:
    """One end of a connection, on a blocking socket."""

    def __init__(self, connection, *, client_side):
        self.socket = connection
        self.h2 = _protocol(client_side)
        self.streams = {}
        self.goaway = None
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def receive(self):
        if not (data := self.socket.recv(65536)):
            raise ConnectionError
        for event in self.h2.receive_data(data):
            if isinstance(event, events.ConnectionTerminated):
                self.goaway = event.error_code
            if not (number := getattr(event, "stream_id", 0)):
                continue
            stream = self.streams.setdefault(number, Arrived())
            if isinstance(event, events.RequestReceived | events.ResponseReceived):
                stream.fields = event.headers
            elif isinstance(event, events.InformationalResponseReceived):
                stream.interim += 1
            elif isinstance(event, events.TrailersReceived):
                stream.trailers = dict(event.headers)
            elif isinstance(event, events.DataReceived):
                stream.body += event.data
                if stream.is_read:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, number)
            elif isinstance(event, events.StreamEnded):
                stream.ended = True
            elif isinstance(event, events.StreamReset):
                stream.reset = event.error_code
        self.flush()

    def send(self, number, data, *, end=False):
        for start in range(0, len(data), 16_000):
            while self.h2.local_flow_control_window(number) < len(piece := data[start : start + 16_000]):
                self.receive()
            self.h2.send_data(number, piece)
            self.flush()
        if end:
            self.h2.end_stream(number)
            self.flush()


@dataclass
class Arrived:
    fields: list = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    trailers: dict = field(default_factory=dict)
    interim: int = 0
    ended: bool = False
    reset: int | None = None
    is_read: bool = True
    """If not, its window is never opened again."""

    @property
    def status(self):
        return int(dict(self.fields)[":status"])

    @property
    def refused(self):
        return dict(self.fields).get("x-sluicegate-reason")


class Client(Frames):
    """Over a `Raw` whose tunnel is open."""

    def __init__(self, raw, host):
        super().__init__(raw.socket, client_side=True)
        self.host = host

    def open(self, path="/open", *fields, method="GET", end=True, **pseudo):
        """A pseudo-header that is None is left out."""
        pseudo = {"method": method, "scheme": "https", "authority": self.host, "path": path} | pseudo
        number = self.h2.get_next_available_stream_id()
        head = [(f":{name}", value) for name, value in pseudo.items() if value is not None]
        self.streams[number] = Arrived()
        self.h2.send_headers(number, [*head, *fields], end_stream=end)
        self.flush()
        return number

    def response(self, number):
        stream = self.streams[number]
        while not stream.ended and stream.reset is None:
            self.receive()
        return stream

    def ask(self, *arguments, **options):
        return self.response(self.open(*arguments, **options))

    def rest(self):
        """The code of the GOAWAY with which the connection ends."""
        with suppress(OSError):
            while self.goaway is None:
                self.receive()
        return self.goaway


class Http2Upstream(Upstream):
    """Each stream goes to the stand-in's handler as an HTTP/1.1 request, unless `serve_stream` is set."""

    def __init__(self, folder):
        super().__init__(folder)
        choose = self._context.sni_callback

        def with_alpn(connection, *arguments):
            choose(connection, *arguments)
            connection.context.set_alpn_protocols(["h2"])

        self._context.sni_callback = with_alpn

    def reset(self):
        super().reset()
        self.streams = []
        self.serve_stream = self._through_the_handler

    def finish_request(self, request, _):
        self.connections += 1
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, ProtocolError), self._context.wrap_socket(request, server_side=True) as connection:
            frames, number = Frames(connection, client_side=False), 1
            while connection.selected_alpn_protocol() == "h2":
                while not (number in frames.streams and frames.streams[number].ended):
                    frames.receive()
                self.streams.append(frames.streams[number])
                self.serve_stream(frames, number)
                frames.flush()
                number += 2

    def _through_the_handler(self, frames, number):
        stream = frames.streams[number]
        pseudo = dict(stream.fields)
        lines = [f"{pseudo[':method']} {pseudo[':path']} HTTP/1.1", f"Host: {pseudo[':authority']}"]
        lines += [f"{name}: {value}" for name, value in stream.fields if not name.startswith(":")]
        if stream.body and "content-length" not in pseudo:
            lines.append(f"Content-Length: {len(stream.body)}")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            near, far = socket.create_connection(listener.getsockname()), listener.accept()[0]

        def handle():
            with far, suppress(OSError):
                TCPServer.finish_request(self, far, None)

        threading.Thread(target=handle, daemon=True).start()
        with near, http.client.HTTPResponse(near, method=pseudo[":method"]) as response:
            near.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + stream.body)
            try:
                response.begin()
                fields = [(":status", str(response.status)), *response.getheaders()]
                frames.h2.send_headers(number, [(name.encode(), value.encode("latin-1")) for name, value in fields])
                frames.flush()
                while piece := response.read1(65536):
                    frames.send(number, piece)
                frames.h2.end_stream(number)
            except http.client.HTTPException:
                frames.h2.reset_stream(number, 2)


class Http2Transport(requests.adapters.HTTPAdapter):
    """Has httpx carry the requests of a `requests` session."""

    def __init__(self):
        super().__init__()
        self._clients = {}

    def send(self, request, stream=False, timeout=None, verify=True, cert=None, proxies=None):
        if (proxy := proxies["https"]) not in self._clients:
            context = httpx2.create_ssl_context(trust_env=False)
            context.load_verify_locations(verify)
            self._clients[proxy] = httpx2.Client(proxy=proxy, verify=context, http2=True, trust_env=False, timeout=60)
        headers = [pair for pair in request.headers.items() if pair[0].lower() != "connection"]
        sent = httpx2.Request(request.method, request.url, headers=headers, content=request.body)
        try:
            response = self._clients[proxy].send(sent, stream=True)
        except httpx2.ProxyError as error:
            raise requests.exceptions.ProxyError(str(error)) from None
        except httpx2.TransportError as error:
            raise requests.ConnectionError(str(error)) from None
        assert response.http_version == "HTTP/2"
        options = {"preload_content": False, "decode_content": False, "request_method": request.method}
        raw = urllib3.HTTPResponse(_Pieces(response), response.headers.multi_items(), response.status_code, **options)
        return self.build_response(request, raw)

    def close(self):
        for client in self._clients.values():
            client.close()


class _Pieces(io.RawIOBase):
    def __init__(self, response):
        self._pieces = response.iter_raw()
        self._piece = b""

    def readinto(self, buffer):
        try:
            self._piece = self._piece or next(self._pieces, b"")
        except httpx2.TransportError as error:
            raise ConnectionError from error
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size
