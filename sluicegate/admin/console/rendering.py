"""Turns templates into pages. Whatever a template prints is escaped, and has its invisible characters shown."""

import unicodedata
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from sluicegate.display import pieces, plain_lines, timestamp, visible

if TYPE_CHECKING:
    from jinja2 import Environment

_TAGS = range(0xE0020, 0xE007F)
"""Invisible twins of the ASCII characters, which models read and people don't."""
_MAX_MARKS = 2000


def marked(text: str, *, lines: bool = False) -> Markup:
    """With a mark in place of each run of characters that can't be seen. Text can't forge a mark."""
    text, keep = (plain_lines(text), "\n") if lines else (text, "")
    runs = list(pieces(text, keep=keep))
    if len(runs) > _MAX_MARKS:
        note = Markup('<mark class="unseen">Too many invisible characters to mark; each is written as an escape</mark>')
        return note + visible(text, keep=keep)
    return Markup().join(_mark(run) if hidden else escape(run) for run, hidden in runs)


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


def _moment(at: float, style: str = "clock") -> Markup:
    """The page's script rewrites it in the reader's own time zone."""
    return Markup('<time data-at="{}" data-style="{}">{}</time>').format(f"{at:.0f}", style, timestamp(at))


def _safe(value: Any) -> Any:
    return visible(value, keep="\n") if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Many instances never show a page.

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_safe,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"marked": marked, "moment": _moment}
    return templates


def page(template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(f"{template}.html").render({"login": None} | values), status)
