"""Turns what a client sent after DATA into the mail that is judged and sent on."""

from email.policy import SMTP

from session_tagging import SESSION_HEADER
from sluicegate.payloads.header_block import read_headers
from sluicegate.reasons import Reason, Refused


def unstuffed(sent: bytes) -> bytes:
    """The mail with CRLF line ends, which leave the service no choice about where it ends.

    smtplib sends the bare LFs of `Message.as_bytes()` as they are, so they count as line ends. No client sends a line
    of one dot among them, except to end the mail early at a server that accepts it.
    """
    lines = b"\n" + sent.replace(b"\r\n", b"\n")
    if b"\r" in lines or b"\0" in lines or b"\n.\n" in lines:
        raise Refused(
            Reason.MALFORMED_BODY,
            "The mail holds a bare CR, a NUL, or a lone dot beside a bare LF, which some servers take for its end.",
            "End lines with CRLF, and encode binary content as base64.",
        )
    return lines.replace(b"\n.", b"\n")[1:].replace(b"\n", b"\r\n")


def split_tokens(mail: bytes) -> tuple[tuple[str, ...], bytes]:
    """The session tokens in the mail's headers, and the mail less those headers."""
    tokens: list[str] = []
    kept, position = [], 0
    for header in read_headers(mail, "the mail").lines:
        if header.name.lower() == SESSION_HEADER.lower():
            tokens += _decoded(header.value).split(",")
            kept.append(mail[position : header.start])
            position = header.end
    return tuple(token.strip() for token in tokens), b"".join((*kept, mail[position:]))


def _decoded(value: bytes) -> str:
    """A token is too long for a folded line, so Python's email package writes it as encoded words."""
    return str(SMTP.header_fetch_parse(SESSION_HEADER, value.decode("latin-1")))
