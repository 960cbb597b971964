"""Whom each drafted destination may write to: from --allow, or by asking."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from pydantic import ValidationError

from sluicegate.errors import OperatorError
from sluicegate.onboarding.destinations import DraftDestination
from sluicegate.onboarding.drafts import Draft
from sluicegate.policy.models.lists import Recipients

type Ask = Callable[[str], str]

_HOST = {"host"}
_QUESTIONS = {
    "mail": "Whom may it mail? Give domains or addresses, such as corp.example",
    "phone": "Which numbers may it write to? Give each with its country, such as +12025550101",
    "text": "Which channels may it write to?",
}


def parsed(given: Sequence[str]) -> list[tuple[str, str]]:
    """Each entry with the server that it is for, which is empty for any."""
    found = []
    for text in given:
        server, listed = scoped.groups() if (scoped := re.fullmatch(r"([\w -]+)=(.*)", text)) else ("", text)
        try:
            entries = Recipients.model_validate({"allow": listed.replace(",", " ").split()}).allow
        except ValidationError as failure:
            raise OperatorError(f"--allow: {failure.errors()[0]['msg'].removeprefix('Value error, ')}") from None
        found += [(server.strip(), entry.value) for entry in entries if entry.value]
    return found


def _fits(entry: str, kinds: set[str]) -> bool:
    if kinds == _HOST:
        return "." in entry and not re.search("[@/:+]", entry)
    if entry == "*":
        return bool(kinds)
    if re.match(r"([A-Za-z]+:)?\+", entry):
        return "phone" in kinds
    return ("mail" if "." in entry else "text") in kinds


def fill_in(drafts: Sequence[Draft], entries: Sequence[tuple[str, str]], ask: Ask | None) -> Iterator[str]:
    """A domain never becomes a channel. Yields a note for each entry that nothing took."""
    taken = set()
    for draft in drafts:
        for destination in draft.destinations:
            if destination.ask_hosts:
                named = [each for each in entries if each[0] in (draft.name, draft.shown) and _fits(each[1], _HOST)]
                taken.update(named)
                _add_hosts(draft, destination, [entry for _, entry in named], ask)
                continue
            kinds = destination.recipient_kinds
            mine = [each for each in entries if each[0] in ("", draft.name, draft.shown) and _fits(each[1], kinds)]
            taken.update(mine)
            destination.allow = list(dict.fromkeys(entry for _, entry in mine))
            if not kinds or mine:
                continue
            question = destination.ask or _QUESTIONS[min(kinds)]
            destination.allow = _asked(ask, f"{draft.name}: {question}", kinds) if ask else []
            if not destination.allow:
                draft.notes.append(f"it may write to no one yet. {question}, under recipients.allow or with --allow")
    for server, entry in entries:
        if (server, entry) not in taken:
            yield f"--allow {entry} isn't used: no server {f'named {server} ' if server else ''}takes one of its kind"


def _add_hosts(draft: Draft, destination: DraftDestination, hosts: list[str], ask: Ask | None) -> None:
    if hosts := hosts or (_asked(ask, f"{draft.name}: {destination.ask_hosts}", _HOST) if ask else []):
        destination.rules["hosts"] = list(dict.fromkeys([*destination.hosts, *hosts]))
    else:
        draft.notes.append(
            f"a page loads no parts from other hosts yet; name them with --allow {draft.name}=HOST, "
            f"or give its destination hosts: {json.dumps([*destination.hosts, 'cdn.corp.example'])}"
        )


def _asked(ask: Ask, question: str, kinds: set[str]) -> list[str]:
    """Until the answer can be used, or is empty."""
    fault = ""
    while True:
        try:
            answer = [entry for _, entry in parsed([ask(fault + question)])]
        except OperatorError as error:
            fault = f"{str(error).removeprefix('--allow: ')}. "
            continue
        if not (odd := [entry for entry in answer if not _fits(entry, kinds)]):
            return answer
        fault = f"{odd[0]} isn't one of those. "
