"""Lays an action out as the mail or call that it is.

Names only decide where a field stands. Every field is shown once, under its own path, whatever it is called.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from sluicegate.admin.routes.approvals import reach
from sluicegate.display import FieldPath, leaves, path_name, pieces, plain_lines
from sluicegate.store.records import Approval

_LONG = 20_000
"""Characters past which an action is shown on its own page only."""
_HEAD = {
    "From": "from sender source fromemailaddress fromemail fromname",
    "To": "to toaddresses torecipients recipients channel",
    "Cc": "cc ccaddresses ccrecipients",
    "Bcc": "bcc bccaddresses bccrecipients",
    "Reply to": "replyto replytoaddresses replytolist",
    "Subject": "subject",
}
_LABELS = {word: label for label, words in _HEAD.items() for word in words.split()}
_TEXTS = {"text", "html", "body", "content", "message", "textbody", "htmlbody"}
_TEXTS |= {"textpart", "htmlpart", "textcontent", "htmlcontent"}
_FILES = {"attachment", "attachments", "inline"}
_WRAPPERS = {"email", "address", "emailaddress", "name", "data", "value", "member"}
_ASIDES = {"metadata", "templatemodel", "substitutions", "dynamictemplatedata", "customargs", "params"}
_SUBJECT_KEYS = {"kind", "action", "targets", "removed", "url", "headers", "varying", "body", "arguments", "grant"}
_ROLES = {"visible": "", "argument": "", "blind": "blind copy", "reply": "replies", "risk": "opt-in"}


@dataclass(frozen=True)
class Row:
    path: str
    text: str
    literal: bool = False
    """It isn't text but a number, a null or the like, written as JSON."""
    label: str = ""


@dataclass
class Sheet:
    """One message, or one call's fields."""

    head: list[Row] = field(default_factory=list)
    texts: list[Row] = field(default_factory=list)
    files: list[Row] = field(default_factory=list)
    others: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Card:
    approval: Approval
    noun: str
    line: str
    """The method and the whole URL, or the tool."""
    decoded: str
    """The URL without its percent escapes, if it has any."""
    reaches: list[tuple[str, str]]
    """Each target, with a word on its role."""
    sheets: list[Sheet]
    envelope: list[Row]
    headers: list[Row]
    varying: list[Row]
    unseen: int
    """How many of its characters are invisible."""
    withheld: int
    """How many of its parts are given only by size and digest."""
    size: int

    @property
    def long(self) -> bool:
        return self.size > _LONG


def card_of(approval: Approval) -> Card:
    subject = approval.subject
    noun = _noun(subject)
    content = subject.get("arguments", subject.get("body"))
    as_mail = noun in ("Mail", "Message") or any(kind == "mail" for _, kind, _ in subject["targets"])
    sheets = list(_sheets(content, as_mail=as_mail)) if content is not None else []
    rest = {name: value for name, value in subject.items() if name not in _SUBJECT_KEYS}
    envelope = [_row(*leaf) for leaf in leaves(rest)] if rest else []
    headers, varying = ([Row(*pair) for pair in subject.get(name, ())] for name in ("headers", "varying"))
    rows = [row for sheet in sheets for row in (*sheet.head, *sheet.texts, *sheet.files, *sheet.others)]
    url = subject.get("url", "")
    line = f"{approval.action.partition(' ')[0]} {url}" if url else approval.action
    decoded = unquote(url, errors="backslashreplace") if "%" in url else ""
    texts = [text for row in (*rows, *envelope, *headers, *varying) for text in (row.path, row.text)]
    text = " ".join(map(plain_lines, [decoded or line, *texts]))
    return Card(
        approval,
        noun,
        line,
        decoded,
        [(value, _ROLES.get(role, role)) for role, value in reach(approval)],
        sheets,
        envelope,
        headers,
        varying,
        unseen=sum(len(run) for run, hidden in pieces(text, keep="\n\t") if hidden),
        withheld=sum(row.path.rpartition(".")[2] == "sha256" for row in rows) if "body" in subject else 0,
        size=len(text),
    )


def _noun(subject: dict[str, Any]) -> str:
    if "arguments" in subject:
        return "Tool call"
    kinds = {kind for role, kind, _ in subject["targets"] if role in ("visible", "blind")}
    if subject["kind"] == "smtp" or "mail" in kinds:
        return "Mail"
    return "Message" if kinds else "Request" if subject["kind"] == "http" else "Connection"


def _sheets(content: Any, *, as_mail: bool) -> Iterator[Sheet]:
    """A batch, which is a list of messages, gets a sheet for each."""
    sheets: dict[int, Sheet] = {}
    for path, value in leaves(content):
        number = next((step for step in path[:2] if isinstance(step, int)), 0) if _in_batch(path) else 0
        sheet = sheets.setdefault(number, Sheet())
        row = _row(path, value)
        if as_mail:
            _place(sheet, path, row)
        else:
            sheet.others.append(row)
    for sheet in sheets.values():
        sheet.head.sort(key=lambda row: list(_HEAD).index(row.label))
        yield sheet


def _in_batch(path: FieldPath) -> bool:
    return len(path) > 1 and (isinstance(path[0], int) or path[0].lower() == "messages")


def _row(path: FieldPath, value: Any) -> Row:
    is_text = isinstance(value, str) and value != ""
    return Row(path_name(path), value if is_text else json.dumps(value), literal=not is_text)


def _place(sheet: Sheet, path: FieldPath, row: Row) -> None:
    words = [_folded(word) for step in path if isinstance(step, str) for word in step.split(".") if not word.isdigit()]
    telling = next((word for word in reversed(words) if word not in _WRAPPERS), "body")
    name, colon, value = row.text.partition(": ")
    if _FILES.intersection(words) or ("parts" in words and words[-1] in ("name", "type", "size", "sha256")):
        sheet.files.append(row)
    elif row.literal or _ASIDES.intersection(words):
        sheet.others.append(row)
    elif telling == "headers" and "parts" not in words and colon and _folded(name) in _LABELS:
        sheet.head.append(Row(f"{row.path} {name}", value, label=_LABELS[_folded(name)]))
    elif telling in _LABELS:
        label = _LABELS[telling]
        sheet.head.append(Row("" if _folded(row.path) == _folded(label) else row.path, row.text, label=label))
    elif telling in _TEXTS:
        sheet.texts.append(row)
    else:
        sheet.others.append(row)


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")
