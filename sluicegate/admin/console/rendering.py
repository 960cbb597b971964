"""Turns templates into pages. Whatever a template prints is escaped, and has its invisible characters shown."""

from functools import cache
from typing import TYPE_CHECKING, Any

from fastapi.responses import HTMLResponse
from markupsafe import Markup

from sluicegate.actors import Actor
from sluicegate.admin.console.marking import marked, prose
from sluicegate.display import timestamp, visible
from sluicegate.preview.decoding import decoded_url

if TYPE_CHECKING:
    from jinja2 import Environment


def _moment(at: float, style: str = "clock") -> Markup:
    """The page's script rewrites it in the reader's own time zone."""
    return Markup('<time data-at="{}" data-style="{}">{}</time>').format(f"{at:.0f}", style, timestamp(at))


def _byline(recorded: str) -> Markup:
    """For a narrow column. The name may be cut, but never the mark that says what vouches for it."""
    actor = Actor.parse(recorded := visible(recorded))
    line = Markup('<small class="byline" title="{}"><span>by {}</span> {}</small>')
    return line.format(recorded, actor.name, f"({actor.proof})" if actor.proof else "")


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
    templates.filters |= {
        "marked": marked,
        "prose": prose,
        "decoded_url": decoded_url,
        "moment": _moment,
        "byline": _byline,
    }
    return templates


def page(template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(f"{template}.html").render({"login": None} | values), status)
