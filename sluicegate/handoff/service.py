"""The typed handoff: a tainted session hands in one intent, and a clean session starts with its values."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from session_tagging import Session, new_id
from sluicegate.actors import INSTANCE, Actor
from sluicegate.enforcer import Enforcer, Refusal, digest_of, refuse_after
from sluicegate.errors import OperatorError
from sluicegate.policy.intents import Scope, authorize, field_names, intent_schema, render, texts
from sluicegate.policy.load.problems import suggestion
from sluicegate.policy.models.handoffs import ACTION, SENDER, Handoff
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Documents
from sluicegate.store.records import Entry, Verdict

_BEGUN = "handoff"
_ACCEPTED = "intent"


@dataclass(frozen=True, slots=True)
class Begun:
    """What the host fixed before any model ran."""

    id: str
    name: str
    parser: str
    scope: Scope
    values: Mapping[str, Sequence[str]]


@dataclass(frozen=True, slots=True)
class Accepted:
    intent: dict[str, Any]
    session: Session
    agent_token: str
    decision: str


class Handoffs:
    def __init__(self, enforcer: Enforcer, documents: Documents) -> None:
        self._enforcer = enforcer
        self._documents = documents

    async def begin(
        self,
        name: str,
        scope: Scope,
        values: Mapping[str, Sequence[str]],
        verified_sender: str | None,
        actor: Actor = INSTANCE,
        owner: str | None = None,
    ) -> tuple[Begun, Session, str]:
        """The handoff, its parser session, and that session's agent token."""
        handoff = self._rules(name)
        _check_scope(handoff, scope)
        if taken := sorted(values.keys() & {SENDER, *field_names(handoff)}):
            raise OperatorError(f"The handoff sets the value {taken[0]} itself; give yours another name")
        parser, agent_token = await self._enforcer.sessions.create(
            values=values, profile=handoff.parser, owner=owner, actor=actor, purpose=f"the parser of the handoff {name}"
        )
        if verified_sender is not None:
            values = {**values, SENDER: [verified_sender]}
        begun = Begun(new_id("h"), name, parser.id, scope, values)
        await self._documents.put_document(_BEGUN, begun.id, asdict(begun))
        text = f"handoff {begun.id} ({name}) begun"
        await self._enforcer.journal.note(text, sessions=[parser.id], actor=actor, event="handoff_begun")
        return begun, parser, agent_token

    async def find(self, handoff_id: str) -> Begun | None:
        stored = await self._documents.document(_BEGUN, handoff_id)
        return None if stored is None else Begun(**stored)

    def schema(self, begun: Begun) -> dict[str, Any]:
        return intent_schema(self._rules(begun.name), begun.scope[ACTION])

    async def submit(self, begun: Begun, intent: Any, actor: Actor = INSTANCE) -> Accepted | Refusal:
        """A refused intent may be corrected. Observe mode doesn't apply: nothing here could pass as it came."""
        enforcer, handoff = self._enforcer, self._rules(begun.name)
        entry = Entry(
            new_id("d"),
            time.time(),
            "intent",
            Verdict.ALLOW,
            f"{begun.name} {begun.id}",
            sessions=(begun.parser,),
            tainted=True,
            digest=digest_of(json.dumps(intent).encode()),
            policy=enforcer.policy.digest,
        )
        try:
            checked = await self._claim(begun, handoff, intent)
        except Refused as refused:
            return await refuse_after(enforcer.journal, entry, [refused.finding], None)
        action = handoff.actions[checked[ACTION]]
        values = {key: texts(value) for key, value in checked.items()}
        parser = await enforcer.store.session(begun.parser)
        session, agent_token = await enforcer.sessions.create(
            values={**begun.values, **values},
            profile=action.profile,
            owner=parser.owner if parser else None,
            actor=actor,
            purpose=f"the intent of the handoff {begun.id}",
        )
        named = tuple((key, "text", text) for key, each in values.items() for text in each)
        await enforcer.journal.record(
            replace(entry, sessions=(begun.parser, session.id), rule=action.origin, targets=named)
        )
        await enforcer.sessions.end(begun.parser, actor)
        return Accepted(checked, session, agent_token, entry.id)

    async def reply(self, begun: Begun, template: str, public: Mapping[str, Any]) -> str:
        """Before an intent is accepted, a template can name none of its fields."""
        handoff = self._rules(begun.name)
        if template not in handoff.replies:
            fix = suggestion(template, handoff.replies, "add it under replies")
            raise OperatorError(f"The handoff {begun.name} has no reply {template!r}; {fix}")
        try:
            return render(handoff, template, await self._documents.document(_ACCEPTED, begun.id) or {}, public)
        except Refused as refused:
            raise OperatorError(refused.finding.message) from None

    async def _claim(self, begun: Begun, handoff: Handoff, intent: Any) -> dict[str, Any]:
        message, fix = "This handoff has had its intent, or its parser session is over.", "Begin a new handoff."
        over = Refused(Reason.INTENT_NOT_ALLOWED, message, fix, handoff.origin)
        parser = await self._enforcer.store.session(begun.parser)
        if parser is None or not parser.live(time.time()):
            raise over
        checked = authorize(handoff, begun.scope, intent)
        if not await self._documents.add_document(_ACCEPTED, begun.id, checked):
            raise over
        return checked

    def _rules(self, name: str) -> Handoff:
        known = self._enforcer.policy.rules.handoffs
        if name not in known:
            raise OperatorError(f"The rules have no handoff {name!r}; {suggestion(name, known, 'add it to handoffs')}")
        return known[name]


def _check_scope(handoff: Handoff, scope: Scope) -> None:
    """A misspelt key would leave an enum or a number unlimited."""
    if not scope.get(ACTION):
        raise OperatorError(f"The scope has no action; list those that the caller may ask for under {ACTION}")
    for kind, given, known in (("field", scope, field_names(handoff)), ("action", scope[ACTION], handoff.actions)):
        for name in given:
            if name not in known:
                raise OperatorError(f"The handoff has no {kind} {name!r}; {suggestion(name, sorted(known))}")
