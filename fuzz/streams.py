"""HTTP/2's frames and heads, and the messages of gRPC and WebSockets."""

import asyncio
import gzip
from contextlib import suppress

import h11
import hpack
from websockets.frames import Frame, Opcode
from websockets.protocol import CLIENT, SERVER, Protocol, State
from wsproto.connection import ConnectionType
from wsproto.events import Message

from fuzz.target import seeded
from secrets_broker.http import values_of
from sluicegate.proxy import grpc, limits, websocket
from sluicegate.proxy.held_bytes import HeldBytes
from sluicegate.proxy.http1.framing import LAST_CHUNK, Body, head_bytes
from sluicegate.proxy.http1.heads import Origin
from sluicegate.proxy.http2.connection import Connection, Stream
from sluicegate.proxy.http2.heads import request_fields, request_head, response_head
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.reasons import Refused

_LOOP = asyncio.new_event_loop()
_ORIGIN = Origin("https", 443, ("a.example",))
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_REQUEST = [(":method", "POST"), (":scheme", "https"), (":authority", "a.example"), (":path", "/p?q")]


class _Recorded(Wire):
    """All that the peer sent has arrived, and what is sent to it is kept."""

    def __init__(self, data=b""):
        super().__init__()
        self.buffer += data
        self.ended, self.sent = True, b""

    async def send(self, data, seconds=None):
        self.sent += data

    def keep_alive(self):
        pass


class _Unlimited(HeldBytes):
    def take(self, size):
        return True


def _joined(fields):
    return "\1".join(map("\2".join, fields))


def _fields(data):
    return [tuple(field.partition(b"\2")[::2]) for field in data.split(b"\1")]


@seeded(
    [
        _joined([*_REQUEST, ("content-length", "0"), ("te", "trailers"), ("host", "a.example"), ("x", "é")]),
        _joined([*_REQUEST, ("content-type", "application/grpc"), ("expect", "100-continue")]),
        _joined([(":status", "200"), ("content-length", "2"), ("x", "a b")]),
        _joined([(":status", "200"), ("content-length", "2"), ("x", "a\r\nb")]),
    ]
)
def http2_heads(data):
    """Sent on as HTTP/1.1, a head is one whole message to h11, for the connection's host and with no added field."""
    fields = _fields(data)
    with suppress(ValueError):
        answer = response_head(fields, "GET")
        assert len(answer.headers) <= len(fields) and not values_of(answer.headers, "transfer-encoding")
        if answer.headers:
            assert head_bytes("HTTP/1.1 200 OK", answer.headers).count(b"\r\n\r\n") == 1
    if fields[0][0] == b":status":  # It is no request.
        return
    head = request_head(fields, None if len(data) % 2 else 0, _ORIGIN)
    request, sent = head.request, dict(fields)
    assert (request.host, request.port, request.method.encode()) == ("a.example", 443, sent[b":method"])
    assert {name.lower().encode() for name, _ in request.headers} <= {
        *sent,
        b"host",
        b"content-length",
        b"transfer-encoding",
    }
    assert dict(request_fields(request))[":path"] == request.target
    if head.size in (None, 0):
        server = h11.Connection(h11.SERVER, 1 << 20)
        first = f"{request.method} {request.target} HTTP/1.1"
        server.receive_data(head_bytes(first, request.headers) + LAST_CHUNK * (head.size is None))
        assert server.next_event().target.decode() == request.target
        assert isinstance(server.next_event(), h11.EndOfMessage) and not server.trailing_data[0]


def _frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def _conversation(fields):
    block = hpack.Encoder().encode(fields)
    frames = [(4, 0, 0, b"\0\4\0\0\1\0"), (1, 0, 1, block[:3]), (9, 4, 1, block[3:]), (0, 8, 1, b"\1hi\0")]
    frames += [(6, 0, 0, bytes(8)), (8, 0, 1, b"\0\0\1\0"), (1, 5, 1, b"\0\1a\1b"), (7, 0, 0, b"\0\0\0\1" + bytes(4))]
    return b"".join(_frame(*frame) for frame in [*frames, (3, 0, 1, bytes(4))])


@seeded([b"\0" + _conversation([*_REQUEST, ("content-length", "2")]), b"\1" + _conversation([(":status", "200")])])
def http2_frames(data):
    """From a client or from a host, any frames end in a fault of the wire, or in bodies of their stated length."""

    async def read():
        streams, from_a_host = [], data[:1] == b"\1"
        wire = _Recorded(data[1:] if from_a_host else _PREFACE + data[1:])
        connection = Connection(wire, limits.PIECE_BYTES, None if from_a_host else streams.append)
        if from_a_host:
            streams.append(Stream(connection, 1))
            await streams[0].send(_REQUEST, last=True)
        with suppress(WireError):
            await connection.read_frames()
        for stream in streams:
            with suppress(WireError, Refused):
                fields, body = await stream.head(1), b""
                stream.size = None if from_a_host else request_head(fields, None, _ORIGIN).size
                while not stream.done:
                    body += await stream.read(1)
                assert stream.size in (None, len(body))
                await stream.send([(":status", "200")], b"answer", last=True)
            stream.close()

    _LOOP.run_until_complete(read())


def _message(content, flag=0):
    return bytes([flag]) + len(content).to_bytes(4) + content


@seeded([_message(b"one") + _message(b"") + _message(gzip.compress(b"two" * 50), 1)])
def grpc_messages(data):
    """Each piece is one whole message that isn't compressed, and they stand for all that came."""

    async def read():
        messages = grpc.Messages(Body(_Recorded(data), len(data)), (("grpc-encoding", "gzip"),), _Unlimited(None))
        rest = data
        while piece := await messages.read(1):
            end = 5 + int.from_bytes(rest[1:5])
            assert piece == _message(gzip.decompress(rest[5:end]) if rest[0] else rest[5:end])
            rest = rest[end:]
        assert messages.done and not rest

    _LOOP.run_until_complete(read())


def _whole_messages(role, data):
    peer = Protocol(role, state=State.OPEN, max_size=None)
    peer.receive_data(data)
    messages, begun = [], b""
    for frame in peer.events_received():
        if frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            begun += frame.data
            if frame.fin:
                messages, begun = [*messages, begun], b""
        else:
            assert role is CLIENT or not frame.data
    return messages


_SOCKET = [
    Frame(Opcode.TEXT, b"\xc3", fin=False),
    Frame(Opcode.PING, b"data"),
    Frame(Opcode.CONT, b"\xa9"),
    Frame(Opcode.BINARY, bytes(200)),
    Frame(Opcode.CLOSE, b"\x03\xe8bye"),
]


@seeded([b"".join(frame.serialize(mask=True) for frame in _SOCKET)])
def websocket_frames(data):
    """To the `websockets` package, what is passed on is the messages that were checked, and no other data."""

    async def relay():
        client = websocket._Side(None, _Recorded(data), ConnectionType.SERVER)
        host, checked = websocket._Side(None, _Recorded(), ConnectionType.CLIENT), []
        with suppress(WireError, Refused, websocket._Closed):
            async for event, content in client.received():
                checked += [content] * isinstance(event, Message)
                await host.pass_on(event, content)
        assert _whole_messages(SERVER, host.wire.sent) == checked

    _LOOP.run_until_complete(relay())


TARGETS = (http2_heads, http2_frames, grpc_messages, websocket_frames)
