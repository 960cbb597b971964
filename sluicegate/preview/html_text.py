"""The text and the URLs of an HTML mail. Nothing is rendered or fetched.

Only a browser knows what a style hides, so all text is given, and that which is likely to be hidden says so.
"""

import html
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from itertools import groupby

from sluicegate.preview.decoding import URL

_MAX_TAGS = 20_000
_VOID = re.compile(r"area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_BLOCK = re.compile(r"article|blockquote|br|center|d[dlt]|div|footer|h[1-6r]|header|li|[ou]l|p|pre|section|table|tr")
_NEVER_SHOWN = re.compile(r"iframe|noembed|noframes|noscript|script|template|title")
_LINKS = {"href", "xlink:href", "action", "formaction", "ping", "cite"}
_LOADED = {"src", "srcset", "background", "poster", "data", "lowsrc", "dynsrc"}
_LAYOUT = re.compile(
    r"v?align|aria-hidden|bgcolor|border|cell(?:padding|spacing)|charset|class|color|(?:col|row)span|dir|face|height"
    r"|hidden|http-equiv|id|(?:xml:)?lang|media|name|rel|role|size|style|target|type|width|xmlns(?::\w)?"
)
_USUAL_META = re.compile(r"text/html; ?charset=[\w-]{1,12}|ie=edge|width=device-width(?:, ?initial-scale=1(?:\.0)?)?")
_USUAL_DOCTYPE = re.compile(r'doctype html(?: public "-//w3c//dtd [\w ./]{1,40}"(?:\s+"[^"\s]{1,80}")?)?\s*', re.I)
_NAMESPACE = re.compile(
    r"http://www\.w3\.org/(?:1999/xhtml|2000/svg|TR/(?:REC-html40|xhtml1/DTD/xhtml1-(?:strict|transitional)\.dtd))"
)
_CONDITION = re.compile(
    r"\A\[if [ !()&|]*+(?:(?:mso|ie|[gl]te?|\d\d?)[ !()&|]*+){1,6}\]>?|(?:<!\[)?endif\]?\Z|<!\Z", re.I
)
_HIDING = re.compile(
    r"display:none|visibility:(?:hidden|collapse)|mso-hide:all|(?:left|top|text-indent):-\d{3}"
    r"|(?<![\w-])(?:opacity|(?:max-)?(?:height|width)):0(?:\.0\d*)?(?![.\d])"
)
_CSS_URL = re.compile(r"url\(\s*+[\"']?([^)\"']*+)", re.I)
_CSS_TEXT = re.compile(r"/\*(.*?)(?:\*/|\Z)|(?<![\w-])content\s*+:\s*+[\"']([^\"']*+)", re.I | re.S)
_COLOURS = {"white": "#ffffff", "#fff": "#ffffff", "rgb(255,255,255)": "#ffffff", "black": "#000000", "#000": "#000000"}


@dataclass
class HtmlText:
    passages: list[tuple[str, bool]] = field(default_factory=list)
    """All of its text in order. True marks what its reader is unlikely to see."""
    links: dict[str, str] = field(default_factory=dict)
    """Each URL, with the words that link to it."""
    loaded: list[str] = field(default_factory=list)
    """Images, and whatever else a mail program may fetch without a click."""
    other_urls: list[str] = field(default_factory=list)
    """Those that stand anywhere else in the source. A browser may find a link where this parser finds none."""

    @property
    def urls(self) -> list[str]:
        return [*self.links, *self.loaded, *self.other_urls]


def read_html(source: str) -> HtmlText | None:
    """None if it is too large or too broken to read, which leaves its source."""
    if source.count("<") > _MAX_TAGS:
        return None
    reader = _Reader(source)
    try:
        reader.read(source)
        elsewhere = URL.findall(html.unescape(source))
    except (AssertionError, ValueError):  # The parser's, for an unknown marked section or an endless number.
        return None
    passages = [
        (text, hidden)
        for hidden, run in groupby(reader.texts, lambda each: each[1])
        if (text := _tidy("".join(text for text, _ in run)))
    ]
    links = {url: _tidy("".join(words)) for url, words in reader.links.items()}
    known = {*links, *links.values(), *reader.loaded}
    others = (url if url in known else re.sub(r"'?\)[;,]?\Z|'\Z", "", url) for url in elsewhere)
    other_urls = dict.fromkeys(url for url in others if url not in known and not _NAMESPACE.fullmatch(url))
    return HtmlText(passages, links, list(dict.fromkeys(reader.loaded)), list(other_urls))


def _tidy(text: str) -> str:
    lines = (re.sub(" +", " ", line).strip(" ") for line in text.split("\n"))
    return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class _Element:
    """An open element, with what it passes on to those inside it."""

    tag: str = ""
    link: str | None = None
    removed: bool = False
    size: str = ""
    colour: str = ""
    background: str = "#ffffff"

    @property
    def hidden(self) -> bool:
        tiny = re.fullmatch(r"0(?:\.0\d*)?[a-z%]*|[0-2](?:\.\d+)?p[xt]", self.size)
        return self.removed or bool(tiny) or self.colour in ("transparent", self.background)


class _Reader(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.texts: list[tuple[str, bool]] = []
        self.links: dict[str, list[str]] = {}
        self.loaded: list[str] = []
        self._open = [_Element()]
        self._counts: Counter[str] = Counter()
        self._in_comment = False
        rules = (rule.rpartition("{") for rule in source.split("}"))
        selectors = (before.rpartition(">")[2] for before, _, style in rules if _HIDING.search(_squeezed(style)))
        self._hiding = {name for each in selectors for name in re.findall(r"[.#][\w-]++(?=\s*+(?:,|\Z))", each)}

    def read(self, source: str) -> None:
        self.feed(source)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in reversed(attrs)}
        element = self._element(tag, given)
        self._separate(tag)
        for name, value in attrs:
            self._attribute(tag, name, value or "")
        if not _VOID.fullmatch(tag):
            self._open.append(element)
            self._counts[tag] += 1

    def _element(self, tag: str, given: dict[str, str]) -> _Element:
        outer, style = self._open[-1], _squeezed(given.get("style", ""))
        styles = dict(each.partition(":")[::2] for each in style.replace("!important", "").split(";"))
        names = {f".{name}" for name in given.get("class", "").split()} | {f"#{given.get('id')}"}
        removed = "hidden" in given or _NEVER_SHOWN.fullmatch(tag) or _HIDING.search(style) or names & self._hiding
        colour = styles.get("color") or given.get("color", "").lower() or outer.colour
        background = styles.get("background-color") or styles.get("background") or given.get("bgcolor", "").lower()
        return _Element(
            tag,
            given["href"].strip() if tag == "a" and "href" in given else outer.link,
            outer.removed or bool(removed),
            styles.get("font-size", outer.size),
            _COLOURS.get(colour, colour),
            _COLOURS.get(background, background) or outer.background,
        )

    def _attribute(self, tag: str, name: str, value: str) -> None:
        if name in _LOADED or (name in _LINKS and tag in ("link", "image", "use")):
            self.loaded.append(value.strip())
        elif name in _LINKS:
            self.links.setdefault(value.strip(), []).append(" ")
        elif name == "style":
            self._style(value)
        elif name == "alt":
            self.handle_data(value and f" [image: {value}] ")
        elif not (_LAYOUT.fullmatch(name) or (name == "content" and _USUAL_META.fullmatch(value.lower()))):
            self._aside(f"{name}={value}" if value else name)

    def handle_endtag(self, tag: str) -> None:
        while self._counts[tag]:
            closed = self._open.pop().tag
            self._counts[closed] -= 1
            if closed == tag:
                break
        self._separate(tag)

    def _separate(self, tag: str) -> None:
        gap = "\n" if _BLOCK.fullmatch(tag) else " " if tag in ("td", "th") else ""
        if gap and self.texts:
            self.texts.append((gap, self.texts[-1][1]))

    def handle_data(self, data: str) -> None:
        element = self._open[-1]
        if element.tag == "style":
            self._style(data)
            return
        text = re.sub(r"[ \t\r\f\xa0]+" if self._counts["pre"] else r"[ \t\r\n\f\xa0]+", " ", data)
        self.texts.append((text, self.texts[-1][1] if self.texts and not text.strip(" ") else element.hidden))
        if element.link is not None:
            self.links.setdefault(element.link, []).append(text)

    def _style(self, css: str) -> None:
        self.loaded += [url.strip() for url in _CSS_URL.findall(css)]
        for comment, content in _CSS_TEXT.findall(css):
            self._aside(comment or content)

    def _aside(self, text: str) -> None:
        if text.strip():
            self.texts.append((re.sub(r"[\t\r]", " ", text) + "\n", True))

    def handle_comment(self, data: str) -> None:
        """Outlook reads the markup inside a conditional comment."""
        inner = _CONDITION.sub("", data)
        if inner == data or self._in_comment:
            self._aside(inner)
            return
        reader = _Reader("")
        reader.texts, reader.links, reader.loaded = self.texts, self.links, self.loaded
        reader.start_in_comment(self._open[-1])
        reader.read(inner)

    def start_in_comment(self, outer: _Element) -> None:
        self._open, self._in_comment = [replace(outer, tag="", removed=True)], True

    def handle_decl(self, decl: str) -> None:
        if not _USUAL_DOCTYPE.fullmatch(decl):
            self._aside(decl)

    def handle_pi(self, data: str) -> None:
        self._aside(data)

    def unknown_decl(self, data: str) -> None:
        self._aside(data)


def _squeezed(css: str) -> str:
    return "".join(css.lower().split())
