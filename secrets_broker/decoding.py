"""Undoes a response's content coding as it streams, in pieces of bounded size whatever the compression ratio."""

import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import brotli

from secrets_broker.errors import Truncated, Undecodable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE = 256 * 1024
_SLICE = 16 * 1024
"""Input is taken in slices, since each new gzip member or zstd frame copies what is left of it."""


class _Coding(Protocol):
    def feed(self, data: bytes) -> Iterator[bytes]: ...

    @property
    def finished(self) -> bool: ...


class _Gzip:
    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
            yield from _inflated(self._inflater, data)
            data = self._inflater.unused_data

    @property
    def finished(self) -> bool:
        return self._inflater.eof


class _Deflate:
    """Servers send this coding both with its zlib wrapper and without, and clients accept both."""

    def __init__(self) -> None:
        self._start = b""
        self._inflater: zlib._Decompress | None = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._inflater is None:
            data = self._start = self._start + data
            if len(data) < 2:
                return
            wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
        yield from _inflated(self._inflater, data)
        if self._inflater.unused_data:
            raise Undecodable

    @property
    def finished(self) -> bool:
        return self._inflater is not None and self._inflater.eof


def _inflated(inflater: "zlib._Decompress", data: bytes) -> Iterator[bytes]:
    while piece := inflater.decompress(data, PIECE):
        yield piece
        if inflater.eof:
            return
        data = inflater.unconsumed_tail


class _Brotli:
    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    def feed(self, data: bytes) -> Iterator[bytes]:
        while (piece := self._decoder.process(data, output_buffer_limit=PIECE)) or not self._wants_input():
            yield piece
            data = b""

    def _wants_input(self) -> bool:
        return bool(self._decoder.can_accept_more_data())

    @property
    def finished(self) -> bool:
        return bool(self._decoder.is_finished())


class _Zstd:
    def __init__(self) -> None:
        self._decoder = zstd.ZstdDecompressor()

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._decoder.eof:
                self._decoder = zstd.ZstdDecompressor()
            yield self._decoder.decompress(data, PIECE)
            while not (self._decoder.eof or self._decoder.needs_input):
                yield self._decoder.decompress(b"", PIECE)
            data = self._decoder.unused_data

    @property
    def finished(self) -> bool:
        return self._decoder.eof


_CODINGS: dict[str, Callable[[], _Coding]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}


def can_decode(codings: Sequence[str]) -> bool:
    """Stacked codings aren't read: the outer one could inflate to endless input for which the inner gives nothing."""
    return len(codings) == 1 and codings[0] in _CODINGS


class Decoder:
    """Decodes one body."""

    def __init__(self, coding: str) -> None:
        self._coding = _CODINGS[coding]()
        self._started = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._started = self._started or bool(data)
        try:
            for start in range(0, len(data), _SLICE):
                yield from filter(None, self._coding.feed(data[start : start + _SLICE]))
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Undecodable from None

    def finish(self) -> None:
        if self._started and not self._coding.finished:
            raise Truncated
