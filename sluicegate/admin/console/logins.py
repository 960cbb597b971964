"""Who is signed in. Logins are kept in memory, so a restart ends them."""

import time
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, HTTPException, Request, Response

from session_tagging import fingerprint, new_token
from sluicegate.actors import Actor, Role, typed
from sluicegate.admin.deps import same_token
from sluicegate.admin.roles import Needs

LOGIN_SECONDS = 12 * 3600
LINK_SECONDS = 300
_MAX_FORM = 256 * 1024


@dataclass(frozen=True)
class Login:
    name: str
    expires: float
    csrf: str = field(default_factory=lambda: new_token("sgc"), repr=False)

    @property
    def actor(self) -> Actor:
        return typed(self.name)


class Passes:
    """Random tokens that each stand for a name, for a time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._issued: dict[str, Login] = {}

    def issue(self, name: str) -> str:
        now, token = time.time(), new_token("sgl")
        self._issued = {key: login for key, login in self._issued.items() if login.expires > now}
        self._issued[fingerprint(token)] = Login(name, now + self._seconds)
        return token

    def find(self, token: str) -> Login | None:
        login = self._issued.get(fingerprint(token))
        return login if login and login.expires > time.time() else None

    def take(self, token: str) -> Login | None:
        login = self.find(token)
        self._issued.pop(fingerprint(token), None)
        return login


def _cookie(request: Request) -> str:
    """A browser shares cookies between ports, and two instances mustn't sign each other out."""
    return f"sluicegate_{request.scope['server'][1]}"


def sign_in(request: Request, response: Response, name: str) -> None:
    secure = request.headers.get("x-forwarded-proto") == "https"
    token = request.app.state.logins.issue(name)
    # Lax, so that a link in an announcement opens signed in. No GET decides anything.
    response.set_cookie(_cookie(request), token, path="/console", secure=secure, httponly=True, samesite="lax")


def sign_out(request: Request, response: Response) -> None:
    request.app.state.logins.take(request.cookies.get(_cookie(request), ""))
    response.delete_cookie(_cookie(request), path="/console")


def login_of(request: Request) -> Login | None:
    logins: Passes = request.app.state.logins
    return logins.find(request.cookies.get(_cookie(request), ""))


async def _form(request: Request) -> dict[str, str]:
    # Another port on this host is the same site to a cookie, but not the same origin.
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "This form came from another site, so nothing was done")
    body = await request.body()
    if len(body) > _MAX_FORM:
        raise HTTPException(413, "The form is larger than 256 KB; send less")
    return dict(parse_qsl(body.decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]


async def _signed_in(request: Request) -> Login:
    if login := login_of(request):
        return login
    back = f"?{urlencode({'next': request.url.path})}" if request.method == "GET" else ""
    raise HTTPException(303, "Sign in first", {"Location": f"/console/login{back}"})


class _PageNeeds(Needs):
    async def __call__(self, login: Annotated[Login, Depends(_signed_in)]) -> Login:
        self.check(login.actor)
        return login


class _FormNeeds(Needs):
    async def __call__(self, login: Annotated[Login, Depends(_signed_in)], form: Form) -> Login:
        if not same_token(form.get("csrf", ""), login.csrf):
            raise HTTPException(403, "This form is from an earlier login, so nothing was done; reload the page")
        self.check(login.actor)
        return login


SignedIn = Annotated[Login, Depends(_PageNeeds(Role.VIEWER))]
"""For a page that any viewer may read."""
Posting = Annotated[Login, Depends(_FormNeeds(Role.APPROVER))]
"""For a form that only an approver may send."""
