"""Finds the links, mail addresses and long numbers in a message, as a mail program or a chat would read it."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from sluicegate.policy.patterns.hosts import is_public_suffix
from sluicegate.policy.provenance.texts import texts_in

_SCHEME = r"(?:(?<![a-z0-9+])[a-z][a-z0-9+]{1,20}+:[/\\]{2}|(?<![a-z])(?:https?|ftp):)"
_LINK = re.compile(rf"{_SCHEME}[^\s<>\"]++", re.I)
_WHOLE_LINK = re.compile(rf"{_SCHEME}|[/\\]\s*+[/\\]", re.I)
_ADDRESS = re.compile(
    r"(?<![\w.%+-])[\w.%+-]++@(?!v?\d++\.\d|\dx\.(?:png|jpe?g|webp)\b)(?:[\w-]++(?:\.[\w-]++)++|\[\w++[.:][\w.:]++\])"
)
"""Not a package at a version, or icon@2x.png."""
_BARE_LINK = re.compile(r"(//|(?<![\w-]))([\w-]++(?:\.[\w-]++)++)((?::\d++)?[/?#][^\s<>\"]++)?(\(?)")
_NUMBERED_HOST = re.compile(r"(?<![\w/)\]])//(?:\d{8}|0x|\[[\da-f]*+:)[^\s<>\"]*+", re.I)
_WINDOWS_SHARE = re.compile(r"(?<![\w\\:])\\\\[\w-]++(?:\.[\w-]++)++[@\\][^\s<>\"]*+")
_NUMBER = re.compile(
    r"(?<!\d)(?:\d(?:(?:[ .\u2010-\u2013-]|\) ?| \()?\d){7,}+|\d{4}(?:[ _/\u2010-\u2015-]{1,3}+\d{4}){3,}+)"
)
_YEAR = r"(?:19|20)\d\d"
_NO_NUMBER = re.compile(
    rf"""(?<!\d)(?<!\d[.-])(?:
        {_YEAR}[.-][01]\d[.-][0-3]\d | [0-3]\d[.-][0-3]\d[.-]{_YEAR} | {_YEAR}[\u2013-]{_YEAR}
        | {_YEAR}[01]\d[0-3]\dT[0-2]\d[0-5]\d[0-5]\d
        | [0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d{{1,9}})?)? | [0-2]\d\.[0-5]\d[\u2013-][0-2]\d\.[0-5]\d
        | \bv\d{{1,4}}(?:\.\d{{1,5}}){{1,3}} | (?:[12]?\d?\d\.){{3}}[12]?\d?\d | \bCVE-{_YEAR}-\d{{4,7}}
        | <(?:[@\#]|!subteam\^)[A-Z][A-Z\d]{{8,12}} | <!date\^\d{{10}}
        | \b[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}} | \b(?=\d{{0,39}}[a-f])[\da-f]{{40}}
    )(?!\d|\.\d|-\d(?!\d?:))""",
    re.VERBOSE,
)
"""Dates, times, versions, IP addresses, Slack's mentions, UUIDs and commits."""

# Wherever these stand, the value is fetched or followed, however little it looks like a link.
_TAG = re.compile(r"<[a-z](?![a-z]*+://[^\s>]*+>)", re.I)
_IN_HTML = re.compile(
    r"(?<=[\s/\"':])(?:href|(?:low|dyn|image)?src(?:set)?|background|(?:form)?action|poster|data|ping|codebase)"
    r"\s*+=\s*+"
    r"(\"[^\"]*+\"|'[^']*+'|[^\s>]++)",
    re.I,
)
_IN_REFRESH = re.compile(r"content\s*+=\s*+[\"']?\s*+[\d.]++\s*+[;,]\s*+(?:url\s*+=)?([^\">]++)", re.I)
_IN_STYLE = re.compile(r"(?:(?<!\w)url\(|@import\s*+(?!url\()|image-set\()\s*+([^)]{0,2000}+)", re.I)
_IN_MARKDOWN = re.compile(
    r"\](?:\(\s*+(?=<?(?:[/\\&]|[a-z]++[:\\&]))|:\s*+(?=<?[/\\]{2}|<[a-z]++:[^\s<>|]*+[ \t]))"
    r"(<[^<>\n]*+>|(?:[^\s()]|\([^\s()]*+\))++)\)?",
    re.I,
)
_LINK_FIELD = re.compile(r"(?:ur[li]|href|src|link|icon)$", re.I)
_LEADS_NOWHERE = re.compile(
    r"(?:#|cid:|mailto:)[\w.%+@-]*+|data:image/(?:png|gif|jpeg|webp);base64,[\w+/=\r\n]*+|", re.I
)
_STANDARD = re.compile(
    r"http://www\.w3\.org/(?:1999/(?:xhtml|xlink)|2000/svg|TR/(?:REC-html40|html4/(?:loose|strict)\.dtd"
    r"|xhtml1/DTD/xhtml1-(?:transitional|strict)\.dtd))"
)
"""The names of HTML's own document types and namespaces."""
_INSIDE_A_WORD = re.compile(r"</?(?:[biu]|em|strong|span|font|wbr)(?:[\s/][^<>]*+)?>|<!--[^<>]*+>", re.I)
_CSS_ESCAPE = re.compile(r"\\(?:([\da-f]{1,6})\s?|(.))", re.I)
_LABELLED = re.compile(r"<[^\s<>|]++\|(?=[^<>]*+>)|\[[^\[\]|\n]*+\|[^\[\]\n]*+\]|![^\s!|]++\|(?=[\w=, ]*+!)")
"""Slack's <url|label>, and Jira's [label|url] and !url|thumbnail!. Anywhere else, a bar is part of its link."""
_PUNCTUATION = ".,;:!?'*_~`|\u2019\u201d\u2026\u3002\uff0c"
_MAX_PUNCTUATION = 4
_TAKEN = "\ufffd"
"""Stands for what has been found. It ends a name but not a path, which may have held it."""
_ENTITY = re.compile(r"&#(x?)0*([\da-f]{1,7});?|&\w{1,32};", re.I)
_IGNORED = [0xAD, 0x34F, *range(0x200B, 0x2010), *range(0x2060, 0x2065), *range(0xFE00, 0xFE10), 0xFEFF]
_UNSEEN = dict.fromkeys(_IGNORED) | {0x3002: "."}

_WORD_ENDINGS = frozenset(
    (
        *("cc", "java", "map", "md", "mk", "ml", "mov", "pl", "pm", "properties", "ps", "pub", "py", "rs", "sh", "so"),
        *("tf", "zip", "data", "date", "id", "name"),
    )
)
"""Each is a top-level domain too. One name before it is taken for a file or a field, and has no room for data."""
_SITE_ENDINGS = ("co", "com", "io", "net", "org")
_OWN_ENDINGS = ("example", "internal", "invalid", "lan", "local", "test")
_ID_FIELD = re.compile(
    r"(?:thread_)?ts|timestamp|post_at|(?:thread_?|message_?|comment_?|transition_?)id|references|in.?reply.?to", re.I
)
_IDS = re.compile(r"[^\s,;]++|(?:\s*+<[^\s<>]++>)++\s*+")
_SENDER = re.compile(r"from|sender|source|from_?email(?:_?address)?|user_google_email", re.I)
_OWN_ADDRESS = re.compile(r"^[\w.%+-]++@[\w.-]++$|<[\w.%+-]++@[\w.-]++>$")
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
    found: set[Mention] = set()
    for key, text in texts_in(value):
        is_id = _ID_FIELD.fullmatch(key) and _IDS.fullmatch(text)
        shown = _OWN_ADDRESS.sub("", text) if _SENDER.fullmatch(key) else text
        found.update(each for each in _in_field(key, shown) if each.kind == "link" or not is_id)
    return {each for each in found if not _STANDARD.fullmatch(each.text)}


def vouched_by(value: Any) -> set[Mention]:
    """In trusted text. Card and identity numbers are never vouched for."""
    return {
        mention
        for key, text in texts_in(value)
        for mention in _in_field(key, text)
        if mention.kind != "number" or not (_PERSONAL.search(key) or _is_card(mention.text))
    }


def links_in(value: Any) -> list[str]:
    """The whole URLs in its text, in order."""
    return [_trimmed(link) for _, text in texts_in(value) for link in _LINK.findall(_without_markup(text))]


def _in_field(key: str, text: str) -> Iterator[Mention]:
    """It is read as written, since all of that reaches a link's host, and as shown, since that may become a link."""
    if _LINK_FIELD.search(key) and _WHOLE_LINK.match(text.strip()):
        yield Mention("link", text.strip())
    shown = _ENTITY.sub(lambda each: each[0] if (found := _unescaped(each[0])).isascii() else found, text)
    shown = shown if shown.isascii() else unicodedata.normalize("NFKC", shown).translate(_UNSEEN)
    shown = re.sub(r"\\([:./@])", r"\1", shown)
    for reading in {text, shown, _INSIDE_A_WORD.sub("", shown)}:
        yield from _in_text(reading)


def _in_text(text: str) -> Iterator[Mention]:
    places = [_unescaped(each).strip("<>") for each in _IN_MARKDOWN.findall(text)]
    if tag := _TAG.search(text):
        places += (_unescaped(each) for kind in (_IN_HTML, _IN_REFRESH) for each in kind.findall(text, tag.start()))
        places += _IN_STYLE.findall(_CSS_ESCAPE.sub(_css_character, _unescaped(text[tag.start() :])))
    links = (each.strip("\"' ") for each in places)
    yield from (Mention("link", link) for link in links if not _LEADS_NOWHERE.fullmatch(link))
    rest = _unescaped(_without_markup(text), is_html=bool(tag))
    for pattern in (_LINK, _NUMBERED_HOST, _WINDOWS_SHARE):
        yield from (Mention("link", _trimmed(link)) for link in pattern.findall(rest))
        rest = pattern.sub(_TAKEN, rest)
    addresses = _ADDRESS.findall(rest)
    rest = _ADDRESS.sub(_TAKEN, rest)
    addresses += _ADDRESS.findall(unquote(rest)) if "%" in rest else ()
    yield from (Mention("address", address.lower().strip("._-")) for address in addresses)
    for slashes, name, path, call in (found for each in {rest, unquote(rest)} for found in _BARE_LINK.findall(each)):
        if _is_host(name.strip("_-"), is_url=bool(slashes or _trimmed(path)), is_call=bool(call)):
            yield Mention("link", _trimmed(name.lstrip("_") + path))
    numbers = _NUMBER.findall(_NO_NUMBER.sub(";", rest))
    yield from (Mention("number", re.sub(r"\D", "", number)) for number in numbers)


def _without_markup(text: str) -> str:
    text = _IN_MARKDOWN.sub(lambda each: f" {each[1]} ", text)
    return _LABELLED.sub(lambda each: each[0].replace("|", " "), text)


def _unescaped(text: str, *, is_html: bool = True) -> str:
    """In plain text, an entity doesn't end a link."""

    def character(entity: re.Match[str]) -> str:
        found = html.unescape(f"&#{entity[1]}{entity[2]};" if entity[2] else entity[0])
        return found if is_html or not re.search(r'^$|[\s<>"]', found) else entity[0]

    return _ENTITY.sub(character, text)


def _css_character(escape: re.Match[str]) -> str:
    return escape[2] or html.unescape(f"&#x{escape[1]};")


def _is_host(name: str, *, is_url: bool, is_call: bool) -> bool:
    """Chats and mail programs make a link of a bare name too."""
    first, _, last = name.rpartition(".")
    if last.isdigit():
        return is_url and name.count(".") == 3
    # In a script with no spaces, the next word follows the name at once.
    ending = re.sub(r"(?<=[a-z])[^\0-\x7f].*", "", last.lower())
    is_word = ending in _WORD_ENDINGS or ((last.istitle() or is_call) and ending not in _SITE_ENDINGS)
    if is_word and "." not in first and not is_url:
        return False
    # Some countries, such as South Africa, have only suffixes of two labels.
    suffixes = (ending, f"{first.rpartition('.')[2].lower()}.{ending}")
    return ending in _OWN_ENDINGS or (bool(ending) and any(map(is_public_suffix, suffixes)))


def _trimmed(link: str) -> str:
    """Less the punctuation of the sentence around it. A longer run of that could spell something."""
    for _ in range(_MAX_PUNCTUATION):
        opening = {")": "(", "]": "[", "}": "{"}.get(last := link[-1:])
        if last in _PUNCTUATION or (opening and link.count(last) > link.count(opening)):
            link = link[:-1]
    return link


def _is_card(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return 13 <= len(digits) <= 19 and sum(doubled) % 10 == 0
