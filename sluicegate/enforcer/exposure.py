"""Finds a real secret in what a server or an agent sends. Neither should have one, so it has leaked."""

import binascii
import re
from collections.abc import Iterator
from dataclasses import replace

from secrets_broker.decoding import Decoder, can_decode
from secrets_broker.errors import Undecodable
from secrets_broker.http import Request, values_of, without
from secrets_broker.pacing import Pace, Work
from secrets_broker.scrubbing import Scrubber
from session_tagging.tokens import without_tokens
from sluicegate.enforcer.journal import MAX_TEXT
from sluicegate.payloads.limits import MAX_BODY, PIECE, body_too_large, too_large
from sluicegate.policy.actions import Action, Mail
from sluicegate.policy.plan import Plan
from sluicegate.reasons import Reason, Refused
from sluicegate.store.records import Entry

_BASE64_OR_SPACE = re.sub(rb"[^A-Za-z0-9+/]", b" ", bytes(range(256)).translate(bytes.maketrans(b"-_", b"+/")))
_LONG_RUN = re.compile(rb" ([^ ]{24,})")
_OVERLAP = 32 * 1024
_MOST_CODINGS = 3
_MOST_INFLATION = 1100
"""A little more than gzip can reach."""


def exposed(where: str) -> Refused:
    return Refused(
        Reason.SECRET_EXPOSED,
        f"A real secret, which only Sluicegate should have, stands in {where}.",
        "Tell the operator to rotate that key, since it has leaked. Send this without it: a server needs only the "
        "placeholder.",
    )


def exposure_in(scrubber: Scrubber, action: Action, payload: bytes | None, plan: Plan) -> Refused | None:
    """The bytes of a tcp connection aren't searched: its server has to log in with the real password."""
    if scrubber.empty:
        return None
    if isinstance(action, Request):
        return _in_request(scrubber, action, plan)
    if isinstance(action, Mail):
        envelope = " ".join([action.envelope.sender, *action.envelope.recipients]).encode(errors="replace")
        return exposed("the mail") if scrubber.exposes(envelope) or _holds(scrubber, action.envelope.data) else None
    return exposed("the arguments") if payload and _holds(scrubber, payload) else None


def _in_request(scrubber: Scrubber, request: Request, plan: Plan) -> Refused | None:
    headers, credential = request.headers, plan.place.destination.credential if plan.place else None
    if credential and any(finding.reason is Reason.FOREIGN_CREDENTIAL for finding in plan.findings):
        headers = without(headers, credential.layout.own_headers)
    head = ", ".join([request.method, request.host, request.target, *map(": ".join, headers)])
    if scrubber.exposes(head.encode("latin-1", "replace")):
        return exposed("the URL or a header")
    if not request.body:
        return None
    if _holds(scrubber, request.body):
        return exposed("the body")
    try:
        if _codings(request):
            upload = Upload(scrubber, request)
            for _ in upload.search(request.body):
                if upload.inflated > MAX_BODY:
                    return body_too_large()
    except Refused as refused:
        return refused
    return None


def _holds(scrubber: Scrubber, data: bytes) -> bool:
    """Base64 is opened once, for the APIs that take a whole mail in it: the mail's parts are encoded again."""
    return scrubber.exposes(data) or any(map(scrubber.exposes, _opened(data)))


def _opened(data: bytes) -> Iterator[bytes]:
    """What its long runs of base64 stand for, in windows that overlap."""
    start = 0
    while start < len(data):
        window = b" " + data[start : start + PIECE].translate(_BASE64_OR_SPACE)
        yield b"".join([binascii.a2b_base64(run[: len(run) // 4 * 4]) for run in _LONG_RUN.findall(window)])
        start += PIECE
        if start < len(data):
            last = len(window) - window.rindex(b" ") - 1
            start -= min(last, _OVERLAP + last % 4)


def _codings(request: Request) -> list[str]:
    """Those that can be undone, the outermost first."""
    if not (stated := values_of(request.headers, "content-encoding")):
        return []
    listed = ",".join(stated).lower().split(",")
    return [coding for coding in map(str.strip, reversed(listed)) if can_decode([coding])][:_MOST_CODINGS]


class Upload:
    """Searches a body that streams past."""

    def __init__(self, scrubber: Scrubber, request: Request) -> None:
        self._scrubber = scrubber
        self._decoders = [Decoder(coding) for coding in _codings(request)]
        self._tails = [b""] * (len(self._decoders) + 1)
        self._pace = Pace()
        self._sent = self.inflated = 0

    async def cleared(self, piece: bytes, *, last: bool) -> bytes:
        """What may leave now. The last word waits for the next piece, so that no start of a secret leaves."""
        if self._scrubber.empty and not self._tails[0]:
            return piece
        data = self._tails[0] + piece
        await self._pace.finished(self.search(piece))
        if last:  # Of the body, or of one message.
            self._tails[0] = b""
        return data[: len(data) - len(self._tails[0])]

    def search(self, piece: bytes) -> Work[None]:
        """Raises Refused."""
        self._sent += len(piece)
        try:
            yield from self._search(piece, 0)
        except Undecodable:
            self._decoders = []  # The upstream can't read on either.

    def _search(self, piece: bytes, depth: int) -> Work[None]:
        data = self._tails[depth] + piece
        for spans in self._scrubber.finds(data, exposed=True):
            if spans:
                raise exposed("the body")
            yield
        self._tails[depth] = data[self._scrubber.unfinished_from(data) :]
        for inner in self._decoders[depth].feed(piece) if depth < len(self._decoders) else ():
            self.inflated += len(inner)
            if self.inflated > MAX_BODY + _MOST_INFLATION * self._sent:
                raise too_large(f"{_MOST_INFLATION} bytes for each compressed byte")
            yield from self._search(inner, depth + 1)
            yield


def fit_for_log(scrubber: Scrubber, entry: Entry) -> Entry:
    """The entry with no secret in it. Of an action that held one, little is kept: its parts may show pieces of it."""
    if any(finding.reason is Reason.SECRET_EXPOSED for finding in entry.findings):
        # A line that was cut at its limit may end in the start of a secret.
        line = scrubber.text(entry.action)[: MAX_TEXT // 2]
        findings = tuple(replace(finding, detail=None) for finding in entry.findings)
        return replace(entry, action=line, findings=findings, targets=(), removed=(), digest=None)

    def clean(text: str) -> str:
        return scrubber.text(text) if scrubber.exposes(text.encode(errors="replace")) else without_tokens(text)

    findings = tuple(replace(each, detail=each.detail and clean(each.detail)) for each in entry.findings)
    return replace(entry, action=clean(entry.action), findings=findings)
