"""Step 8: one response on its way back, with every secret masked."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from secrets_broker.decoding import PIECE, Decoder, can_decode
from secrets_broker.errors import Truncated, Undecodable
from secrets_broker.http import Headers, replacing, values_of, without
from secrets_broker.scrubbing import Scrubber
from sluicegate.payloads import MAX_BODY
from sluicegate.reasons import Reason, Refused

_MAX_SEARCHED = 16 * MAX_BODY
"""How far a buffered response is inflated to look for secrets. A few kilobytes of Brotli can stand for terabytes."""
_NO_CODING = ("", "identity", "chunked", "none", "utf-8")
"""The last two are slips that APIs make, for a body that is plain."""


class Release:
    """Use `whole` for a buffered response or one with no body, and `start` then `feed` for a streamed one.

    `strict` refuses a response that can't be decoded, where otherwise it would pass as it came. `drop_cookies` is for
    a destination with a secret: a cookie that the secret earned is a credential too.
    """

    def __init__(
        self,
        scrubber: Scrubber,
        headers: Headers,
        *,
        strict: bool,
        inspect: Callable[[bytes], Awaitable[None]] | None = None,
        drop_cookies: bool = False,
    ) -> None:
        self.inspect = inspect
        self._scrubber = scrubber
        self._headers = without(headers, ("set-cookie",)) if drop_cookies else headers
        self._strict = strict
        self._codings = _codings(headers) if inspect or not scrubber.empty else []
        self._decoder: Decoder | None = None
        self._stream = scrubber.stream()

    async def whole(self, body: bytes) -> tuple[Headers, bytes]:
        headers = self._clean_headers()
        if not body:
            return headers, body
        if self._can_decode():
            if await self._hides_a_secret(body):
                plain = await self._decoded(body)
                return _framed(headers, len(plain)), plain
            return headers, self._scrubber.bytes(body)  # A gzip header has room for a file name and a comment.
        body = self._scrubber.bytes(body)
        if self.inspect:
            await self.inspect(body)
        return headers, body

    def start(self) -> Headers:
        """The headers of a streamed response. A compressed one leaves decoded, and so chunked."""
        headers = self._clean_headers()
        if not self._can_decode():
            return headers
        self._decoder = Decoder(self._codings[0])
        return _framed(headers, None)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """What may leave now, in bounded pieces, none of them empty. An empty chunk ends the body."""
        try:
            for piece in self._decoder.feed(chunk) if self._decoder else (chunk,):
                if clean := self._stream.feed(piece):
                    yield clean
            if not chunk:
                if self._decoder:
                    self._decoder.finish()
                if rest := self._stream.flush():
                    yield rest
        except Undecodable:
            raise _unreadable("is corrupt or cut short") from None

    def _clean_headers(self) -> Headers:
        joined = "\n".join([text for field in self._headers for text in field]).encode("latin-1", "replace")
        if self._scrubber.bytes(joined) is joined:
            return self._headers
        return tuple((self._clean_field(name), self._clean_field(value)) for name, value in self._headers)

    def _clean_field(self, text: str) -> str:
        return self._scrubber.bytes(text.encode("latin-1", "replace")).decode("latin-1")

    def _can_decode(self) -> bool:
        if not self._codings:
            return False
        # A range of a compressed body can't be decoded on its own.
        readable = can_decode(self._codings) and not values_of(self._headers, "content-range")
        if self._strict and not readable:
            raise _unreadable("is in an encoding that can't be read")
        return readable

    async def _hides_a_secret(self, body: bytes) -> bool:
        stream, size = self._scrubber.stream(), 0
        try:
            for piece in Decoder(self._codings[0]).feed(body):
                if (size := size + len(piece)) > _MAX_SEARCHED:
                    raise _too_large(_MAX_SEARCHED)
                await self._look_at(stream.feed(piece), pause=size > PIECE)
        except Undecodable:
            if self._strict or stream.found:
                raise _unreadable("is corrupt") from None
        await self._look_at(stream.flush(), pause=False)
        return stream.found

    async def _look_at(self, piece: bytes, *, pause: bool) -> None:
        if self.inspect and piece:
            await self.inspect(piece)
        if pause:
            await asyncio.sleep(0)

    async def _decoded(self, body: bytes) -> bytes:
        decoder, stream, plain = Decoder(self._codings[0]), self._scrubber.stream(), bytearray()
        for piece in decoder.feed(body):
            plain += stream.feed(piece)
            if len(plain) > MAX_BODY:
                raise _too_large(MAX_BODY)
            await asyncio.sleep(0)
        try:
            decoder.finish()
        except Truncated:
            raise _unreadable("is cut short") from None
        return bytes(plain + stream.flush())


def _codings(headers: Headers) -> list[str]:
    listed = ",".join(values_of(headers, "content-encoding") + values_of(headers, "transfer-encoding"))
    return [coding for part in listed.lower().split(",") if (coding := part.strip()) not in _NO_CODING]


def _framed(headers: Headers, length: int | None) -> Headers:
    """The headers of the body once it is decoded."""
    kept = without(headers, ("content-encoding", "transfer-encoding", "content-md5", "content-digest", "digest"))
    if length is None:
        return (*without(kept, ("content-length",)), ("Transfer-Encoding", "chunked"))
    return replacing(kept, "Content-Length", str(length))


def _unreadable(how: str) -> Refused:
    return Refused(
        Reason.UNKNOWN_ENCODING,
        f"The request was sent, but the response {how}, so it can't be checked for secrets.",
        "Ask for identity, gzip, deflate, br or zstd in Accept-Encoding, and for no range of a compressed body.",
    )


def _too_large(limit: int) -> Refused:
    return Refused(
        Reason.TOO_LARGE,
        f"The request was sent, but the response inflates to more than {limit >> 20} MB.",
        "Ask for it uncompressed, with Accept-Encoding: identity.",
    )
