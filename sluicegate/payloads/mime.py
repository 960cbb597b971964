"""Mail headers that reach someone, in a whole mail or given to an API as custom headers."""

import re
from collections.abc import Set
from typing import Any

from sluicegate.payloads import strict_json
from sluicegate.payloads.addresses import mailboxes
from sluicegate.payloads.encodings import utf8
from sluicegate.payloads.header_block import read_headers
from sluicegate.payloads.limits import malformed
from sluicegate.payloads.messages import Risk, Target
from sluicegate.payloads.recipients import Entry, Found, Place
from sluicegate.reasons import Refused

_PLACES = {
    "to": Place.TO_HEADER,
    "cc": Place.CC_HEADER,
    "resent-to": Place.OTHER_HEADER,
    "resent-cc": Place.OTHER_HEADER,
    "bcc": Place.BLIND,
    "resent-bcc": Place.BLIND,
    "apparently-to": Place.BLIND,
    "x-mc-bccaddress": Place.BLIND,
    "reply-to": Place.REPLY,
    "resent-reply-to": Place.REPLY,
    "mail-reply-to": Place.REPLY,
    "mail-followup-to": Place.REPLY,
    "return-path": Place.REPLY,
    "errors-to": Place.REPLY,
    "disposition-notification-to": Place.REPLY,
    "return-receipt-to": Place.REPLY,
    "read-receipt-to": Place.REPLY,
    "x-confirm-reading-to": Place.REPLY,
    "x-mj-templateerrorreporting": Place.REPLY,
}
# Every vendor's control headers count everywhere: an SMTP relay or a custom API may have any of them behind it.
_RISKS = {
    "x-mailgun-archive-to": Risk.CALLBACK_URLS,
    "x-ses-configuration-set": Risk.CALLBACK_URLS,
    "x-mc-returnpathdomain": Risk.CALLBACK_URLS,
    "x-mc-trackingdomain": Risk.CALLBACK_URLS,
    "x-mj-templateerrorreporting": Risk.ERROR_REPORTS,
    "x-mailgun-suppress-headers": Risk.HIDDEN_RECIPIENTS,
    "x-ms-exchange-organization-bcc": Risk.HIDDEN_RECIPIENTS,
}
# These hold JSON that can add recipients. The keys listed can't.
_HARMLESS_KEYS = {
    "x-smtpapi": {
        *("category", "unique_args", "send_at", "batch_id", "ip_pool", "asm_group_id", "asm_groups_to_display"),
        *("filters", "sub", "section"),
    },
    "x-msys-api": {"campaign_id", "metadata", "tags", "options"},
}
_HARMLESS_FILTERS = {
    *("clicktrack", "opentrack", "subscriptiontrack", "ganalytics", "footer", "templates", "dkim"),
    *("bypass_list_management", "bypass_spam_management", "bypass_bounce_management", "bypass_unsubscribe_management"),
}
_READ = _PLACES.keys() | _RISKS.keys() | _HARMLESS_KEYS.keys()
_TEMPLATE_SIGN = re.compile(r"[{%|\[]")
_READ_AFTER_CRLF = re.compile(rb"\r\n(?:%s)[ \t]*:" % "|".join(sorted(_READ)).encode(), re.IGNORECASE)


def is_read(name: str) -> bool:
    return _normal(name) in _READ


def read_header(name: str, value: str, source: Any, found: Found) -> None:
    """Adds what one header says to `found`."""
    key = _normal(name)
    if key in _RISKS and value.strip():
        found.risks.append((_RISKS[key], name))
    if key in _HARMLESS_KEYS and not _read_options(value, _HARMLESS_KEYS[key], found):
        found.risks.append((Risk.HIDDEN_RECIPIENTS, name))
    if key in _PLACES and (key, value) != ("return-path", "<>"):
        found.entries.append(Entry(_PLACES[key], mailboxes(value), source, text=value))


class Mail:
    """A whole mail. Only its top headers are read: those of a mail attached to it deliver nothing."""

    def __init__(self, data: bytes, found: Found):
        if found.has_mail:
            raise malformed("one message holds two whole mails")
        if not data or data.isspace():  # Gmail would send the stored draft in its place.
            raise malformed("the mail is empty")
        block = read_headers(data, "the mail")
        if not block.lines:  # A lenient parser skips the empty line, and finds headers in what is read here as text.
            raise malformed("the mail starts with an empty line, and so has no headers")
        if block.newline == b"\n" and b"\r" in data:
            _check_crlf_reading(data)
        own = Found()
        for line in block.lines:
            if _TEMPLATE_SIGN.search(line.name):
                raise malformed("the name of a mail header holds template syntax", line.name)
            if is_read(line.name):
                read_header(line.name, utf8(line.value, "an address header"), line, own)
        found.entries += own.entries
        found.risks += own.risks
        found.tags |= own.tags
        found.has_mail = True
        self._data, self._newline, self._entries = data, block.newline, own.entries

    def without(self, targets: Set[Target]) -> bytes:
        """The mail with these gone from its blind headers and every other byte kept; the same object if none is."""
        out: list[bytes | memoryview] = []
        position = 0
        for entry in self._entries:
            if (rest := entry.without(targets)) is None:
                continue
            out.append(self._data[position : entry.source.start])
            if rest:  # One address a line, as the list may be longer than a line can be.
                kept = (box.text.encode() for box in mailboxes(rest))
                out += (entry.source.name.encode(), b": ", (b"," + self._newline + b" ").join(kept), self._newline)
            position = entry.source.end
        return b"".join((*out, memoryview(self._data)[position:])) if out else self._data


def _check_crlf_reading(data: bytes) -> None:
    """A parser that knows only CRLF takes a mail with LF line ends for headers up to the first empty CRLF line."""
    end = data.find(b"\r\n\r\n")
    if _READ_AFTER_CRLF.search(data, 0, len(data) if end < 0 else end):
        raise malformed("the mail mixes CRLF and LF line ends, so a line of its body could be taken for a header")


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")


def _read_options(value: str, keys: Set[str], found: Found) -> bool:
    """Notes their substitution tags. False if they could add a recipient."""
    try:
        options = strict_json.loads(value.encode(errors="replace") or b"{}")
    except Refused:
        return False
    if not isinstance(options, dict) or not keys >= {key for key, item in options.items() if item}:
        return False
    for tags in (options.get("sub"), options.get("section")):
        found.tags.update(tags if isinstance(tags, dict) else ())
    filters = options.get("filters") or {}
    return isinstance(filters, dict) and filters.keys() <= _HARMLESS_FILTERS
