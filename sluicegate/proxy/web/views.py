"""What mitmweb shows of a body."""

from dataclasses import replace
from typing import Any

from mitmproxy import contentviews, http
from mitmproxy.contentviews import Contentview, Metadata

from sluicegate.proxy.flow_copies import METADATA

_ABOUT = ("reason", "message", "rule", "server", "destination")


class DecisionView(Contentview):
    """The decision on a request, its recipients and what was removed, then the body."""

    name = "Sluicegate"

    def render_priority(self, data: bytes, metadata: Metadata) -> float:
        return 10 if isinstance(metadata.http_message, http.Request) and _decision(metadata) else -1

    def prettify(self, data: bytes, metadata: Metadata) -> str:
        decision = _decision(metadata)
        if not decision:
            return "Sluicegate answered this itself, and sent nothing."
        lines = [f"{name:<12} {_one_line(value)}" for name, value in _facts(decision) if value]
        return "\n".join([*lines, "", _body(data, replace(metadata, flow=None))])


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


def add_views() -> None:
    for view in (DecisionView(), Unopened("Image"), Unopened("gRPC")):
        contentviews.add(view)


def _decision(metadata: Metadata) -> dict[str, Any] | None:
    return metadata.flow.metadata.get(METADATA) if metadata.flow else None


def _facts(decision: dict[str, Any]) -> list[tuple[str, str | None]]:
    observed = decision["observed"]
    return [
        ("verdict", decision["verdict"] + (" (only observed: it passed as it was)" if observed else "")),
        *((name, decision[name]) for name in _ABOUT),
        ("session", ", ".join(decision["sessions"]) or "none"),
        ("decision", decision["decision"]),
        *(("recipient", f"{value} ({role})") for role, _, value in decision["targets"]),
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
