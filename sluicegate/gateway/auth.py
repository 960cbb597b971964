"""Whose request it is. The credential decides that, never the connection or an MCP session id."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from session_tagging import Session
from sluicegate.enforcer import Agent, Caller
from sluicegate.instance import Instance
from sluicegate.reasons import Reason, Refused


@dataclass(frozen=True, slots=True)
class AgentRequest:
    server: str
    peer: Caller
    session: Session | None
    """None for an agent host's hook credential, with which each call names its own."""

    @property
    def who(self) -> Agent | Caller:
        return Agent(self.session.id, self.server) if self.session else self.peer


async def authenticate(instance: Instance, authorizations: list[str]) -> Session | None:
    scheme, _, token = (authorizations[0] if len(authorizations) == 1 else "").strip().partition(" ")
    if scheme.lower() == "bearer":
        if instance.hooks.accepts(token.strip()):
            return None
        if session := await instance.enforcer.sessions.by_agent_token(token.strip()):
            return session
    raise _bad_token()


async def session_of(instance: Instance, sender: AgentRequest, meta: Mapping[str, Any] | None) -> Session:
    """The session that a call belongs to."""
    session = sender.session or await instance.enforcer.store.session(instance.hooks.session_for(meta))
    if session is None:
        raise _bad_token()
    return session


def _bad_token() -> Refused:
    return Refused(
        Reason.BAD_TOKEN,
        "The agent token is missing or unknown, or its session has expired or ended.",
        "Start a new conversation with a new session, and send its agent_token as Authorization: Bearer.",
    )
