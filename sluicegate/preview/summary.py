"""An action in one line, for a list. It reads only the first fields, so it is quick however large the action is."""

import re
from itertools import islice
from typing import Any

from sluicegate.display import walk
from sluicegate.preview.decoding import with_json_opened
from sluicegate.preview.field_names import ASIDES, FILES, TEXTS, telling_word, words_of

_FIRST_FIELDS = 5000
_FIRST_TARGETS = 2
_LONGEST_PART = 200
_LONGEST_BLOCKS = 100_000
_URL = re.compile(r"https?://\S++", re.I)


def urls_of(subject: dict[str, Any]) -> list[str]:
    """The request's URL, or each argument that is one. Unlike a target, each has its query."""
    if "url" in subject:
        return [subject["url"]]
    kinds = {kind for _, kind, _ in subject["targets"]}
    if kinds and "url" not in kinds:
        return []
    # A URL that is a target may hold spaces. Any other text with a space is a sentence.
    is_url = _URL.match if kinds else _URL.fullmatch
    values = (value for _, value in walk(subject.get("arguments")))
    return list(dict.fromkeys(value for value in values if isinstance(value, str) and is_url(value)))


def with_queries(targets: list[str], urls: list[str]) -> list[str]:
    """The targets, with whole URLs in place of those that were kept without their query."""
    shortened = {url.partition("?")[0] for url in urls}
    return [target for target in targets if target not in shortened] + urls


def summary_of(subject: dict[str, Any]) -> str:
    """Whom it reaches comes first, so that no subject can push that out of a narrow column."""
    removed, urls = set(subject["removed"]), urls_of(subject)
    roles = ((role, value) for role, _, value in subject["targets"] if role not in ("reply", "risk"))
    targets = list(dict.fromkeys(value for role, value in roles if role != "blind" or value not in removed))
    if "arguments" in subject or not targets:
        targets = with_queries(targets, urls)
    whom = ", ".join(map(_short, targets[:_FIRST_TARGETS]))
    if len(targets) > _FIRST_TARGETS:
        whom += f" and {len(targets) - _FIRST_TARGETS} more"
    return ": ".join(filter(None, (whom, subject_line(subject)))) or subject["action"]


def subject_line(subject: dict[str, Any]) -> str:
    """A mail's subject, or else the first words of a message or a command. It may be empty."""
    start, content = "", subject.get("arguments", subject.get("body"))
    if isinstance(content, dict) and isinstance(blocks := content.get("blocks"), str) and len(blocks) < _LONGEST_BLOCKS:
        content = content | with_json_opened({"blocks": blocks}, [])
    for path, value in islice(walk(content), _FIRST_FIELDS):
        words = words_of(path)
        if not isinstance(value, str) or (ASIDES | FILES).intersection(words):
            continue
        telling = telling_word(words)
        if telling == "subject":
            return _short(value)
        if telling == "headers" and "parts" not in words and value[:9].lower() == "subject: ":
            return _short(value[9:])
        if telling in TEXTS or telling == "command":
            start = start or _short(value)
    return start


def _short(text: str) -> str:
    start = re.sub(r"[\r\n]+", " ", text[:_LONGEST_PART]).strip(" ")
    return start + "…" if len(text) > _LONGEST_PART else start
