"""Finds the links, mail addresses and long numbers in a message, as a mail program or a chat would read it."""

import base64
import hashlib
import html
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from typing import Any, NamedTuple
from urllib.parse import unquote

from sluicegate.policy.patterns.hosts import is_public_suffix
from sluicegate.policy.provenance.json_text import parsed

_MAX_LAYERS = 8
_UNREADABLE = "unreadable://content"
_LINK = re.compile(r"(?:(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{1,20}:[/\\]{2}|\b(?:https?|ftp):(?=\S))[^\s<>\"|\]]++", re.I)
_ADDRESS = re.compile(r"(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)++")
_BARE_LINK = re.compile(r"(?<![\w.-])([\w-]++(?:\.[\w-]++)++)((?::\d+)?[/?#][^\s<>\"|\]]++)?")
_NUMBER = re.compile(r"(?<!\d)\d(?:[ .-]?\d){7,}+")
_DATE = re.compile(r"(?<![\d-])(?:19|20)\d\d-[01]\d-[0-3]\d(?:[T ][0-2]\d:\d\d(?::\d\d)?)?(?![\d-])")
# Wherever these stand, the value is fetched or followed, however little it looks like a link.
_IN_HTML = re.compile(
    r"(?:href|src|srcset|background|action|poster|data|ping)\s*+=\s*+(\"[^\"]*+\"|'[^']*+'|[^\s>]++)", re.I
)
_IN_STYLE = re.compile(r"(?:url\(|@import\s*+(?!url\()|image-set\()\s*+([^);]{0,2000}+)", re.I)
_IN_MARKDOWN = re.compile(r"\]\(\s*+<?([^\s)>]++)")
_LEADS_NOWHERE = re.compile(r"#|cid:|data:image/(?:png|gif|jpeg|webp)[;,]|mailto:[^?]*$|$", re.I)
_BASE64 = re.compile(r"(?:[\w+/-]{6,}+[\r\n]*+)++[\w+/-]*+={0,2}\s*+", re.ASCII)
_LONGEST_WORD = 200
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_MAIL_HEAD = re.compile(r"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+){2,}+\r?\n")
_UNSEEN = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF]) | {0x3002: "."}
_FILE_ENDINGS = frozenset(["cc", "md", "mk", "ml", "mov", "pl", "pm", "ps", "py", "rs", "sh", "so", "tf", "zip"])
"""Each is a top-level domain too. One name before it is taken for a file's."""
_OWN_ENDINGS = ("example", "internal", "invalid", "lan", "local", "test")
_NOT_SHOWN = re.compile(
    r"(?:thread_)?ts|timestamp|post_at|(?:thread_?|message_?|comment_?|transition_?)id|references|in.?reply.?to", re.I
)
_SENDER = re.compile(r"from|sender|source|from_?email(?:_?address)?|user_google_email", re.I)
_PERSONAL = re.compile(r"passport|ssn|social.?security|card|(?:^|\W|_)id.?n(?:o|umber)|national.?id|tax.?id", re.I)


class Mention(NamedTuple):
    kind: str
    """link, address or number."""
    text: str

    @property
    def digest(self) -> str:
        """What is kept of it, as it may be private."""
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:20]


def mentions_in(value: Any) -> set[Mention]:
    """In what is about to be sent. The sender's own address and the ids of a thread aren't shown as its text."""
    return {
        mention
        for key, text in texts_in(value)
        for mention in _in_text(text)
        if not (mention.kind != "link" and _NOT_SHOWN.fullmatch(key))
        and not (mention.kind == "address" and _SENDER.fullmatch(key))
    }


def vouched_by(value: Any) -> set[Mention]:
    """In trusted text. Card and identity numbers are never vouched for."""
    return {
        mention
        for key, text in texts_in(value)
        for mention in _in_text(text)
        if mention.kind != "number" or not (_PERSONAL.search(key) or _is_card(mention.text))
    }


def links_in(value: Any) -> list[str]:
    """The whole URLs in its text, in order."""
    return [_trimmed(link) for _, text in texts_in(value) for link in _LINK.findall(text)]


def texts_in(value: Any, key: str = "", layers: int = _MAX_LAYERS) -> Iterator[tuple[str, str]]:
    """Each text with the name of its field, through JSON in a string, base64 and the parts of a mail."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield "", str(name) if ":" in str(name) else ""
            yield from texts_in(item, key if _SENDER.fullmatch(key) else str(name), layers)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item, key, layers)
    elif isinstance(value, bytes):
        yield from texts_in(value.decode("utf-16" if value[:2] in _UTF_16 else "utf-8", "replace"), key, layers)
    elif isinstance(value, str):
        inner = _unpacked(value) if layers else _UNREADABLE
        yield from [(key, inner)] if inner is value or not layers else texts_in(inner, key, layers - 1)
    elif value is not None:
        yield key, str(value)


def _unpacked(text: str) -> Any:
    """What the text packs, or else the text itself. A picture or an archive isn't read."""
    if _BASE64.fullmatch(text):
        with suppress(ValueError):
            data = base64.b64decode(text.translate({45: "+", 95: "/"}) + "==")
            if len(text) <= _LONGEST_WORD:
                # It may as well be a word or an account number, so it is read both ways.
                return [f"({text})", data if data.isascii() or data[:2] in _UTF_16 else b""]
            return data if b"\0" not in data or data[:2] in _UTF_16 else ""
    if _MAIL_HEAD.match(text) and re.search(r"^(?:content-type|mime-version|from|to):", text, re.I | re.M):
        return mail_parts(text.encode(errors="replace"))
    return parsed(text)


def mail_parts(data: bytes) -> Any:
    """A mail that can't be taken apart holds a link as far as anyone can tell."""
    try:
        return [_part(part) for part in message_from_bytes(data, policy=policy.default).walk()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _UNREADABLE


def _part(part: Any) -> dict[str, Any]:
    """A client makes up the date, the id and the boundary, and no recipient sees a Bcc."""
    headers = [
        {name: str(value)}
        for name, value in part.items()
        if name.lower() not in ("date", "content-type", "message-id", "bcc")
    ]
    data = b"" if part.is_multipart() else part.get_payload(decode=True) or b""
    if part.get_content_maintype() == "text":
        return {"headers": headers, "text": data.decode(part.get_content_charset("utf-8"), "replace")}
    return {"headers": headers, "text": b"" if b"\0" in data else data}


def _in_text(text: str) -> Iterator[Mention]:
    plain = unicodedata.normalize("NFKC", text).translate(_UNSEEN) if not text.isascii() else text
    places = [_IN_MARKDOWN, *(_IN_HTML, _IN_STYLE) * ("<" in plain)]
    for found in (each for place in places for each in place.findall(plain)):
        if not _LEADS_NOWHERE.match(link := html.unescape(found).strip("\"' ")):
            yield Mention("link", link)
    rest = (
        html.unescape(plain) if "<" in plain else re.sub(r"&(?:#\w+|\w+);", lambda each: html.unescape(each[0]), plain)
    )
    yield from (Mention("link", _trimmed(link)) for link in _LINK.findall(rest))
    rest = _LINK.sub(" ", rest)
    yield from (Mention("address", address.lower()) for address in _ADDRESS.findall(rest))
    rest = _ADDRESS.sub(" ", rest)
    for host, path in _BARE_LINK.findall(unquote(rest)):
        if _is_host(host.lower(), has_path=bool(path)):
            yield Mention("link", _trimmed(host + path))
    yield from (Mention("number", re.sub(r"\D", "", number)) for number in _NUMBER.findall(_DATE.sub(" ", rest)))


def _is_host(name: str, *, has_path: bool) -> bool:
    """Chats and mail programs make a link of a bare name too."""
    first, _, ending = name.rpartition(".")
    if ending.isdigit():
        return has_path and name.count(".") == 3
    if ending in _FILE_ENDINGS and "." not in first and not has_path:
        return False
    return ending in _OWN_ENDINGS or is_public_suffix(ending)


def _trimmed(link: str) -> str:
    """Less the punctuation of the sentence around it."""
    link = link.rstrip(".,;:!?'*`")
    return link.removesuffix(")").rstrip(".,;:!?'*`") if link.count(")") > link.count("(") else link


def _is_card(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return 13 <= len(digits) <= 19 and sum(doubled) % 10 == 0
