"""Who is signed in to the console, and whether their role opens a page or a form."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, HTTPException, Request, Response

from sluicegate.access.service import Login, same_token
from sluicegate.actors import Role
from sluicegate.admin.deps import TheAccess
from sluicegate.admin.roles import Needs, check_unstated

__all__ = ["Form", "Leaving", "Login", "Posting", "SignedIn", "admin_unless_stated", "cookie_name", "set_cookie"]

_MAX_FORM = 256 * 1024


def cookie_name(request: Request) -> str:
    """A browser shares cookies between ports, and two instances mustn't sign each other out.

    The port is the one that the browser used, which is the same for all replicas behind a balancer.
    """
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"sluicegate_{port[1] if port else 'console'}"


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None = None) -> None:
    secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
    # Lax, so that a link in an announcement opens signed in. No GET decides anything.
    response.set_cookie(name, value, seconds, path="/console", secure=secure, httponly=True, samesite="lax")


async def _form(request: Request) -> dict[str, str]:
    # Another port on this host is the same site to a cookie, but not the same origin.
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "This form came from another site, so nothing was done")
    body = await request.body()
    if len(body) > _MAX_FORM:
        raise HTTPException(413, "The form is larger than 256 KB; send less")
    return dict(parse_qsl(body.decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]


async def _login(request: Request, access: TheAccess) -> Login:
    if login := await access.login_of(request.cookies.get(cookie_name(request), "")):
        return login
    wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    back = f"?{urlencode({'next': wanted})}" if request.method == "GET" else ""
    raise HTTPException(303, "Sign in first", {"Location": f"/console/login{back}"})


_AnyLogin = Annotated[Login, Depends(_login)]


class _PageNeeds(Needs):
    async def __call__(self, login: _AnyLogin) -> Login:
        self.check(login.actor)
        return login


class _FormNeeds(Needs):
    async def __call__(self, login: _AnyLogin, form: Form) -> Login:
        if not same_token(form.get("csrf", ""), login.csrf):
            raise HTTPException(403, "This form is from an earlier login, so nothing was done; reload the page")
        self.check(login.actor)
        return login


async def admin_unless_stated(request: Request, login: _AnyLogin) -> None:
    check_unstated(request, login.actor)


SignedIn = Annotated[Login, Depends(_PageNeeds(Role.VIEWER))]
"""For a page that any viewer may read."""
Posting = Annotated[Login, Depends(_FormNeeds(Role.APPROVER))]
"""For a form that only an approver may send."""
Leaving = Annotated[Login, Depends(_FormNeeds(Role.VIEWER))]
"""For the one form that a viewer may send."""
