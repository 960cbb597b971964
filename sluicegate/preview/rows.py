"""Every field of an action as a row, with its place in a mail and what it says once it is decoded."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from sluicegate.display import FieldPath, leaves, path_name
from sluicegate.preview.characters import count_unseen
from sluicegate.preview.decoding import decoded_base64, decoded_url, decoded_urls, with_json_opened
from sluicegate.preview.field_names import ASIDES, FILES, LABELS, TEXTS, folded, telling_word, words_of
from sluicegate.preview.html_text import HtmlText, read_html
from sluicegate.preview.routine_headers import is_routine

type Place = Literal["head", "text", "file", "contents", "other", "routine", "encoded", "brief"]
"""`contents` is what a file or a base64 value says. `encoded` is JSON in a string, whose fields have rows too.
`brief` is a short field of one message among many."""

_SHOWN_APART = {"kind", "action", "targets", "removed", "grant"}
_SHOWN_APART |= {"url", "headers", "varying", "body", "arguments", "files"}
_TAG = re.compile(r"<(?:!doctype|html|body|a|b|br|div|font|h[1-6]|i|img|li|link|p|span|style|svg|table)[\s/>]", re.I)


@dataclass(frozen=True)
class Row:
    path: str
    text: str
    steps: FieldPath = ()
    place: Place = "other"
    label: str = ""
    literal: bool = False
    """It isn't text but a number, a null or the like, written as JSON."""
    prose: bool = False
    """It is writing, which may run from right to left, rather than an address, a header or a command."""
    is_html: bool = False
    cut: bool = False
    """It is only the start of a file."""
    same_as: int | None = None
    """The number of an earlier message of the batch, where its text is shown."""

    @cached_property
    def html(self) -> HtmlText | None:
        return read_html(self.text) if self.is_html else None

    @cached_property
    def decoded(self) -> list[str]:
        """Its URLs without their escapes. Those of HTML are decoded where they are listed."""
        return decoded_urls(self.text) if "%" in self.text and not self.html else []

    @property
    def unseen(self) -> int:
        """How many invisible characters it holds, whether as they are or as entities or escapes."""
        readings = self.decoded
        if self.html:
            urls = [decoded_url(url) or url for url in self.html.urls]
            readings = [text for text, _ in self.html.passages] + urls
        return count_unseen(self.path) + max(count_unseen(self.text), sum(map(count_unseen, readings)))


def is_message(subject: dict[str, Any]) -> bool:
    """Whether it is a mail or a message, or a tool call that sends a mail."""
    targets = subject["targets"]
    return subject["kind"] == "smtp" or any(role in ("visible", "blind") or kind == "mail" for role, kind, _ in targets)


def rows_of(subject: dict[str, Any]) -> list[Row]:
    """The body's or the arguments' fields, each once and in order, and then what was decoded from them."""
    content = subject.get("arguments", subject.get("body"))
    if content is None:
        return []
    opened: list[tuple[FieldPath, str]] = []
    rows = [_row(path, value) for path, value in leaves(with_json_opened(content, opened))]
    as_mail, in_json = is_message(subject), {path for path, _ in opened}
    html_parts = {row.steps[:-2] for row in rows if row.text[:23].lower() == "content-type: text/html"}
    rows = [_as_writing(row, as_mail, html_parts) for row in rows]
    rows = [_placed(row, in_json) for row in _with_routine_headers(rows)] if as_mail else rows
    sent_as = [Row(path_name(path), text, path, "encoded") for path, text in opened]
    return [*rows, *_contents(rows, subject.get("files", {})), *sent_as]


def envelope_of(subject: dict[str, Any]) -> list[Row]:
    """An SMTP mail's sender and recipients, and whatever else a later release may keep in a subject."""
    rest = {name: value for name, value in subject.items() if name not in _SHOWN_APART}
    return [_row(*leaf) for leaf in leaves(rest)] if rest else []


def _row(path: FieldPath, value: Any) -> Row:
    is_text = isinstance(value, str) and value != ""
    return Row(path_name(path), value if is_text else json.dumps(value), path, literal=not is_text)


def _as_writing(row: Row, as_mail: bool, html_parts: set[FieldPath]) -> Row:
    telling = telling_word(words_of(row.steps))
    if row.literal or telling in ("headers", "command", "cmd"):
        return row
    if telling.startswith("text"):
        is_html = row.steps[:-1] in html_parts
    elif "html" in telling:
        is_html = "<" in row.text
    else:
        is_html = (as_mail or telling == "body") and _TAG.search(row.text) is not None
    return replace(row, prose=True, is_html=is_html)


def _with_routine_headers(rows: list[Row]) -> Iterator[Row]:
    """Those of a MIME part, or of a call in a batch. One that stands twice isn't routine."""
    counts = Counter((row.steps[:-1], row.text[:40].partition(": ")[0].lower()) for row in rows)
    for row in rows:
        name, _, value = row.text.partition(": ")
        is_single = row.steps[-2:-1] == ("headers",) and counts[row.steps[:-1], name.lower()] == 1
        yield replace(row, place="routine") if is_single and is_routine(name, value) else row


def _placed(row: Row, in_json: set[FieldPath]) -> Row:
    words = words_of(row.steps)
    telling = telling_word(words)
    name, colon, value = row.text.partition(": ")
    is_header = telling == "headers" and bool(colon)
    if row.place == "routine":
        return row
    if FILES.intersection(words) or ("parts" in words and words[-1] in ("name", "type", "size", "sha256")):
        return replace(row, place="file")
    if row.literal or ASIDES.intersection(words):
        return row
    if is_header and "parts" not in words and (label := LABELS.get(folded(name))):
        return Row(f"{row.path} {name}", value, row.steps, "head", label, prose=label == "Subject")
    is_content = "blocks" in words or any(row.steps[:end] in in_json for end in range(len(row.steps)))
    if (label := LABELS.get(telling)) and not is_content:
        return replace(row, place="head", label=label, prose=label == "Subject", is_html=False)
    return replace(row, place="text") if telling in TEXTS else row


def _contents(rows: list[Row], files: dict[str, Any]) -> Iterator[Row]:
    names = {row.steps[:-1]: row.text for row in rows if words_of(row.steps)[-1:] in (["name"], ["filename"])}
    for row in rows:
        if is_digest(row) and (file := files.get(row.text)):
            steps, text, cut = row.steps[:-1], file["text"], not file["whole"]
        elif not row.literal and (text := decoded_base64(row.text)):
            steps, cut = row.steps, False
        else:
            continue
        label = names.get(steps) or names.get(steps[:-1], "")
        is_html = label.lower().endswith((".htm", ".html", ".svg"))
        prose = bool(steps) and not label.lower().endswith((".csv", ".tsv", ".json", ".xml", ".log"))
        yield Row(path_name(steps), text, steps, "contents", label, prose=prose, is_html=is_html, cut=cut)


def is_digest(row: Row) -> bool:
    return row.steps[-1:] == ("sha256",)
