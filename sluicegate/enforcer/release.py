"""Step 8: the only way in which anything comes back, whatever its protocol.

Each public method of Release does three things, in this order:

1. It labels the sessions, on disk (promise 2). Where that turns on who wrote the content, a review reads it now, and
   either labels them or hides the stranger's text.
2. It scans the content, if the scanner is on. That may label them too.
3. It masks every secret (promise 5).

If one of them fails, the method raises and has released nothing more.
"""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from itertools import batched, chain
from typing import Any, Protocol, cast

from secrets_broker.decoding import PIECE, Decoder
from secrets_broker.errors import Truncated, Undecodable
from secrets_broker.http import without
from secrets_broker.pacing import Pace, Work, finished
from secrets_broker.scrubbing import Scrubber
from sluicegate.enforcer.response_heads import ResponseHead, unreadable
from sluicegate.payloads import MAX_BODY
from sluicegate.reasons import Reason, Refused

type Scan = Callable[[bytes], Awaitable[None]]

_VALUES_A_STEP = 2048
_MAX_SEARCHED = 16 * MAX_BODY
"""How far a buffered response is inflated to look for secrets. A few kilobytes of Brotli can stand for terabytes."""
_MAX_REVIEWED = 8 << 20
"""How much of a streamed response is held for a review. A longer one isn't read."""


class Review(Protocol):
    def waits_for(self, head: ResponseHead) -> bool: ...

    async def reviewed[R: dict[str, Any] | str](self, result: R) -> R: ...

    async def unread(self) -> None: ...


class Release:
    """`new_scan` gives None where nothing is scanned. The last two arguments are for HTTP.

    From a destination that `has_secret`, a response that can't be decoded is refused, where otherwise it would pass as
    it came. `drop_cookies` is for the same destinations: a cookie that the secret earned is a credential too.
    """

    def __init__(
        self,
        label: Callable[[], Awaitable[None]],
        new_scan: Callable[[], Scan | None],
        scrubber: Scrubber,
        *,
        review: Review | None = None,
        has_secret: bool = False,
        drop_cookies: bool = False,
    ) -> None:
        self._label = label
        self._new_scan = new_scan
        self._scan = new_scan()
        self._review = review
        self._scrubber = scrubber
        self._pace = Pace()
        self._strict = has_secret or self._scan is not None
        self._drop_cookies = drop_cookies

    async def text(self, text: bytes) -> bytes:
        await self._label()
        await self._unread()
        return await self._scanned_and_masked(text)

    async def json(self, message: dict[str, Any]) -> dict[str, Any]:
        await self._label()
        if self._review:
            message = await self._review.reviewed(message)
        if self._scan:
            # Structured content usually repeats the text. As a view of its own, what is in both counts once.
            rest = [value for key, value in message.items() if key != "structuredContent"]
            for scan, view in ((self._scan, rest), (self._new_scan(), message.get("structuredContent"))):
                if scan and (texts := await self._pace.finished(_texts(view))):
                    await scan("\n".join(texts).encode(errors="replace"))
        if self._scrubber.empty or not await self._pace.finished(_holds_a_secret(self._scrubber, message)):
            return message
        return await self._pace.finished(_masking(self._scrubber, message))

    async def http(self, head: ResponseHead, body: bytes) -> tuple[ResponseHead, bytes]:
        """A compressed body leaves as it came, unless it holds a secret. Then it leaves decoded."""
        head = await self._head(head)
        if self._review and body:
            head, body = await self._reviewed(self._review, head, body)
        if not body:
            return head, body
        if (coding := self._coding(head)) is None:
            return head, await self._scanned_and_masked(body)
        if await self._hides_a_secret(coding, body):
            plain = await self._decoded(coding, body)
            return head.decoded(len(plain)), plain
        # A gzip header has room for a file name and a comment.
        return head, await self._pace.finished(self._scrubber.masking(body))

    async def http_stream(
        self, head: ResponseHead, body: AsyncIterable[bytes]
    ) -> tuple[ResponseHead, AsyncIterator[bytes]]:
        """The body leaves decoded, in bounded pieces, none of them empty."""
        if self._review and self._review.waits_for(head):
            pieces, begun = aiter(body), bytearray()
            while len(begun) <= _MAX_REVIEWED and (piece := await anext(pieces, None)) is not None:
                begun += piece
            if len(begun) <= _MAX_REVIEWED:
                head, whole = await self.http(head.with_length(len(begun)), bytes(begun))
                return head, _chained(whole, None)
            body = _chained(bytes(begun), pieces)
        head = await self._head(head)
        await self._unread()
        coding = self._coding(head)
        return head.decoded(None) if coding else head, self._http_pieces(body, Decoder(coding) if coding else None)

    async def _head(self, head: ResponseHead) -> ResponseHead:
        text = head.text()
        await self._label()
        if self._review and head.names_content():
            await self._unread()
        is_clean = await self._scanned_and_masked(text) is text
        if self._drop_cookies:
            head = ResponseHead(head.status, head.phrase, without(head.headers, ("set-cookie",)))
        return head if is_clean else head.with_each_field(self._scrubber.bytes)

    async def _reviewed(self, review: Review, head: ResponseHead, body: bytes) -> tuple[ResponseHead, bytes]:
        try:
            coding = head.coding(strict=True)
            text = (await self._decoded(coding, body) if coding else body).decode()
        except (Refused, Undecodable, UnicodeError):
            await review.unread()
            return head, body
        if (reviewed := await review.reviewed(text)) is text:
            return head, body
        body = reviewed.encode(errors="backslashreplace")
        return head.decoded(len(body)), body

    async def _unread(self) -> None:
        if self._review:
            await self._review.unread()

    async def _http_pieces(self, body: AsyncIterable[bytes], decoder: Decoder | None) -> AsyncIterator[bytes]:
        masking = self._scrubber.stream()
        try:
            async for arrived in body:
                await self._unread()
                await self._label()  # A stream can outlast the sessions that it began with.
                for number, piece in enumerate(decoder.feed(arrived) if decoder else (arrived,)):
                    await self._look_at(piece, pause=number > 0)
                    if clean := await self._pace.finished(masking.feeding(piece)):
                        yield clean
            if decoder:
                decoder.finish()
        except Undecodable:
            raise unreadable("is corrupt or cut short") from None
        await self._label()
        if rest := masking.flush():
            yield rest

    async def _scanned_and_masked(self, text: bytes) -> bytes:
        await self._look_at(text, pause=False)
        if self._scrubber.is_plainly_clean(text):
            return text
        return await self._pace.finished(self._scrubber.masking(text))

    async def _look_at(self, piece: bytes, *, pause: bool) -> None:
        """`pause` gives other connections a turn: a few compressed bytes can stand for any number of pieces."""
        if self._scan and piece:
            await self._scan(piece)
        if pause:
            await asyncio.sleep(0)

    def _coding(self, head: ResponseHead) -> str | None:
        return head.coding(strict=self._strict) if self._scan or not self._scrubber.empty else None

    async def _hides_a_secret(self, coding: str, body: bytes) -> bool:
        masking, size = self._scrubber.stream(), 0
        try:
            for piece in Decoder(coding).feed(body):
                if (size := size + len(piece)) > _MAX_SEARCHED:
                    raise _too_large(_MAX_SEARCHED)
                await self._look_at(piece, pause=size > PIECE)
                await self._pace.finished(masking.feeding(piece))
        except Undecodable:
            if self._strict or masking.found:
                raise unreadable("is corrupt") from None
        masking.flush()
        return masking.found

    async def _decoded(self, coding: str, body: bytes) -> bytes:
        decoder, masking, plain = Decoder(coding), self._scrubber.stream(), bytearray()
        for piece in decoder.feed(body):
            plain += await self._pace.finished(masking.feeding(piece))
            if len(plain) > MAX_BODY:
                raise _too_large(MAX_BODY)
            await asyncio.sleep(0)
        try:
            decoder.finish()
        except Truncated:
            raise unreadable("is cut short") from None
        return bytes(plain + masking.flush())


async def _chained(first: bytes, rest: AsyncIterator[bytes] | None) -> AsyncIterator[bytes]:
    if first:
        yield first
    while rest and (piece := await anext(rest, None)) is not None:
        yield piece


def masked[T](scrubber: Scrubber, value: T) -> T:
    """A copy of bytes, text or a JSON value, with its secrets masked."""
    return finished(_masking(scrubber, value))


def _masking[T](scrubber: Scrubber, value: T) -> Work[T]:
    if scrubber.empty:
        return value
    clean: Any = value
    match value:
        case bytes():
            clean = yield from scrubber.masking(value)
        case str():
            clean = yield from scrubber.masking_text(value)
        case list():
            clean = []
            yield
            for item in value:
                clean.append((yield from _masking(scrubber, item)))
        case dict():
            clean = {}
            yield
            for key, item in value.items():
                clean[(yield from _masking(scrubber, key))] = yield from _masking(scrubber, item)
        case _:
            yield
    return cast(T, clean)


def _holds_a_secret(scrubber: Scrubber, value: Any) -> Work[bool]:
    """It is quicker than a masked copy, and takes less memory, since the same short strings come again and again."""
    for texts in batched((yield from _texts(value)), _VALUES_A_STEP):
        for text in set(texts):
            if (yield from scrubber.masking_text(text)) is not text:
                return True
        yield
    return False


def _texts(value: Any) -> Work[list[str]]:
    """The strings and keys of a JSON value, in their order."""
    texts: list[str] = []
    unfinished: list[Iterator[Any]] = [iter([value])]
    seen = 0
    while unfinished:
        for item in unfinished[-1]:
            if not (seen := seen + 1) % _VALUES_A_STEP:
                yield
            if isinstance(item, str):
                texts.append(item)
            elif isinstance(item, (dict, list)):
                unfinished.append(chain.from_iterable(item.items()) if isinstance(item, dict) else iter(item))
                break
        else:
            unfinished.pop()
    return texts


def _too_large(limit: int) -> Refused:
    return Refused(
        Reason.TOO_LARGE,
        f"The request was sent, but the response inflates to more than {limit >> 20} MB.",
        "Ask for it uncompressed, with Accept-Encoding: identity.",
    )
