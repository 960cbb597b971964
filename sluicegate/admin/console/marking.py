"""Text from traffic as HTML: escaped, with a mark for what can't be seen, and in an order that can't mislead.

Direction controls are replaced by marks, so they have no effect. Right-to-left letters can reorder the signs and
digits around them without any control, so inside an address or a URL each run of them is isolated.
"""

import unicodedata
from collections.abc import Callable
from itertools import groupby

import regex
from markupsafe import Markup, escape

from sluicegate.display import plain_lines, visible
from sluicegate.preview.characters import written_pieces

_TAGS = range(0xE0020, 0xE007F)
"""Invisible twins of the ASCII characters, which models read and people don't."""
_MAX_MARKS = 1000
_MAX_TURNS = 20_000
"""Right-to-left phrases past which a text is shown strictly from left to right, as the page would grow too large."""
_MARK = "\ufffc"
"""Holds the place of a mark while the text is laid out. It is itself invisible, so the text has none of its own."""
_RIGHT_TO_LEFT = r"[\p{bc=R}\p{bc=AL}\p{bc=AN}]"
_WORD = rf"{_RIGHT_TO_LEFT}(?:{_RIGHT_TO_LEFT}|[\p{{M}}\u200c])*+"
_IN_A_HOST, _BEFORE_A_HOST = r"(?<=(?:@|//)[^\s/]{0,253})", r"(?=[^\s@]{0,64}@)"
# Words are joined into a phrase, which reads from the right, unless one of them is part of an address or a host.
_NEXT_WORD = rf"(?:[,\u060c]? |[\"'])(?!{_BEFORE_A_HOST}){_WORD}"
_PHRASE = regex.compile(rf"({_WORD}(?:{_IN_A_HOST}|(?:{_NEXT_WORD})*+))")
_RIGHT_LETTER, _LEFT_LETTER = regex.compile(r"[\p{bc=R}\p{bc=AL}]"), regex.compile(r"\p{bc=L}")
# A word with @, ://, or a dot or slash beside a Latin letter, less a Hebrew preposition or a bracket before it.
_ADDRESS = regex.compile(
    r"(?<!\S)(?:[\u05d1\u05d4\u05d5\u05db\u05dc\u05de\u05e9]{1,2}-|[(<\[\"«])?+\K"
    r"(?=\S*?(?:@|://|[a-z][./\\]\S|[./\\][a-z]))(\S+?)(?=[.,;:!?)>\]\"»\u060c\u061f]{0,2}(?!\S))",
    regex.I,
)


def marked(text: str, *, lines: bool = False) -> Markup:
    """For an address, a URL, a name or code. Its parts stand in the order in which they are sent."""
    return _with_marks(plain_lines(text), "\n", _in_order) if lines else _with_marks(text, "", _in_order)


def prose(text: str) -> Markup:
    """For writing. Each line runs the way that most of its letters do, and its addresses stay in order."""
    return _with_marks(plain_lines(text), "\n", _by_line)


def _with_marks(text: str, keep: str, lay_out: Callable[[str], Markup]) -> Markup:
    """Text can't forge a mark."""
    runs = list(written_pieces(text, keep=keep))
    marks = [run for run, hidden in runs if hidden]
    if sum(set(run) != {"\t"} for run in marks) > _MAX_MARKS or len(marks) > _MAX_TURNS:
        note = Markup('<mark class="unseen">Too many invisible characters to mark; each is written as an escape</mark>')
        return note + _laid_out(visible(text, keep=keep), _in_order)
    first, *others = _laid_out("".join(_MARK if hidden else run for run, hidden in runs), lay_out).split(_MARK)
    return first + Markup().join(_mark(run) + after for run, after in zip(marks, others, strict=True))


def _laid_out(text: str, lay_out: Callable[[str], Markup]) -> Markup:
    if text.isascii():
        return escape(text)
    if (turns := len(_PHRASE.findall(text))) > _MAX_TURNS:
        return Markup('<bdo dir="ltr">{}</bdo>').format(text)
    shown = lay_out(text) if turns else escape(text)
    return Markup(regex.sub("\u3000+", r'<span class="wide" title="Full-width space">\g<0></span>', str(shown)))


def _in_order(text: str) -> Markup:
    isolated = Markup('<bdi dir="rtl">{}</bdi>')
    return Markup().join(isolated.format(run) if odd % 2 else run for odd, run in enumerate(_PHRASE.split(text)))


def _by_line(text: str) -> Markup:
    """A line with no letters runs as the one before it does."""
    lines, leftward = [], False
    for line in text.splitlines(keepends=True):
        words = "".join(_ADDRESS.split(line)[::2])
        right, left = len(_RIGHT_LETTER.findall(words)), len(_LEFT_LETTER.findall(words))
        # Arabic and Hebrew leave out vowels, and borrow Latin names.
        leftward = 2 * right >= left if right or left else leftward
        lines.append((leftward, line))
    groups = groupby(lines, lambda each: each[0])
    return Markup().join(_paragraph("".join(line for _, line in group), leftward) for leftward, group in groups)


def _paragraph(text: str, leftward: bool) -> Markup:
    if not leftward:
        return Markup('<span class="lines" dir="ltr">{}</span>').format(_in_order(text))
    address, runs = Markup('<bdi dir="ltr">{}</bdi>'), enumerate(_ADDRESS.split(text))
    shown = Markup().join(address.format(_in_order(run)) if odd % 2 else run for odd, run in runs)
    return Markup('<span class="lines" dir="rtl">{}</span>').format(shown)


def _mark(run: str) -> Markup:
    if set(run) == {"\t"}:
        return Markup('<span class="tab" title="Tab">{}</span>').format("\u21e5   " * len(run))
    shown = " ".join(_spelled("".join(chars), tags) for tags, chars in groupby(run, lambda char: ord(char) in _TAGS))
    names = ", ".join(dict.fromkeys(unicodedata.name(char, "NO NAME") for char in run[:5]))
    return Markup('<mark class="unseen" title="{}">{}</mark>').format(names, shown)


def _spelled(run: str, tags: bool) -> str:
    if tags:
        return "invisible text: " + "".join(chr(ord(char) - 0xE0000) for char in run)
    return " ".join(f"U+{ord(char):04X}" for char in run)
