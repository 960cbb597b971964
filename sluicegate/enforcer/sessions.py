"""Makes, ends and labels sessions."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from session_tagging import Label, Session, Source, fingerprint, new_id, new_token
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.errors import OperatorError
from sluicegate.policy.load.problems import suggestion
from sluicegate.store import Store, StoreError

_MAX_WHAT = 300


class Sessions:
    def __init__(self, store: Store, rules: LiveRules, journal: Journal) -> None:
        self._store = store
        self._rules = rules
        self._journal = journal
        self.before_label: list[Callable[[str, Sequence[Label]], Awaitable[None]]] = []
        """Each is told of the labels that a session is about to get for the first time."""

    async def create(
        self,
        *,
        tainted: bool = False,
        private: bool = False,
        values: Mapping[str, Sequence[str]] | None = None,
        binds: Sequence[str] = (),
        profile: str | None = None,
        why: str = "created so by the operator",
    ) -> tuple[Session, str]:
        """The session and its agent token, which is stored only as a fingerprint. `why` explains a label at birth."""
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
        )
        agent_token = new_token("sga")
        await self._store.add_session(session, fingerprint(agent_token))
        return session, agent_token

    async def by_agent_token(self, agent_token: str) -> Session | None:
        """None too if it has expired or ended."""
        session = await self._store.session_by_agent(fingerprint(agent_token))
        return session if session and session.live(time.time()) else None

    async def end(self, session_id: str) -> Session | None:
        """Its tokens stop working and its bindings go. Its labels stay on record."""
        session = await self._store.session(session_id)
        if session is None or session.ended is not None:
            return session
        await self._store.end_session(session_id, time.time())
        await self._journal.note("session ended", sessions=[session_id])
        return await self._store.session(session_id)

    async def label(
        self,
        session_ids: Iterable[str],
        labels: Sequence[Label],
        what: str,
        decision: str | None = None,
        call: str | None = None,
    ) -> None:
        """Returns once the labels are on disk."""
        now = time.time()
        sources = [Source(label, what[:_MAX_WHAT], now, decision, call) for label in labels]
        lacking: list[tuple[str, Source]] = []
        for session_id in session_ids:
            session = await self._store.session(session_id)
            if session is None:
                raise StoreError(f"the session {session_id} is missing from the store")
            if new := [label for label in labels if not session.has(label)]:
                for tell in self.before_label:
                    await tell(session_id, new)
            lacking += [(session_id, source) for source in sources if session.lacks(source)]
        if lacking:
            await self._store.add_sources(lacking)


def _require_known(kind: str, name: str, known: Mapping[str, object]) -> None:
    if name not in known:
        fix = suggestion(name, known, f"add it to the rules under {kind}s")
        raise OperatorError(f"The rules have no {kind} {name!r}; {fix}")
