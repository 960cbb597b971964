"""Where each box and line of the trifecta diagram goes: sources, the session, the guards, and the ways out."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sluicegate.explain.trifecta import Capability, Guard, Trifecta

WIDTH = 1160
_LINE, _PADDING, _BETWEEN, _HEADING, _GAP = 17, 7, 8, 28, 24
_SOURCES, _SESSION, _GUARDS, _WAYS = (1, 250), (370, 160), (630, 180), (909, 250)
"""Each column's left edge and width."""
_CHARACTERS = 28
"""How many fit on a line of a box. Names are set in a font of fixed width."""
_ARROW = "\u2192 "
_NONE = {"None": "no rule does"}
GUARDS = {
    Guard.NOTHING: ("Nothing", "it passes"),
    Guard.UNGATED: ("Ungated targets", "only those pass"),
    Guard.GRANT: ("Grant", "one yes covers many"),
    Guard.APPROVAL: ("Approval", "a person decides"),
    Guard.GATE: ("Gate", "it is refused"),
}


@dataclass(frozen=True)
class Box:
    x: int
    width: int
    y: float
    tone: str
    name: str
    detail: str

    @property
    def height(self) -> int:
        return _height(self.name)

    @property
    def rows(self) -> list[tuple[float, str]]:
        """The baseline and the text of each line of its name, and last of its detail."""
        texts = [*_wrapped(self.name), self.detail]
        return [(self.y + _PADDING + _LINE * number - 4, text) for number, text in enumerate(texts, 1)]

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


@dataclass
class Diagram:
    height: float
    width: int = WIDTH
    headings: list[tuple[int, float, str]] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each one's tone and SVG path."""

    def join(self, left: Box, right: Box, tone: str) -> None:
        start, end = left.x + left.width, right.x
        bend = (start + end) / 2
        self.lines.append(
            (tone, f"M{start} {left.middle} C{bend} {left.middle} {bend} {right.middle} {end} {right.middle}")
        )

    def stack(self, column: tuple[int, int], top: float, tone: str, groups: dict[str, str]) -> list[Box]:
        boxes = []
        for name, detail in groups.items():
            boxes.append(Box(*column, top, tone, name, detail))
            top += _height(name) + _BETWEEN
        self.boxes += boxes
        return boxes


def place_of(capability: Capability) -> str:
    server = capability.server or "agent host"
    return f"{server} {_ARROW}{capability.destination}" if capability.destination else server


def _wrapped(name: str) -> list[str]:
    """No name is cut, since long ones often differ only at the end. A destination begins a line of its own."""
    server, arrow, destination = name.partition(f" {_ARROW}")
    parts = [name] if len(name) <= _CHARACTERS else [server, arrow.lstrip() + destination]
    return [line for part in parts for line in textwrap.wrap(part, _CHARACTERS)]


def _height(name: str) -> int:
    return (len(_wrapped(name)) + 1) * _LINE + 2 * _PADDING


def _stack_height(groups: dict[str, str]) -> int:
    return sum(_height(name) + _BETWEEN for name in groups or _NONE)


def diagram_of(survey: Trifecta) -> Diagram:
    sources = {"tainted": _grouped(survey.untrusted), "private": _grouped(survey.private)}
    ways = {guard: _grouped([each for each in survey.ways_out if each.guard is guard]) for guard in Guard}
    ways = {guard: groups for guard, groups in ways.items() if groups}
    left = sum(_HEADING + _stack_height(groups) for groups in sources.values()) + _GAP
    right = _HEADING + max(sum(_stack_height(groups) + _GAP for groups in ways.values()) - _GAP, _stack_height(_NONE))
    diagram = Diagram(max(left, right))
    top = (min(left, right) + _HEADING - _stack_height(_NONE)) / 2
    session = Box(*_SESSION, top, "session", "One session", "has read both")
    diagram.boxes.append(session)
    _draw_sources(diagram, session, sources)
    _draw_ways(diagram, session, ways)
    return diagram


def _draw_sources(diagram: Diagram, session: Box, sources: dict[str, dict[str, str]]) -> None:
    top = 0
    for (tone, groups), heading in zip(
        sources.items(), ("Brings in untrusted text", "Reads private data"), strict=True
    ):
        diagram.headings.append((_SOURCES[0], top + 16, heading))
        for box in diagram.stack(_SOURCES, top + _HEADING, tone, groups):
            diagram.join(box, session, tone)
        if not groups:
            diagram.stack(_SOURCES, top + _HEADING, "none", _NONE)
        top += _HEADING + _stack_height(groups) + _GAP


def _draw_ways(diagram: Diagram, session: Box, ways: dict[Guard, dict[str, str]]) -> None:
    """They start at the top however many sources there are, so that the unguarded ones are seen first."""
    diagram.headings += [(_GUARDS[0], 16, "What stands between"), (_WAYS[0], 16, "Writes or sends")]
    top = _HEADING
    if not ways:
        diagram.stack(_WAYS, top, "none", _NONE)
    for guard, groups in ways.items():
        between = Box(
            *_GUARDS, top + (_stack_height(groups) - _stack_height(_NONE)) / 2, f"guard {guard}", *GUARDS[guard]
        )
        diagram.boxes.append(between)
        diagram.join(session, between, "nothing" if guard is Guard.NOTHING else "session")
        for box in diagram.stack(_WAYS, top, guard, groups):
            diagram.join(between, box, f"past {guard}")
        top += _stack_height(groups) + _GAP


def _grouped(capabilities: Sequence[Capability]) -> dict[str, str]:
    """A preset brings dozens of routes, so there is one box for a server's tools and one for each destination."""
    kinds: dict[str, Counter[str]] = {}
    for each in capabilities:
        noun = {"host_tool": "tool", "smtp": "SMTP relay", "tcp": "TCP port"}.get(each.kind, each.kind)
        kinds.setdefault(place_of(each), Counter())[noun] += 1
    return {
        place: ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        for place, counts in kinds.items()
    }
