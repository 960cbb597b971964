"""What is read off a socket: heads, chunks, mail, and responses on their way through the scrubber."""

import asyncio
import base64
import gzip
import zlib
from contextlib import suppress
from email import message_from_bytes
from urllib.parse import quote, unquote_to_bytes

import brotli
import h11

from fuzz.target import must, seeded
from secrets_broker.decoding import PIECE, zstd
from secrets_broker.scrubbing import Scrubber
from sluicegate.proxy.http1.framing import LAST_CHUNK, Body, chunk, head_bytes, read_head
from sluicegate.proxy.http1.heads import Origin, read_request
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.scanner.plain_text import PlainText
from sluicegate.smtp.mail_data import split_tokens, unstuffed
from sluicegate.smtp.upstream import stuffed
from tests.support.releases import each_of, head_of, release_of

_SECRETS = ("key-0123/abc+d", "abc+d0123456", "aaaaaaaaab")
_SCRUBBER = Scrubber()
_SCRUBBER.settle(_SECRETS[:2])
_SCRUBBER.learn("rotating", _SECRETS[2])
_ECHO = b'{"a": "key-0123\\/abc+d0123456"} aaaaaaaaaaab Basic dTprZXktMDEyMy9hYmMrZA== key-0123%2Fabc%2Bd'
_CODINGS = ("gzip", "deflate", "br", "zstd")
_LOOP = asyncio.new_event_loop()


async def _read(data, origin):
    wire = Wire()
    wire.buffer += data
    wire.ended = True
    head = read_request(await read_head(wire, 1), origin)
    body, content = Body(wire, head.size), b""
    while not body.done:
        content += await body.read(1)
    return head, content


@seeded(
    [
        b"\0POST http://a.example:81/p?q=\xc3\xa9 HTTP/1.1\r\nHost: a.example:81\r\nContent-Length: 2\r\n"
        b"Connection: keep-alive, TE\r\nTE: trailers\r\nExpect: 100-continue\r\n\r\nhi",
        b"\1POST /p HTTP/1.1\r\nHost: A.example.\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\n0\r\nT: 1\r\n\r\n",
        b"\1GET /p HTTP/1.0\r\nUpgrade: h2c\r\n\r\n",
        b"\0CONNECT [::1]:443 HTTP/1.1\r\nHost: [::1]:443\r\n\r\n",
    ]
)
def heads(data):
    """What would be sent on is one whole request to h11, with the same target and body."""
    origin = Origin("https", 443, ("a.example",)) if data[:1] == b"\1" else None
    try:
        head, content = _LOOP.run_until_complete(_read(data[1:], origin))
    except WireError:
        return
    request = head.request
    if request.method == "CONNECT":
        return
    sent = head_bytes(f"{request.method} {request.target} HTTP/1.1", request.headers)
    server = h11.Connection(h11.SERVER, 1 << 20)
    server.receive_data(sent + (chunk(content) + LAST_CHUNK if head.size is None else content))
    with suppress(h11.RemoteProtocolError):
        assert server.next_event().target.decode() == request.target
        received = b""
        while isinstance(event := server.next_event(), h11.Data):
            received += event.data
        assert isinstance(event, h11.EndOfMessage) and received == content and not server.trailing_data[0]


def _cut(data):
    size = data[0] + 1 if data else 1
    return [data[start : start + size] for start in range(1, len(data), size)]


def _shows_a_secret(data):
    return any(secret.encode() in text for secret in _SECRETS for text in (data, unquote_to_bytes(data)))


@seeded([bytes([size]) + _ECHO for size in (0, 6, 40)])
def scrubber(data):
    """However a body is cut up, it comes out as long as it was and with no secret, and a word comes out the same."""
    stream, whole = _SCRUBBER.stream(), _SCRUBBER.bytes(data[1:])
    streamed = b"".join(map(stream.feed, _cut(data))) + stream.flush()
    assert len(whole) == len(streamed) == len(data[1:])
    assert not _shows_a_secret(whole) and not _shows_a_secret(streamed)
    assert streamed == whole or len(data[1:].split()) > 1


@seeded([b"", b"x" * 50, b"\xff%\\"])
def surrounded_secret(data):
    """Whatever stands around a secret, it is found inside wrapped base64 and when it is escaped twice."""
    text = data[: len(data) // 2] + _SECRETS[0].encode() + data[len(data) // 2 :]
    assert all(any(_SCRUBBER.finds(each)) for each in (base64.encodebytes(text), quote(quote(text, "")).encode()))


@seeded(
    [
        bytes([number, 9]) + compress(_ECHO)
        for number, compress in enumerate((gzip.compress, zlib.compress, brotli.compress, zstd.compress))
    ]
)
def responses(data):
    """A compressed response comes out in bounded pieces, with no secret."""
    head, out = head_of([("Content-Encoding", _CODINGS[sum(data[:1]) % 4])]), bytearray()

    async def release():
        _, pieces = await release_of(_SCRUBBER).http_stream(head, each_of(filter(None, _cut(data[1:]))))
        async for piece in pieces:
            assert len(piece) <= 3 * PIECE
            out.extend(piece)
            if len(out) > 4 * PIECE:
                return

    asyncio.run(release())
    assert not _shows_a_secret(bytes(out))


@seeded([b"\2" + 'Ign\\u006fre  \\n\\ud83d\\ude00 \\\\"\u00c9\u200b\uff41\U000e0041'.encode()])
def scanned_text(data):
    """However a body is cut up, the scanner reads the same text."""
    reader = PlainText()
    assert b"".join(map(reader.feed, _cut(data))) == PlainText().feed(data[1:])


@seeded(
    [
        b"To: a@corp.example\r\nX-Sluicegate-Session: sgs_1,\r\n =?utf-8?q?sgs=5F2?=\r\n\r\n..a\r\n..\r\nb\r\n",
        b"x-sluicegate-session: sgs_1\nTo: a@corp.example\n\n.a\nb\r\n",
    ]
)
def smtp_data(data):
    """What goes on to the mail service has no session header and no early end, and reads as what was judged."""
    _, mail = split_tokens(unstuffed(data))
    assert "x-sluicegate-session" not in message_from_bytes(mail)
    sent = b"".join(stuffed(mail))
    assert b"." not in sent.splitlines()
    assert must(lambda: unstuffed(sent)) == mail


TARGETS = (heads, scrubber, surrounded_secret, responses, scanned_text, smtp_data)
