"""gRPC over HTTP/2: its messages, each of which is handled whole, and refusals as its statuses."""

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import quote

from secrets_broker.decoding import Decoder, can_decode
from secrets_broker.errors import Undecodable
from secrets_broker.http import GRPC_PREFIX, Headers, Response, values_of
from sluicegate.enforcer import Permit, Refusal, ResponseHead
from sluicegate.proxy import limits
from sluicegate.proxy.bodies import Body
from sluicegate.proxy.faults import message_too_large
from sluicegate.proxy.held_bytes import HeldBytes
from sluicegate.proxy.http1.fields import CHUNKED
from sluicegate.reasons import Reason, Refused

_PERMISSION_DENIED, _RESOURCE_EXHAUSTED, _UNAVAILABLE, _UNAUTHENTICATED = 7, 8, 14, 16
_STATUSES = {
    Reason.RATE_LIMITED: _RESOURCE_EXHAUSTED,
    Reason.TOO_LARGE: _RESOURCE_EXHAUSTED,
    Reason.UPSTREAM_FAILED: _UNAVAILABLE,
    Reason.STORE_UNAVAILABLE: _UNAVAILABLE,
    Reason.SECRET_UNAVAILABLE: _UNAVAILABLE,
    Reason.BAD_TOKEN: _UNAUTHENTICATED,
    Reason.NO_SESSION: _UNAUTHENTICATED,
}
_UNESCAPED = "".join(map(chr, range(0x20, 0x7F))).replace("%", "")


def status_of(refusal: Refusal) -> Headers:
    status = str(_STATUSES.get(refusal.reason, _PERMISSION_DENIED))
    return (("grpc-status", status), ("grpc-message", quote(refusal.text, _UNESCAPED)), *refusal.headers)


def refusal_response(refusal: Refusal) -> Response:
    return Response(200, (("content-type", "application/grpc"), *status_of(refusal)), b"")


def head_of_messages(head: ResponseHead) -> ResponseHead:
    """A message inside a compressed body could be compressed again, and hide a secret."""
    if head.coding(strict=True):
        message = "The request was sent, but its gRPC response is compressed as a whole, so it can't be checked."
        raise Refused(Reason.UNKNOWN_ENCODING, message, "Leave Accept-Encoding out of a gRPC call.")
    return head.decoded(None)


def with_valid_binary(headers: Headers) -> Headers:
    """A mask's stars aren't base64, and a client would lose the call's status over them. They become zeros."""
    return tuple([(name, value.replace("*", "A") if name.endswith("-bin") else value) for name, value in headers])


class Messages:
    """A `bodies.Body` whose every piece is one whole message. It is inflated, so that secrets can be found in it."""

    size = CHUNKED

    def __init__(self, body: Body, headers: Headers, held: HeldBytes) -> None:
        self._body = body
        self._codings = values_of(headers, "grpc-encoding")
        self._held = held
        self._arrived = bytearray()

    @property
    def done(self) -> bool:
        return self._body.done and not self._arrived

    @property
    def trailers(self) -> Headers:
        return self._body.trailers

    async def read(self, seconds: float) -> bytes:
        arrived = self._arrived
        self._held.release()
        if arrived:
            await asyncio.sleep(0)  # One piece may hold thousands of messages.
        while len(arrived) < (end := GRPC_PREFIX + _stated_length(arrived)):
            if self._body.done:
                if arrived:
                    raise _malformed("is cut short")
                return b""
            self._held.grow(arrived, await self._body.read(seconds))
        is_compressed, message = arrived[0], bytes(arrived[GRPC_PREFIX:end])
        del arrived[:end]
        return _framed(await self._inflated(message) if is_compressed else message)

    async def released(self, permit: Permit) -> AsyncIterator[bytes]:
        """For a response. No part of a message waits for the next, which may only come once this one is answered."""
        while framed := await self.read(limits.MESSAGE_QUIET_SECONDS):
            yield _framed(await permit.release_text(framed[GRPC_PREFIX:]))

    async def _inflated(self, message: bytes) -> bytes:
        if not can_decode(self._codings):
            fix = "Use no compression, or gzip or deflate."
            raise Refused(Reason.UNKNOWN_ENCODING, "A gRPC message is compressed in a way that can't be read.", fix)
        decoder, plain = Decoder(self._codings[0]), bytearray()
        try:
            for piece in decoder.feed(message):
                if len(plain) + len(piece) > limits.MESSAGE_BYTES:
                    raise message_too_large()
                self._held.grow(plain, piece)
                await asyncio.sleep(0)
            decoder.finish()
        except Undecodable:
            raise _malformed("is corrupt") from None
        return bytes(plain)


def _stated_length(arrived: bytearray) -> int:
    if len(arrived) < GRPC_PREFIX:
        return 0
    if arrived[0] > 1:
        raise _malformed("has no valid prefix")
    if (length := int.from_bytes(arrived[1:GRPC_PREFIX])) > limits.MESSAGE_BYTES:
        raise message_too_large()
    return length


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(GRPC_PREFIX) + message


def _malformed(how: str) -> Refused:
    return Refused(Reason.MALFORMED_BODY, f"A gRPC message {how}.", "Use application/grpc only for gRPC.")
