"""What the console serves to anyone: the way to its first page, and the files that every page needs."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

router = APIRouter(include_in_schema=False)

_SCRIPTS = ("console.js", "deciding.js", "filters.js", "live.js", "queue.js", "times.js")
_STATIC = dict.fromkeys(_SCRIPTS, "text/javascript") | {"icon.svg": "image/svg+xml"}


@router.get("/")
@router.get("/console/")
async def home() -> Response:
    return RedirectResponse("/console", 303)


@router.get("/console/static/console.css")
async def styles() -> Response:
    """Every file in `styles`, with the one that all pages share first."""
    sheets = sorted((files(__package__) / "styles").iterdir(), key=lambda each: (each.name != "base.css", each.name))
    return Response(b"\n".join(sheet.read_bytes() for sheet in sheets), media_type="text/css")


@router.get("/console/static/{name}")
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return Response((files(__package__) / "static" / name).read_bytes(), media_type=_STATIC[name])
