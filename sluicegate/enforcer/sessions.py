"""Makes and ends sessions."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from session_tagging import Label, Session, Source, fingerprint, new_id, new_token
from session_tagging.labels import Labels, Listener
from session_tagging.tokens import without_tokens
from sluicegate.actors import INSTANCE, Actor
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.errors import OperatorError
from sluicegate.policy.load.problems import suggestion
from sluicegate.store import Store


class Sessions:
    def __init__(self, store: Store, rules: LiveRules, journal: Journal, labels: Labels) -> None:
        self._store = store
        self._rules = rules
        self._journal = journal
        self._labels = labels
        self._expired: Session | None = None
        """Taken from the store, and still without its row."""

    async def create(
        self,
        *,
        tainted: bool = False,
        private: bool = False,
        values: Mapping[str, Sequence[str]] | None = None,
        binds: Sequence[str] = (),
        profile: str | None = None,
        why: str = "created so by the operator",
        owner: str | None = None,
        actor: Actor = INSTANCE,
        purpose: str | None = None,
    ) -> tuple[Session, str]:
        """The session and its agent token, which is stored only as a fingerprint.

        `why` explains a label at birth, and `purpose` says in the log what the session is for.
        """
        rules, now = self._rules.policy.rules, time.time()
        for server in binds:
            _require_known("server", server, rules.servers)
        if profile is not None:
            _require_known("profile", profile, rules.profiles)
        born = [Source(Label.TAINTED, why, now)] * tainted + [Source(Label.PRIVATE, why, now)] * private
        if profile is not None and rules.profiles[profile].tainted:
            born.append(Source(Label.TAINTED, f"the profile {profile} starts tainted", now))
        session = Session(
            new_id("s"),
            new_token("sgs"),
            now,
            now + rules.sessions.expires,
            values={key: tuple(each) for key, each in (values or {}).items()},
            binds=tuple(dict.fromkeys(binds)),
            profile=profile,
            sources=tuple(born),
            owner=without_tokens(owner or actor.name),
            made_by=str(actor),
        )
        await self._note_made(session, actor, purpose)  # First, so that no session exists without its row.
        agent_token = new_token("sga")
        await self._store.add_session(session, fingerprint(agent_token))
        return session, agent_token

    async def _note_made(self, session: Session, actor: Actor, purpose: str | None) -> None:
        labels = [label for label in Label if session.has(label)]
        details: dict[str, object] = {"owner": session.owner, "labels": labels, "expires": session.expires}
        given = {"profile": session.profile, "bind": session.binds, "values": list(session.values)}
        details |= {name: value for name, value in given.items() if value}
        text = f"session made for {purpose or session.owner}, {' and '.join(labels) or 'clean'}"
        await self._journal.note(text, sessions=[session.id], actor=actor, event="session_made", details=details)

    async def by_agent_token(self, agent_token: str) -> Session | None:
        """None too if it has expired or ended."""
        session = await self._store.session_by_agent(fingerprint(agent_token))
        return session if session and session.live(time.time()) else None

    async def end(self, session_id: str, actor: Actor = INSTANCE) -> Session | None:
        """Its tokens stop working and its bindings go. Its labels stay on record."""
        session = await self._store.session(session_id)
        if session is None or session.ended is not None:
            return session
        if await self._store.end_session(session_id, time.time()):
            await self._journal.note("session ended", sessions=[session_id], actor=actor, event="session_ended")
        return await self._store.session(session_id)

    async def note_expired(self) -> None:
        """Writes a row for each session that has run out since the last call, here or at another replica."""
        while session := self._expired or await self._store.take_expired(time.time()):
            self._expired, details = session, {"expires": session.expires}
            await self._journal.note(
                "session expired", sessions=[session.id], actor=INSTANCE, event="session_expired", details=details
            )
            self._expired = None
            await asyncio.sleep(0)

    def before_label(self, listener: Listener) -> None:
        self._labels.listeners.append(listener)

    async def take_up(self, session_id: str, label: Label, why: str) -> None:
        """Stores a label that a host's hook noted while the instance couldn't answer."""
        noted = await self._journal.note(f"{label} by {why}", sessions=[session_id])
        await self._labels.add([session_id], [label], why, noted)

    async def first_use(self, session: str, server: str) -> bool:
        """True once for each session and server, across restarts and replicas."""
        return await self._store.add_document("server used", f"{session}/{server}", True)


def _require_known(kind: str, name: str, known: Mapping[str, object]) -> None:
    if name not in known:
        fix = suggestion(name, known, f"add it to the rules under {kind}s")
        raise OperatorError(f"The rules have no {kind} {name!r}; {fix}")
