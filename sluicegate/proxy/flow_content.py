"""What a flow may hold of the traffic: text within a limit, with every secret and token masked."""

import binascii
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from mitmproxy import http

from secrets_broker.decoding import Decoder, can_decode
from secrets_broker.errors import Undecodable
from secrets_broker.http import Headers, values_of
from sluicegate.payloads import describe_mail
from sluicegate.reasons import Refused

SHOWN_BYTES = 256 * 1024
"""A longer body is left off the flow."""
NOT_KEPT = b"(This body isn't kept: it is too long, or in an encoding that can't be read.)"
WITHHELD = b"(This isn't kept: it holds a secret or a token in base64.)"

_TOKEN = re.compile(rb"(sg[a-z](?:_|%5f))(?:[0-9a-f]{64}|[0-9a-f]{8,63}\Z)", re.IGNORECASE)
"""A stream may have got as far as the middle of one."""
_BASE64 = re.compile(rb"[\w+/-]{24,}")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_JSON = json.JSONEncoder(ensure_ascii=False, default=str)


class Masked:
    """A token is masked wherever it stands: a server may put its own in a URL, and a host may echo that."""

    def __init__(self, mask_secrets: Callable[[bytes], bytes]) -> None:
        self._mask_secrets = mask_secrets

    def data(self, data: bytes) -> bytes:
        """Base64 is opened once, as it is in the search for a leaked secret."""
        clean = self._plain(data)
        runs = (run[: len(run) // 4 * 4].translate(_URL_SAFE) for run in _BASE64.findall(clean))
        opened = b" ".join(map(binascii.a2b_base64, runs))
        return WITHHELD if opened and self._plain(opened) != opened else clean

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="backslashreplace")).decode(errors="replace")

    def headers(self, headers: Headers) -> http.Headers:
        """Less the content-encoding, since `body` undoes it."""
        kept = (field for field in headers if field[0].lower() != "content-encoding")
        fields = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in kept]
        together = b" ".join(map(b" ".join, fields))
        if self.data(together) != together:
            fields = [(self.data(name), self.data(value)) for name, value in fields]
        return http.Headers(fields)

    def body(self, body: bytes | None, headers: Headers = ()) -> bytes:
        """It is decoded here, within the limit, as mitmproxy would inflate it with none."""
        listed = ",".join(values_of(headers, "content-encoding")).lower().split(",")
        codings = [coding for part in listed if (coding := part.strip()) not in ("", "identity")]
        if body and codings and len(body) <= SHOWN_BYTES:
            body = _decoded(body, codings)
        return NOT_KEPT if body is None or len(body) > SHOWN_BYTES else self.data(body)

    def json(self, value: Any) -> bytes:
        body = bytearray()
        for piece in _JSON.iterencode(value):
            body += piece.encode(errors="backslashreplace")
            if len(body) > SHOWN_BYTES:
                return NOT_KEPT
        return self.data(bytes(body))

    def mail(self, data: bytes) -> bytes:
        """Its headers and text are decoded first, or a token could stand in them in a form that isn't masked."""
        if len(data) <= SHOWN_BYTES:
            with suppress(Refused):
                return self.body("\n".join(_lines(describe_mail(data))).encode(errors="backslashreplace"))
        return NOT_KEPT

    def _plain(self, data: bytes) -> bytes:
        return _TOKEN.sub(lambda token: token[1].ljust(len(token[0]), b"*"), self._mask_secrets(data))


def _decoded(raw: bytes, codings: list[str]) -> bytes | None:
    if not can_decode(codings):
        return None
    decoder, body = Decoder(codings[0]), bytearray()
    with suppress(Undecodable):
        for piece in decoder.feed(raw):
            body += piece
            if len(body) > SHOWN_BYTES:
                return None
        decoder.finish()
        return bytes(body)
    return None


def _lines(part: dict[str, Any]) -> Iterator[str]:
    yield from (*part["headers"], "")
    for inner in part.get("parts", ()):
        yield from _lines(inner)
    if "text" in part:
        yield part["text"].replace("\r\n", "\n")
    elif "size" in part:
        yield f"({part['size']:,} bytes of {part['type']})\n"
