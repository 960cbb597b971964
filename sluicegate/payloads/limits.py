"""How much is read, and the refusals that every codec shares."""

from sluicegate.reasons import Reason, Refused

MAX_BODY = 64 * 1024 * 1024
"""Bytes, after Content-Encoding is undone."""
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""Strings, fractions, lists and objects in a JSON body. Each costs far more memory than its few bytes on the wire."""
MAX_ITEMS = 12_000_000
"""Values of any kind. Resend's Python SDK sends an attachment as a list with one integer for each byte."""
MAX_FIELDS = 50_000
"""In a form, a query or a multipart body."""
READ_BY_ALL = 1000
"""PHP and Express drop the fields of a form or a query that come after this many."""
MAX_HEADER_BYTES = 256 * 1024
"""For the headers of a mail or a part, and for one list of addresses."""
MAX_RECIPIENTS = 50_000
"""Over all the messages of a request."""
MAX_CALLS = 1000
"""In a batch envelope."""

QUICK = 8 * 1024
"""Rules read no more than this on the event loop. A kilobyte of foreign addresses can take them 15 ms."""
LARGE = 64 * 1024
"""No more than this is parsed or written on the event loop."""
PIECE = 256 * 1024
"""Long data is worked on in pieces of this size: a single C call holds the GIL, and so stalls other connections."""


def malformed(cause: str, detail: str | None = None) -> Refused:
    fix = "Send a well-formed body in the format that its Content-Type names."
    return Refused(Reason.MALFORMED_BODY, f"The request can't be read: {cause}.", fix, detail=excerpt(detail))


def unreadable(cause: str, fix: str, detail: str | None = None) -> Refused:
    return Refused(Reason.UNKNOWN_ENCODING, f"The request can't be read: {cause}.", fix, detail=excerpt(detail))


def duplicate(name: str) -> Refused:
    message = "The request has a duplicate key (letter case aside), so it could be read in two ways."
    return Refused(Reason.DUPLICATE_KEY, message, "Send each key once.", detail=excerpt(name))


def too_large(limit: str) -> Refused:
    return Refused(Reason.TOO_LARGE, f"The request is over the limit of {limit}.", "Send it in smaller requests.")


def body_too_large() -> Refused:
    return too_large(f"{MAX_BODY >> 20} MB for a body that has to be read")


def too_deep() -> Refused:
    return Refused(Reason.TOO_DEEP, f"The body is nested more than {MAX_DEPTH} levels deep.", "Send a flatter body.")


def excerpt(text: str | None) -> str | None:
    """Text from traffic, short enough for the log and free of lone surrogates."""
    return text and text[:200].encode(errors="backslashreplace").decode()
