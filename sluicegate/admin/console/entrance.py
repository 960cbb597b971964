"""Signing in and out, and the files that every page needs."""

import re
from importlib.resources import files

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from sluicegate.actors import person
from sluicegate.admin.console.logins import Form, Posting, sign_in, sign_out
from sluicegate.admin.console.rendering import page
from sluicegate.admin.deps import is_admin, require_admin
from sluicegate.admin.routes.approvals import Decider

router = APIRouter()

_STATIC = {"console.js": "text/javascript", "icon.svg": "image/svg+xml"}


@router.post("/v1/console/links", tags=["Console"], status_code=201, dependencies=[Depends(require_admin)])
async def create_link(request: Request, decider: Decider) -> dict[str, str]:
    """Gives the `path` of a link that signs that person in, once and within five minutes."""
    return {"path": f"/console/login?code={request.app.state.links.issue(decider.by)}"}


@router.get("/", include_in_schema=False)
@router.get("/console/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("/console", 303)


@router.get("/console/static/console.css", include_in_schema=False)
async def styles() -> Response:
    """Every file in `styles`, with the one that all pages share first."""
    sheets = sorted((files(__package__) / "styles").iterdir(), key=lambda each: (each.name != "base.css", each.name))
    return Response(b"\n".join(sheet.read_bytes() for sheet in sheets), media_type="text/css")


@router.get("/console/static/{name}", include_in_schema=False)
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return Response((files(__package__) / "static" / name).read_bytes(), media_type=_STATIC[name])


@router.get("/console/login", include_in_schema=False)
async def login_form(request: Request, code: str | None = None, next: str = "") -> Response:
    if code is None:
        return page("login", problem=None, name="", next=next)
    if link := request.app.state.links.take(code):
        return _enter(request, link.name, next)
    return page("login", 401, problem="That link has been used, or has expired.", name="", next=next)


@router.post("/console/login", include_in_schema=False)
async def login(request: Request, form: Form) -> Response:
    kept = {"name": form.get("name", ""), "next": form.get("next", "")}
    if not is_admin(request, form.get("token", "").strip()):
        return page("login", 401, problem="That isn't this instance's admin token.", **kept)
    try:
        return _enter(request, person(kept["name"]), kept["next"])
    except ValueError as error:
        return page("login", 422, problem=f"Your name goes on record, so {error}.", **kept)


@router.post("/console/logout", include_in_schema=False)
async def logout(request: Request, login: Posting) -> Response:
    response = RedirectResponse("/console/login", 303)
    sign_out(request, response)
    return response


def _enter(request: Request, name: str, wanted: str) -> Response:
    response = RedirectResponse(wanted if re.fullmatch(r"/console(/[a-z0-9_]+)*", wanted) else "/console", 303)
    sign_in(request, response, name)
    return response
