"""Named tokens, and the console's logins."""

from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from sluicegate.access.tokens import Token, TokenState, token_name
from sluicegate.actors import Role
from sluicegate.admin.deps import Person, TheAccess
from sluicegate.admin.roles import Admin, Signed, Viewer, ViewerOrHost, signer
from sluicegate.policy.models.base import Duration, Keyword

router = APIRouter(prefix="/v1", tags=["Access"])

_DAY = 86400


def _lifetime(seconds: float) -> float:
    if not 0 < seconds <= 366 * _DAY:
        raise ValueError("a token lasts for more than no time, and for at most 366d")
    return seconds


class NewToken(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: Annotated[str, AfterValidator(token_name)]
    """The person or the program. Several tokens may have one name, as while one replaces another."""
    role: Annotated[Role, Keyword]
    expires: Annotated[Duration, AfterValidator(_lifetime)] = 30 * _DAY
    """How long it lasts, in seconds or as 90d."""


class TokenView(BaseModel):
    id: str
    name: str
    role: Role
    state: TokenState
    created: float
    expires: float
    made_by: str
    revoked_by: str | None


class MadeToken(TokenView):
    token: Annotated[str, Field(description="It is given only here.")]


class Caller(BaseModel):
    actor: Annotated[str, Field(description="As it goes on record.")]
    role: Role | None


class Leaver(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Person


def _view(token: Token) -> TokenView:
    return TokenView.model_validate(token, from_attributes=True)


@router.post("/tokens", status_code=201)
async def make_token(access: TheAccess, actor: Admin, new: NewToken) -> MadeToken:
    """Only its digest is stored."""
    token, secret = await access.tokens.make(new.name, new.role, new.expires, actor)
    return MadeToken(**dict(_view(token)), token=secret)


@router.get("/tokens")
async def list_tokens(access: TheAccess, actor: Admin) -> list[TokenView]:
    """Oldest first, with those that have ended."""
    return [_view(token) for token in await access.tokens.all()]


@router.post("/tokens/{id}/revoke")
async def revoke_token(access: TheAccess, actor: Admin, id: str) -> list[TokenView]:
    """Takes an id, or a name for all its tokens. The console logins that were made with them end too."""
    if not (tokens := await access.tokens.revoke(id, actor)):
        raise HTTPException(404, "No token has that id or name; `sluicegate token list` shows them")
    return [_view(token) for token in tokens]


@router.get("/whoami")
async def who_am_i(actor: ViewerOrHost) -> Caller:
    """The name and the role of the token that was sent."""
    return Caller(actor=str(actor), role=actor.role)


@router.post("/console/links", status_code=201)
async def create_link(access: TheAccess, actor: Viewer, signed: Signed | None = None) -> dict[str, str]:
    """Gives the `path` of a link that signs the caller in, once and within five minutes."""
    return {"path": f"/console/login?code={await access.links.issue(signer(actor, signed))}"}


@router.post("/console/sign-out")
async def sign_out(access: TheAccess, actor: Admin, leaver: Leaver) -> dict[str, int]:
    """Ends every console login with that name, and gives how many have `ended`."""
    return {"ended": await access.sign_out_everywhere(leaver.name, actor)}
