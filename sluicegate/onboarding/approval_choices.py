"""The two ways to fewer approvals that `init` offers, and what each adds to the drafts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from sluicegate.errors import OperatorError
from sluicegate.onboarding.drafts import Draft
from sluicegate.onboarding.recipients import Ask
from sluicegate.policy.load.presets import remembered_names
from sluicegate.policy.models.provenance import TrustsAuthors
from sluicegate.policy.patterns.allowlist import ANYONE


@dataclass(frozen=True)
class Choice:
    name: str
    does: str
    gives_up: str
    remembers: frozenset[str]
    """The presets' names that it switches on."""
    ungates_recipients: bool = False
    """It needs the text check."""


_CAREFUL = Choice(
    "careful",
    "What people whom you trust wrote in Jira, Slack or GitHub doesn't close the gate, and their links can be opened. "
    "Other people's text there is hidden until the agent opens it.",
    "A stranger's text that stands under a trusted name is believed, as when a colleague pastes it or an agent posts "
    "it with a trusted account.",
    frozenset({"trusted_links"}),
)
_PERMISSIVE = Choice(
    "permissive",
    "All that careful does. After a stranger's text, the agent may also open search results, comment on a Jira ticket "
    "that it named before, and write to the recipients that you allow, if the text has no unknown link, address or "
    "long number.",
    f"{_CAREFUL.gives_up} Planted text can also choose what comments and messages say, private data included, and a "
    "customer may read the comments on their ticket. The choice among links leaks a little.",
    _CAREFUL.remembers | {"search_links", "jira_issues"},
    ungates_recipients=True,
)
CHOICES = {each.name: each for each in (_CAREFUL, _PERMISSIVE)}


def parsed_authors(given: Sequence[str]) -> list[tuple[str, str]]:
    """Each author with its server. One service's name for a colleague could be a stranger's at another."""
    found = []
    for text in given:
        server, _, listed = text.partition("=")
        if not (server.strip() and listed.strip()):
            raise OperatorError(f"--trust {text} needs a server and an author, as in --trust jira=corp.example")
        try:
            found += [(server.strip(), entry) for entry in _entries(listed)]
        except ValueError as fault:
            raise OperatorError(f"--trust: {fault}") from None
    return found


def apply(
    choice: Choice, drafts: Sequence[Draft], authors: Sequence[tuple[str, str]], ask: Ask | None
) -> Iterator[str]:
    """After the recipients have been filled in. Yields a note for each author that nothing took."""
    unused = list(authors)
    for draft in drafts:
        if question := draft.known and draft.known.ask_authors:
            own = [each for each in authors if each[0] in (draft.name, draft.shown)]
            unused = [each for each in unused if each not in own]
            trusted = [entry for _, entry in own] or (_asked(ask, f"{draft.name}: {question}") if ask else [])
            draft.mcp |= {"trusted_authors": trusted, "strangers": "hide"}
            if not trusted:
                draft.notes.append(f"it trusts no one yet. {question}, under trusted_authors or with --trust")
        if draft.preset:
            draft.mcp["remember"] = sorted(remembered_names(draft.preset) & choice.remembers)
        for destination in draft.destinations if choice.ungates_recipients else ():
            destination.ungated = [entry for entry in destination.allow if entry != ANYONE]
            if ANYONE in destination.allow:
                draft.notes.append("it may write to anyone, which stays gated; name your own under recipients.ungated")
    for server, entry in unused:
        yield f"--trust {entry} isn't used: no server named {server} has a preset that knows where the author is"


def _entries(text: str) -> list[str]:
    try:
        entries = TrustsAuthors.model_validate({"trusted_authors": text.replace(",", " ").split()}).trusted_authors
    except ValidationError as failure:
        raise ValueError(failure.errors()[0]["msg"].removeprefix("Value error, ")) from None
    return [entry.value for entry in entries if entry.value]


def _asked(ask: Ask, question: str) -> list[str]:
    """Until the answer can be used, or is empty."""
    fault = ""
    while True:
        try:
            return _entries(ask(fault + question))
        except ValueError as error:
            fault = f"{error}. "
