"""The parsers of heads, by example and against mitmproxy's."""

import random

import h11._receivebuffer
import pytest

from fuzz.heads import TARGETS
from sluicegate.proxy.http1.fields import CHUNKED, UNTIL_CLOSED
from sluicegate.proxy.http1.heads import Origin, read_request
from sluicegate.proxy.http1.response_heads import read_response
from sluicegate.proxy.receive_buffer import ReceiveBuffer
from sluicegate.reasons import Reason, Refused

TUNNEL = Origin("https", 443, ("a.example",))
PIECES = [
    *(bytes([byte]) for byte in b" \t\r\n\0\v\f\x1c\x7f\x85\xa0\xff:,;+-_0159/?#@[].%*"),
    *(b"\r\n", b"\r\n ", b"chunked", b"identity", b"gzip,", b"://", b"HEAD", b"\r\nHost: a.example"),
    *(b"\r\nContent-Length: 3", b"\r\nTransfer-Encoding: chunked", b"\r\nConnection: close"),
]


def mutated(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(1, len(data) + 1)
        data[at : at + chance.choice((0, 0, 1, 3))] = chance.choice([b"", *PIECES])
    return bytes(data)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_what_is_accepted_reads_as_it_does_to_mitmproxy(target):
    chance = random.Random(1)
    for _ in range(3000):
        target.run(mutated(chance.choice(target.seeds), chance))


@pytest.mark.parametrize(
    ("header", "request_size", "response_size"),
    [(b"Content-Length: 3", 3, 3), (b"Transfer-Encoding: chunked", CHUNKED, CHUNKED), (b"X-A: 1", 0, UNTIL_CLOSED)],
)
def test_a_head_gives_its_bodys_size(header, request_size, response_size):
    assert read_request([b"POST / HTTP/1.1", b"Host: a.example", header], TUNNEL).size == request_size
    assert read_response([b"HTTP/1.1 200 OK", header], "POST").size == response_size


@pytest.mark.parametrize(
    "lines",
    [
        b"Content-Length: 3\nTransfer-Encoding: chunked",
        b"Content-Length: 3\nContent-Length: 3",
        b"Content-Length: +3",
        b"Content-Length: 03",
        b"Content-Length: \xb2",
        b"Content-Length: " + b"9" * 5000,
        b"Content-Length:",
        b"Content-Length : 3",
        b"Transfer-Encoding: identity",
        b"Transfer-Encoding: chunked, chunked",
        b"Transfer-Encoding:\vchunked",
        b"X-A: 1\n Content-Length: 3",
        b"X-A: 1\rContent-Length: 3",
        b"X(A): 1",
        b": 1",
        b"X-A: a" + b" " * 60_000 + b"\0",
    ],
    ids=lambda lines: repr(lines[:50]),
)
def test_a_request_that_could_be_read_in_two_ways_is_refused(lines):
    with pytest.raises(Refused) as caught:
        read_request([b"POST / HTTP/1.1", b"Host: a.example", *lines.split(b"\n")], TUNNEL)
    assert caught.value.finding.reason is Reason.AMBIGUOUS_REQUEST


def test_the_buffer_cuts_lines_where_h11s_does_however_they_arrive():
    chance = random.Random(1)
    ours, theirs = ReceiveBuffer(), h11._receivebuffer.ReceiveBuffer()
    for _ in range(20_000):
        arrived = bytes(chance.choices(b"\r\r\n\na", k=chance.randint(0, 3)))
        ours += arrived
        theirs += arrived
        name, *count = chance.choice([("lines",), ("lines",), ("next_line",), ("at_most", 2)])
        assert getattr(ours, f"maybe_extract_{name}")(*count) == getattr(theirs, f"maybe_extract_{name}")(*count)
        assert ours == bytes(theirs)


def test_a_destination_that_passed_in_one_tunnel_is_checked_again_in_another():
    lines = [b"GET / HTTP/1.1", b"Host: a.example"]
    assert read_request(lines, TUNNEL).request.host == "a.example"
    with pytest.raises(Refused) as caught:
        read_request(lines, Origin("https", 443, ("b.example",)))
    assert caught.value.finding.reason is Reason.HOST_MISMATCH
