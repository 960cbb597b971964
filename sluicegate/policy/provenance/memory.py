"""What a session remembers of one action: targets for its ungated lists, and mentions for the text check."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.models.labels import Rule
from sluicegate.policy.models.provenance import Remember
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.patterns.result_paths import found_at, steps_of
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.provenance.mentions import Mention, links_in, mentions_in, vouched_by
from sluicegate.policy.provenance.texts import texts_in
from sluicegate.reasons import Refused

MENTIONS = ""
"""The name under which the digests of trusted mentions are remembered. No rule can have it."""
_LONGEST = 2000

type Memories = dict[str, list[str]]


def every_rule(rules: Rules) -> Iterator[Rule]:
    fronted = [server.mcp for server in rules.servers.values() if server.mcp]
    for named in (rules.host_tools, *(each for mcp in fronted for each in (mcp.tools, mcp.prompts))):
        yield from (tool for cases in named.values() for tool in cases)
    yield from (route for destination in rules.destinations.values() for route in destination.routes)


def exactly(target: Target) -> str:
    """A script on the page can read a URL's fragment, so that has to be the same too."""
    return target.value + target.fragment


def as_remembered(values: Iterable[Any]) -> list[str]:
    return [exactly(target) for target in _targets(values) if len(exactly(target)) <= _LONGEST]


def from_result(remember: Remember, documents: list[Any], chosen: Any) -> list[str]:
    """`chosen` is what the model sent, if the session was tainted then. What may only be its echo is left out."""
    steps = steps_of(remember.result or remember.links_in or "$")
    found = [value for document in documents for value in found_at(steps, document)]
    echo = _Echo(chosen)
    targets = _targets([link for link in links_in(found) if "://" in link] if remember.links_in else found)
    return as_remembered(exactly(each) for each in targets if not echo.could_be(each.value))


def trusted_mentions(documents: Any, chosen: Any) -> list[str]:
    echo = _Echo(chosen)
    mentions: Iterable[Mention] = vouched_by(documents)
    return sorted(each.digest for each in mentions if not echo.could_be(each.text))


class _Echo:
    """A search that repeats its query would otherwise vouch for any link that a tainted model cares to make up."""

    def __init__(self, chosen: Any) -> None:
        texts = [text for _, text in texts_in(chosen)]
        self._text = _letters(" ".join([*texts, *(each.text for each in mentions_in(texts))]))
        self._hosts = set(map(_host, links_in(texts)))

    def could_be(self, value: str) -> bool:
        host = _host(value)
        return bool(self._text) and (host in self._hosts or _letters(host) in self._text)


def _host(value: str) -> str:
    """Of a URL, in its one spelling. Any other value stands for itself."""
    with suppress(ValueError):
        return parse_url(value).host.removeprefix("www.")
    return value


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unquote(text).casefold()))


def _targets(values: Iterable[Any]) -> Iterator[Target]:
    for value in values:
        if isinstance(value, str) or type(value) is int:
            with suppress(Refused):
                found = targets_in(value, Kind.URL if "://" in str(value) else None)
                yield from (target for target in found if not target.doubtful)
