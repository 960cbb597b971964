"""Reads YAML into plain data, remembering the line of every key and item."""

import re
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from sluicegate.policy.load.problems import BadRules, Problem

type Location = tuple[str | int, ...]

MAX_VALUES = 1_000_000
MAX_NESTING = 64
_TAG = "tag:yaml.org,2002:"
# Not +12025550101 or 007, which YAML would turn into other text.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_NO_BREAK_SPACE = "\xa0"
_RETYPE = "there is a no-break space, as in text copied from a web page; type a plain one in its place"
_HINTS = {
    "alias": 'put quotes around a value that starts with *, as in "*.corp.example"',
    "'`'": "remove the ``` lines that came with the text",
    "'\\t'": "indent with spaces, not tabs",
    "'{'": 'put quotes around a value that has braces, as in "/users/{session.user}"',
    "'['": 'put quotes around a value that has brackets, as in "$.items[*].id"',
    "another document": "keep one document in a file; a folder of files is read as one",
}


@dataclass
class YamlSource:
    data: Any = None
    origins: dict[Location, str] = field(default_factory=dict)

    def origin(self, location: Location) -> str:
        """The file:line of that place, or of the nearest one around it. Steps that the file lacks are passed over."""
        known: Location = ()
        for step in location:
            if (*known, step) in self.origins:
                known = (*known, step)
        return self.origins[known]


def read_yaml(name: str, content: bytes) -> YamlSource:
    try:
        root = YAML(typ="safe", pure=True).compose(content)
    except MarkedYAMLError as error:
        cause = " ".join(filter(None, (error.context, error.problem)))
        fix = next(
            (hint for sign, hint in _HINTS.items() if sign in cause), "check the indentation, quotes and brackets"
        )
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if _NO_BREAK_SPACE.encode() in b"".join(content.splitlines()[max(line - 2, 0) : line]):
            fix = _RETYPE
        raise BadRules([Problem(f"{name}:{line}", f"this isn't valid YAML ({cause}); {fix}")]) from None
    except YAMLError as error:
        line = content[: getattr(error, "position", 0)].count(b"\n") + 1
        raise BadRules([Problem(f"{name}:{line}", "this isn't UTF-8 text; save the file as UTF-8")]) from None
    except RecursionError:
        raise BadRules([Problem(f"{name}:1", f"this nests past {MAX_NESTING} levels; flatten it")]) from None
    reader = _Reader(name)
    reader.document.origins[()] = f"{name}:1"
    reader.document.data = None if root is None else reader.value(root, ())
    return reader.document


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.document = YamlSource()
        self.count = 0

    def where(self, node: Node) -> str:
        return f"{self.name}:{node.start_mark.line + 1}"

    def fail(self, node: Node, text: str) -> BadRules:
        return BadRules([Problem(self.where(node), text)])

    def spend(self, node: Node, depth: int) -> None:
        self.count += 1
        if depth > MAX_NESTING or self.count > MAX_VALUES:
            raise self.fail(node, f"this expands past {MAX_NESTING} levels or {MAX_VALUES:,} values; use fewer aliases")

    def value(self, node: Node, location: Location) -> Any:
        self.spend(node, len(location))
        if isinstance(node, MappingNode):
            pairs = self.pairs(node, len(location)).items()
            return {key: self.child(mark, item, (*location, key)) for key, (mark, item) in pairs}
        if isinstance(node, SequenceNode):
            return [self.child(item, item, (*location, index)) for index, item in enumerate(node.value)]
        return self.scalar(node)

    def child(self, mark: Node, node: Node, location: Location) -> Any:
        self.document.origins[location] = self.where(mark)
        return self.value(node, location)

    def pairs(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        self.spend(node, depth)
        if not isinstance(node, MappingNode):
            raise self.fail(node, "<< needs a mapping; give it the alias of one")
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, item in node.value:
            if not isinstance(key.value, str):
                raise self.fail(key, "a key has to be text; put quotes around it")
            # It looks indented and isn't, so one server's `mode: observe` would count for them all.
            if key.value[:1].isspace() and not key.style:
                raise self.fail(key, _RETYPE)
            name = key.value.strip()
            if key.tag == f"{_TAG}merge":
                for source in item.value if isinstance(item, SequenceNode) else [item]:
                    merged = self.pairs(source, depth + 1) | merged
            elif name in own:
                raise self.fail(key, f"{name} is already defined at {self.where(own[name][0])}; remove or rename one")
            else:
                own[name] = (key, item)
        return merged | own

    def scalar(self, node: Node) -> Any:
        kind, text = str(node.tag).removeprefix(_TAG), node.value
        if kind == "null":
            return None
        if kind == "bool":
            return text.lower() == "true"
        if kind in ("int", "float") and _PLAIN_NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        if kind not in ("str", "int", "float", "timestamp", "value"):
            raise self.fail(node, f"the tag {kind} has no meaning here; remove it, or put quotes around the value")
        return text
