"""Makes each flow safe to show and to save, before any other addon sees it."""

import re
from collections.abc import Callable
from contextlib import suppress

from mitmproxy import http

from secrets_broker.decoding import Decoder, can_decode
from secrets_broker.errors import Undecodable
from sluicegate.proxy.flow_copies import METADATA, SHOWN_BYTES

NOT_KEPT = b"(This body isn't kept: it is too long, or in an encoding that can't be read.)"

_TOKEN = re.compile(rb"(?<=sg[a-z]_)[0-9a-f]{64}")
_HIDDEN = b"*" * 64


class Display:
    """Bodies are decoded here, within a limit, as mitmproxy would inflate them with none.

    A token is masked wherever it stands: a server may put its own in a URL, and a host may echo that.
    """

    name = "sluicegate-display"

    def __init__(self, mask_secrets: Callable[[bytes], bytes]) -> None:
        self._mask_secrets = mask_secrets

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        self._show_body(flow.request)
        _mask_headers(flow.request)
        flow.request.data.path = _masked(flow.request.data.path)
        _mask_targets(flow)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            _mask_headers(flow.response)
            flow.response.data.reason = _masked(flow.response.data.reason)
        _mask_targets(flow)

    def response(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            self._show_body(flow.response)
        _mask_targets(flow)

    error = response

    def _show_body(self, message: http.Message) -> None:
        raw, message.raw_content = message.raw_content, NOT_KEPT
        listed = message.headers.pop("content-encoding", "").lower().split(",")
        codings = [coding for part in listed if (coding := part.strip()) not in ("", "identity")]
        body = _decoded(raw, codings) if raw and codings else raw
        if body is not None:
            message.raw_content = _masked(self._mask_secrets(body) if codings else body)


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


def _masked(data: bytes) -> bytes:
    return _TOKEN.sub(_HIDDEN, data)


def _mask_headers(message: http.Message) -> None:
    message.headers.fields = tuple((_masked(name), _masked(value)) for name, value in message.headers.fields)


def _mask_targets(flow: http.HTTPFlow) -> None:
    """At every hook, since a later decision replaces the first."""
    if decision := flow.metadata.get(METADATA):
        decision["targets"] = [[role, kind, _masked_text(value)] for role, kind, value in decision["targets"]]
        decision["removed"] = list(map(_masked_text, decision["removed"]))


def _masked_text(text: str) -> str:
    return _masked(text.encode(errors="replace")).decode()
