"""A client for the program that hosts an agent: sessions, grants and handoffs. It needs only the standard library.

It holds the admin token, so keep it, and the state folder, out of the model's reach.
"""

import json
import logging
import os
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from sluicegate.endpoints import Endpoint
from sluicegate.errors import OperatorError

__all__ = ["Accepted", "Client", "Grant", "Handoff", "IntentRefused", "Session", "SluicegateError"]

type Values = Mapping[str, str | Sequence[str]]


class SluicegateError(Exception):
    """The instance can't be reached, or turned the request down. The text says what to do."""


class IntentRefused(SluicegateError):
    """The text quotes nothing from the intent, so the parser's model may be shown it and try again."""

    def __init__(self, text: str, decision: str) -> None:
        super().__init__(text)
        self.decision = decision


@dataclass(frozen=True)
class Session:
    id: str
    token: str = field(repr=False)
    """Names the session to the proxy. Servers may see it."""
    agent_token: str = field(repr=False)
    """Opens the gateway. No server may see it."""
    values: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Handoff:
    id: str
    parser: Session
    """For the model that reads the untrusted text."""
    schema: Mapping[str, Any]
    """The JSON Schema of the intent, for that model's structured output."""


@dataclass(frozen=True)
class Accepted:
    intent: Mapping[str, Any]
    """All that the acting model may be told of the untrusted text."""
    session: Session
    decision: str


@dataclass(frozen=True)
class Grant:
    id: str
    state: str
    """live, revoked, used_up or expired."""
    covers: str
    """For a person. Its text comes from traffic."""
    used: int
    uses: int
    expires: float


class Client:
    """It connects directly, whatever HTTP_PROXY says."""

    def __init__(
        self,
        url: str,
        admin_token: str,
        *,
        timeout: float = 30,
        ca_file: str | os.PathLike[str] | None = None,
        allow_http: bool = False,
    ) -> None:
        """A named token serves as `admin_token` too. `ca_file` takes the place of the system's CAs."""
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise SluicegateError(f"{url!r} isn't the admin port's URL; write one such as http://127.0.0.1:8081")
        self._endpoint = Endpoint(
            f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}", Path(ca_file) if ca_file else None
        )
        if self._endpoint.is_exposed and not allow_http:
            warning = "%s is plain HTTP, so the network can read the token; use https://, or pass allow_http=True"
            logging.getLogger(__name__).warning(warning, self._endpoint.url)
        self._token = admin_token.strip()
        self._timeout = timeout
        self._state: Path | None = None

    @classmethod
    def from_state(cls, state: str | os.PathLike[str] = ".sluicegate") -> Self:
        """For the instance that runs on this machine with that state folder."""
        folder = Path(state).absolute()
        url = _admin_port(folder).url
        try:
            client = cls(
                url, (folder / "admin.token").read_text(encoding="utf-8-sig", errors="replace"), allow_http=True
            )
        except OSError as error:
            fix = "run this as the instance's user"
            raise SluicegateError(f"{error.filename} can't be read ({error.strerror}); {fix}") from None
        client._state = folder
        return client

    def new_session(
        self,
        *,
        tainted: bool = False,
        private: bool = False,
        values: Values | None = None,
        bind: Sequence[str] = (),
        profile: str | None = None,
        owner: str | None = None,
    ) -> Session:
        """Make one for each conversation. With no `owner`, it gets the token's name."""
        body = {"tainted": tainted, "private": private, "values": _lists(values), "bind": bind, "profile": profile}
        return _session(self._post("/v1/sessions", body | _owned_by(owner)))

    def end_session(self, session: Session) -> None:
        self._post(f"/v1/sessions/{quote(session.id, safe='')}/end", {})

    def begin_handoff(
        self,
        name: str,
        *,
        scope: Values,
        values: Values | None = None,
        verified_sender: str | None = None,
        owner: str | None = None,
    ) -> Handoff:
        """`scope` has what the caller may ask for under "action", and the identifiers that are theirs by field."""
        body = {"name": name, "scope": _lists(scope), "values": _lists(values), "verified_sender": verified_sender}
        begun = self._post("/v1/handoffs", body | _owned_by(owner))
        return Handoff(begun["id"], _session(begun["parser"]), begun["intent_schema"])

    def submit_intent(self, handoff: Handoff, intent: object) -> Accepted:
        """Raises IntentRefused. Only one intent of a handoff is ever accepted."""
        accepted = self._post(f"/v1/handoffs/{quote(handoff.id, safe='')}/intent", {"intent": intent})
        return Accepted(accepted["intent"], _session(accepted["session"]), accepted["decision"])

    def reply(self, handoff: Handoff, template: str, public: Mapping[str, object] | None = None) -> str:
        """The text for a sender who isn't verified. The host sends it."""
        body = {"template": template, "public": dict(public or {})}
        return str(self._post(f"/v1/handoffs/{quote(handoff.id, safe='')}/reply", body)["text"])

    def grant(
        self,
        approval: str,
        *,
        by: str,
        folder: str | None = None,
        uses: int | None = None,
        seconds: float | None = None,
    ) -> Grant:
        """Approves the call that waits, and more like it. Call it only for a person's decision, and name them."""
        body = {"by": by, "folder": folder, "uses": uses, "expires": seconds}
        return _grant(self._post(f"/v1/approvals/{quote(approval, safe='')}/grant", body))

    def grants(self, session: Session) -> list[Grant]:
        """Those that are live."""
        return [_grant(each) for each in self._request("GET", f"/v1/grants?session={quote(session.id, safe='')}")]

    def revoke(self, grant: Grant, *, by: str) -> Grant:
        return _grant(self._post(f"/v1/grants/{quote(grant.id, safe='')}/revoke", {"by": by}))

    def _post(self, path: str, body: object) -> Any:
        return self._request("POST", path, json.dumps(body).encode())

    def _request(self, method: str, path: str, body: bytes | None = None) -> Any:
        # A client may outlast its instance, and another may have taken the port.
        endpoint = _admin_port(self._state) if self._state else self._endpoint
        try:
            with closing(endpoint.send(method, path, self._token, body, self._timeout)) as connection:
                response = connection.getresponse()
                status, answer = response.status, json.loads(response.read())
        except OperatorError as error:
            raise SluicegateError(str(error)) from None
        except ssl.SSLCertVerificationError as error:
            raise SluicegateError(f"{endpoint.url} isn't trusted ({error.verify_message}); pass its ca_file") from None
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            raise SluicegateError(f"Sluicegate doesn't answer at {endpoint.url} ({error}); is it running?") from None
        if status == 403 and "decision" in answer:
            raise IntentRefused(answer["detail"], answer["decision"])
        if status >= 300:
            raise SluicegateError(answer.get("detail", f"status {status}"))
        return answer


def _owned_by(owner: str | None) -> dict[str, str]:
    return {} if owner is None else {"owner": owner}


def _admin_port(state: Path) -> Endpoint:
    try:
        return Endpoint.of_state(state, "admin")
    except OperatorError as error:
        raise SluicegateError(str(error)) from None


def _lists(values: Values | None) -> dict[str, list[str]]:
    return {key: [each] if isinstance(each, str) else list(each) for key, each in (values or {}).items()}


def _grant(given: Mapping[str, Any]) -> Grant:
    return Grant(*(given[name] for name in ("id", "state", "covers", "used", "uses", "expires")))


def _session(created: Mapping[str, Any]) -> Session:
    return Session(created["id"], created["token"], created["agent_token"], created["values"])
