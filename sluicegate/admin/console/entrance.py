"""Signing in to the console and out of it."""

import re
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from secrets_broker.errors import Unavailable
from session_tagging import new_token
from sluicegate.access.oidc import CALLBACK, NoRole, derived
from sluicegate.access.service import BadToken
from sluicegate.actors import ADMIN_TOKEN, Actor, Role, person, typed
from sluicegate.admin.console.logins import Form, Leaving, cookie_name, set_cookie
from sluicegate.admin.console.rendering import page
from sluicegate.admin.deps import ClientAddress, TheAccess

router = APIRouter(include_in_schema=False)

_ATTEMPT_SECONDS = 600
_NO_OIDC = "This instance has no OpenID Connect provider."


class _Visit:
    """One request of someone who is signing in."""

    def __init__(self, request: Request, access: TheAccess, client: ClientAddress) -> None:
        self.request, self.access, self.client = request, access, client

    def form(self, wanted: str, status: int = 200, problem: str | None = None, name: str = "") -> Response:
        console = self.access.oidc.settings.console if self.access.oidc else None
        return page("login", status, problem=problem, name=name, next=_own_page(wanted), oidc_console=console)

    async def refuse(self, wanted: str, cause: str, actor: Actor | None = None) -> Response:
        await self.access.failures.note(cause, self.client, actor)
        return self.form(wanted, 403 if actor else 401, f"{actor or 'You'} can't be signed in: {cause}.")

    async def enter(self, wanted: str, actor: Actor, **facts: Any) -> Response:
        if not actor.may(Role.VIEWER):
            return await self.refuse(wanted, f"the role {actor.role} doesn't open the console", actor)
        name, response = cookie_name(self.request), RedirectResponse(_own_page(wanted), 303)
        cookie = await self.access.sign_in(actor, self.request.cookies.get(name, ""), self.client, **facts)
        set_cookie(self.request, response, name, cookie)
        return response


async def _visit(request: Request, access: TheAccess, client: ClientAddress) -> _Visit:
    return _Visit(request, access, client)


_TheVisit = Annotated[_Visit, Depends(_visit)]


@router.get("/console/login")
async def login_form(visit: _TheVisit, code: str | None = None, next: str = "") -> Response:
    if code is None:
        return visit.form(next)
    if actor := await visit.access.links.take(code):
        return await visit.enter(next, actor, through="link")
    return await visit.refuse(next, "the link has been used, or has expired")


@router.post("/console/login")
async def login(visit: _TheVisit, form: Form) -> Response:
    name, wanted = form.get("name", ""), form.get("next", "")
    try:
        actor = await visit.access.holder_of(form.get("token", "").strip("\ufeff \t\r\n"), visit.client)
        actor = typed(person(name)) if actor == ADMIN_TOKEN else actor
    except BadToken as error:
        return visit.form(wanted, 401, f"You can't be signed in: {error}.", name)
    except ValueError as error:
        return visit.form(wanted, 422, f"admin.token doesn't say who you are, so {error}.", name)
    return await visit.enter(wanted, actor, through="form")


@router.get("/console/login/oidc")
async def begin_oidc(visit: _TheVisit, next: str = "") -> Response:
    if visit.access.oidc is None:
        return visit.form(next, 404, _NO_OIDC)
    attempt = new_token("sgl")
    try:
        response = RedirectResponse(await visit.access.oidc.begin(attempt), 303)
    except Unavailable as error:
        return await visit.refuse(next, str(error))
    name, value = _attempt_cookie(derived(attempt, "state")), f"{attempt}.{quote(_own_page(next), safe='')}"
    set_cookie(visit.request, response, name, value, _ATTEMPT_SECONDS)
    return response


@router.get(CALLBACK)
async def finish_oidc(visit: _TheVisit, state: str = "") -> Response:
    if visit.access.oidc is None:
        return visit.form("", 404, _NO_OIDC)
    request, name = visit.request, _attempt_cookie(state)
    attempt, _, wanted = unquote(request.cookies.get(name, "")).partition(".")
    try:
        actor, subject = await visit.access.oidc.finish(attempt, request.query_params)
        response = await visit.enter(wanted, actor, through="oidc", subject=subject)
    except (Unavailable, NoRole) as error:
        response = await visit.refuse(wanted, str(error), error.actor if isinstance(error, NoRole) else None)
    response.delete_cookie(name, path="/console")
    return response


@router.post("/console/logout")
async def logout(request: Request, access: TheAccess, client: ClientAddress, login: Leaving) -> Response:
    await access.sign_out(request.cookies[cookie_name(request)], client)
    response = RedirectResponse("/console/login", 303)
    response.delete_cookie(cookie_name(request), path="/console")
    return response


def _attempt_cookie(state: str) -> str:
    """One for each attempt, so that two tabs can sign in at once."""
    return "sluicegate_attempt_" + re.sub("[^0-9a-f]", "", state[:12])


def _own_page(wanted: str) -> str:
    return wanted if re.fullmatch(r"/console(/[a-z0-9_]+){0,9}(\?[!-~]{1,1000})?", wanted) else "/console"
