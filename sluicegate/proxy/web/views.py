"""What mitmweb shows of a body."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from mitmproxy import contentviews, flow, http
from mitmproxy.contentviews import Contentview, Metadata

from sluicegate.proxy.flow_decisions import METADATA

_ABOUT = ("reason", "message", "detail", "fix", "rule", "server", "destination", "approval")
_CALLS = ("tool", "host_tool")
_ROLES = {"argument": "target", "risk": "also has"}


class DecisionView(Contentview):
    """The decision on a request, its recipients, what was removed and its tool call, then the body."""

    name = "Sluicegate"

    def __init__(self, flows: Iterable[flow.Flow]) -> None:
        self._flows = flows

    def render_priority(self, data: bytes, metadata: Metadata) -> float:
        return 10 if isinstance(metadata.http_message, http.Request) and _decision(metadata) else -1

    def prettify(self, data: bytes, metadata: Metadata) -> str:
        decision = _decision(metadata)
        if not decision:
            return "Sluicegate answered this itself, and sent nothing."
        facts = (*_facts(decision), *self._related(decision))
        lines = [f"{name:<12} {_one_line(value)}" for name, value in facts if value]
        return "\n".join([*lines, "", _body(data, replace(metadata, flow=None))])

    def _related(self, decision: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """A call lists what it caused, and each of those names the call."""
        for each in self._flows if decision["call"] else ():
            other = each.metadata.get(METADATA)
            if other and other is not decision and other["call"] == decision["call"]:
                if decision["kind"] in _CALLS:
                    yield "caused", f"{other['action']} ({other['outcome']})"
                elif other["kind"] in _CALLS:
                    yield "caused by", f"{other['action']} at {other['server']}"


class Unopened(Contentview):
    """Stands in for a view that unpacks what is inside a body with no limit."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def render_priority(self, data: bytes, metadata: Metadata) -> float:
        return -1

    def prettify(self, data: bytes, metadata: Metadata) -> str:
        return "This view is off, since a small body could fill the proxy's memory. Download the body instead."


def add_views(flows: Iterable[flow.Flow]) -> None:
    for view in (DecisionView(flows), Unopened("Image"), Unopened("gRPC")):
        contentviews.add(view)


def _decision(metadata: Metadata) -> dict[str, Any] | None:
    return metadata.flow.metadata.get(METADATA) if metadata.flow else None


def _facts(decision: dict[str, Any]) -> list[tuple[str, str | None]]:
    observed = decision["observed"]
    note = " (only observed: it passed as it was)" if observed else ""
    if decision["maybe_sent"]:
        note = " (it had left, and may have been carried out)"
    return [
        ("verdict", decision["outcome"] + note),
        ("action", None if decision["kind"] == "http" else decision["action"]),
        *((name, decision[name]) for name in _ABOUT),
        ("session", ", ".join(decision["sessions"]) or "none"),
        ("decision", decision["decision"]),
        ("call", decision["call"]),
        *(
            (_ROLES[role], value) if role in _ROLES else ("recipient", f"{value} ({role})")
            for role, _, value in decision["targets"]
        ),
        *(("would remove" if observed else "removed", value) for value in decision["removed"]),
    ]


def _one_line(text: str) -> str:
    """Text from traffic mustn't pass for a line of the decision."""
    return text if text.isprintable() else ascii(text)


def _body(data: bytes, metadata: Metadata) -> str:
    try:
        return contentviews.registry.get_view(data, metadata).prettify(data, metadata)
    except Exception:
        return data.decode(errors="backslashreplace")
