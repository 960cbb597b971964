import asyncio
import gzip
import random
import zlib

import brotli
import pytest

from secrets_broker import pacing
from secrets_broker.decoding import PIECE, zstd
from secrets_broker.scrubbing import Scrubber
from sluicegate.enforcer.release import Release
from sluicegate.reasons import Reason, Refused
from sluicegate.store import StoreError
from tests.support.releases import each_of, head_of, release_of

SECRET = b"real-token-8Hq2Zx71LmNw"
MASK = b"*" * len(SECRET)
NOISE = random.Random(1).randbytes(3000)
CODINGS = {
    "gzip": ("gzip", gzip.compress),
    "gzip, two members": ("GZIP", lambda data: gzip.compress(data[:3010]) + gzip.compress(data[3010:])),
    "deflate": ("deflate", zlib.compress),
    "raw deflate": ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "br": ("br", lambda data: brotli.compress(data, quality=2)),
    "zstd": ("zstd", zstd.compress),
    "zstd, two frames": ("zstd", lambda data: zstd.compress(data[:3010]) + zstd.compress(data[3010:])),
}
each_coding = pytest.mark.parametrize(("coding", "compress"), CODINGS.values(), ids=CODINGS)


def release(**options):
    scrubber = Scrubber()
    scrubber.settle([SECRET.decode()])
    return release_of(scrubber, **options)


def whole(body, *headers, **options):
    head, body = asyncio.run(release(**options).http(head_of(headers), body))
    return head.headers, body


def cut(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def streamed(chunks, *headers):
    async def run():
        head, pieces = await release().http_stream(head_of(headers), each_of(chunks))
        return head.headers, [piece async for piece in pieces]

    return asyncio.run(run())


def test_headers_and_a_plain_body_are_masked():
    headers, body = whole(b"key " + SECRET, ("Location", f"/?key={SECRET.decode()}"), ("Content-Length", "27"))
    assert headers == (("Location", f"/?key={MASK.decode()}"), ("Content-Length", "27"))
    assert body == b"key " + MASK


@each_coding
def test_a_compressed_body_with_a_secret_leaves_decoded(coding, compress):
    sent = compress(NOISE + SECRET + NOISE)
    headers, body = whole(sent, ("Content-Encoding", coding), ("content-length", str(len(sent))))
    assert body == NOISE + MASK + NOISE
    assert headers == (("content-length", str(len(body))),)


@each_coding
def test_a_compressed_body_with_no_secret_leaves_byte_for_byte(coding, compress):
    sent = compress(NOISE * 2)
    assert whole(sent, ("Content-Encoding", coding)) == ((("Content-Encoding", coding),), sent)


@each_coding
@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_a_stream_is_decoded_and_masked_however_it_is_cut(coding, compress, size):
    sent = cut(compress(NOISE + SECRET + NOISE + SECRET), size)
    headers, pieces = streamed(sent, ("Content-Encoding", coding), ("Content-Length", "1"))
    assert headers == ()
    assert b"".join(pieces) == NOISE + MASK + NOISE + MASK


@each_coding
def test_a_bomb_streams_in_bounded_pieces(coding, compress):
    sizes = [len(piece) for piece in streamed(cut(compress(bytes(8_000_000)), 65536), ("Content-Encoding", coding))[1]]
    assert sum(sizes) == 8_000_000
    assert min(sizes) > 0
    assert max(sizes) <= 2 * PIECE


@each_coding
@pytest.mark.parametrize("damage", [lambda body: body[:-3], lambda body: body + SECRET], ids=["short", "trailing"])
def test_a_damaged_stream_is_an_error_and_not_a_short_body(coding, compress, damage):
    with pytest.raises(Refused) as refused:
        streamed(cut(damage(compress(NOISE * 2)), 1000), ("Content-Encoding", coding))
    assert refused.value.finding.reason == Reason.UNKNOWN_ENCODING


def test_a_compressed_event_leaves_as_soon_as_it_is_flushed():
    deflater, events = zlib.compressobj(wbits=31), [b"data: one\n\n", b"data: two\n\n"]
    sent = [deflater.compress(event) + deflater.flush(zlib.Z_SYNC_FLUSH) for event in events]
    assert streamed([*sent, deflater.flush()], ("Content-Encoding", "gzip"))[1] == events


def test_a_plain_stream_keeps_its_length():
    headers, pieces = streamed(cut(SECRET, 5), ("Content-Length", str(len(SECRET))))
    assert headers == (("Content-Length", str(len(SECRET))),)
    assert b"".join(pieces) == MASK


def test_a_response_with_no_body_keeps_its_headers():
    headers = (("Content-Encoding", "dcb"), ("Content-Length", "4096"))
    assert whole(b"", *headers) == (headers, b"")


@pytest.mark.parametrize(
    "headers",
    [
        [("Content-Encoding", "compress")],
        [("Content-Encoding", "gzip")],
        [("Content-Encoding", "gzip, br")],
        [("Content-Encoding", "br"), ("Content-Range", "bytes 5-9/100")],
    ],
)
def test_an_unreadable_body_is_refused_only_where_a_secret_could_be_in_it(headers):
    with pytest.raises(Refused) as refused:
        whole(NOISE, *headers)
    assert refused.value.finding.reason == Reason.UNKNOWN_ENCODING
    assert whole(NOISE, *headers, has_secret=False) == (tuple(headers), NOISE)


def test_a_transfer_coding_is_decoded_too():
    assert whole(gzip.compress(SECRET * 9), ("Transfer-Encoding", "gzip, chunked"))[1] == MASK * 9


def test_a_body_too_large_to_hold_decoded_is_refused_when_it_needs_masking():
    with pytest.raises(Refused) as refused:
        whole(zstd.compress(SECRET + bytes(70 << 20)), ("Content-Encoding", "zstd"))
    assert refused.value.finding.reason == Reason.TOO_LARGE


@pytest.mark.parametrize("headers", [[], [("Content-Encoding", "gzip")]])
def test_the_scanner_sees_the_head_and_the_whole_text(headers):
    seen = []

    async def inspect(piece):
        seen.append(piece)

    text = b"before " + SECRET + b" real"
    whole(gzip.compress(text) if headers else text, *headers, scan=inspect)
    assert seen[0].startswith(b"OK\r\n")
    assert b"".join(seen[1:]) == text


def test_cookies_are_dropped_when_asked():
    assert whole(b"", ("Set-Cookie", "sid=1"), ("A", "b"), drop_cookies=True)[0] == (("A", "b"),)
    assert whole(b"", ("Set-Cookie", "sid=1"))[0] == (("Set-Cookie", "sid=1"),)


async def _all(pieces):
    return b"".join([piece async for piece in pieces])


async def _as_http_stream(release, text):
    return await _all((await release.http_stream(head_of(()), each_of([text])))[1])


async def _as_http(release, text):
    return (await release.http(head_of(()), text))[1]


async def _as_json(release, text):
    return (await release.json({"text": text.decode()}))["text"].encode()


WAYS = {
    "http": _as_http,
    "http stream": _as_http_stream,
    "json": _as_json,
    "text": lambda release, text: release.text(text),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_promise_2_every_way_back_labels_then_scans_then_masks(way):
    steps, scrubber = [], Scrubber()
    scrubber.settle([SECRET.decode()])

    async def label():
        steps.append("label")

    async def scan(piece):
        steps.append(piece)

    assert asyncio.run(way(Release(label, lambda: scan, scrubber), b"key " + SECRET)) == b"key " + MASK
    assert steps[0] == "label"
    assert b"key " + SECRET in steps


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_promise_2_nothing_comes_back_if_the_label_is_not_stored(way):
    async def label():
        raise StoreError("down")

    with pytest.raises(StoreError):
        asyncio.run(way(Release(label, lambda: None, Scrubber()), b"text"))


@pytest.mark.parametrize("secret", ["password", "correct horse battery", "!#$%^&*("])
@pytest.mark.parametrize("way", ["text", "json", "http", "stream"])
def test_others_get_turns_while_a_secret_of_common_words_is_masked(monkeypatch, secret, way):
    monkeypatch.setattr(pacing, "_TURN_SECONDS", -1)
    scrubber = Scrubber()
    scrubber.settle([secret])
    line = f"horse%20battery, {secret}, correct\\n pass&amp;word " + "x" * 200
    body, slow = line.encode() * 300, release_of(scrubber)

    async def released():
        if way == "json":
            return "".join((await slow.json({"rows": [line] * 300}))["rows"]).encode()
        if way == "stream":
            return b"".join([piece async for piece in (await slow.http_stream(head_of(()), each_of([body])))[1]])
        return await slow.text(body) if way == "text" else (await slow.http(head_of(()), body))[1]

    async def run():
        masking, turns = asyncio.create_task(released()), 0
        while not masking.done():
            turns += 1
            await asyncio.sleep(0)
        return masking.result(), turns

    clean, turns = asyncio.run(run())
    assert clean == body.replace(secret.encode(), b"*" * len(secret))
    assert turns > len(body) // 8192


def test_a_long_secret_with_no_ascii_letter_is_masked_wherever_it_stands():
    secret, scrubber = "пароль" * 9, Scrubber()
    scrubber.settle([secret])
    for before in range(256 * 1024 - 110, 256 * 1024, 9):
        assert scrubber.text(" " * before + secret).lstrip() == "*" * len(secret.encode())


@pytest.mark.parametrize("spelled", [SECRET.hex(), SECRET.hex().upper()])
def test_hex_is_masked_in_either_case(spelled):
    assert whole(b"0x" + spelled.encode())[1] == b"0x" + MASK * 2
