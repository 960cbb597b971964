"""Names an argument of a request or a call: `$.json.path`, `query.NAME`, `path.NAME`, `header.NAME`, `github.FACT`."""

import re
from functools import cache
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery

from sluicegate.payloads import MAX_DEPTH
from sluicegate.payloads.strict_json import loose, readings
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.github import facts
from sluicegate.reasons import Reason, Refused

_PATHS = JSONPathEnvironment(max_recursion_depth=MAX_DEPTH + 8)
# These two run on a backtracking engine, which a crafted argument could keep busy.
del _PATHS.functions["match"], _PATHS.functions["search"]
_NAMES = re.compile(r"\['((?:[^'\\]|\\.)*)'\]")
_LISTED_NAMES = re.compile(r"(?:\[|, )'((?:[^'\\]|\\.)*)'(?=[,\]])")
_FIRST_STEP = re.compile(r"\$(?:\.\.)?\[(?:'(?:[^'\\]|\\.)*'|[^'\]])*\]")
_STEP_SIGNS = re.compile(r"[.\[\]]")
_EACH = "[*]"


class JsonSelector:
    def __init__(self, text: str) -> None:
        try:
            self._query = _PATHS.compile(text)
        except JSONPathError:
            raise ValueError(
                f"{text!r} isn't a JSONPath that is allowed here; write one such as $.items[*].id or $['odd name'], "
                "and use matches in place of a regex filter"
            ) from None
        normal = str(self._query)
        names = _LISTED_NAMES.findall(normal)
        self._spellings: dict[str, str] = {loose(name): name for name in names}
        self._descends = normal.startswith("$..")
        first = _FIRST_STEP.match(normal)
        self._top = {loose(name) for name in _LISTED_NAMES.findall(first[0])} if first else set()
        steps = [] if "?" in normal or ".." in normal or _EACH in "".join(names) else normal[1:].split(_EACH)
        self._steps = [_PATHS.compile(f"${step}{_EACH}") for step in steps[:-1]]
        self._steps += [_PATHS.compile(f"${step}") for step in steps[-1:]]
        self._names = names if steps and not _NAMES.sub("", normal[1:]).replace(_EACH, "") else []

    def find(self, arguments: Arguments) -> list[Any]:
        found = self._find(arguments.body)
        keys = arguments.body if isinstance(arguments.body, dict) else ()
        # An upstream may take a key in another spelling, nest dotted keys, or let the query override the body.
        if (
            self._find(self._respelled(arguments.body)) != found
            or any(self._starts_at(key) for key in keys if loose(key) not in self._top)
            or any(self._starts_at(name) for name, _ in arguments.query)
        ):
            raise self._ambiguous()
        return found

    def _starts_at(self, key: str) -> bool:
        steps = map(loose, _STEP_SIGNS.split(key)) if self._descends else ()
        return not self._top.isdisjoint((*readings(key), *steps))

    def _find(self, body: Any) -> list[Any]:
        """An API may take a list where the rule has one object, as in a batch, or one object for a list."""
        found = self._query.findall(body)
        known = set(map(id, _flat(found)))
        return found + [each for each in _flat(_by_names(self._names, body)) if id(each) not in known]

    def has_gaps(self, arguments: Arguments) -> bool:
        """Whether `$.items[*].id` finds an id in some items but not in all."""
        return _gaps(self._steps, arguments.body)

    def _respelled(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._respelled(item) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {self._spelling(key): self._respelled(item) for key, item in value.items()}
        if len(copy) != len(value):
            raise self._ambiguous()
        return copy

    def _spelling(self, key: str) -> str:
        # Web frameworks read the form field `to[]` or `to[name]` as a part of `to`.
        name = loose(key)
        if "[" in key and name not in self._spellings and loose(key.partition("[")[0]) in self._spellings:
            raise self._ambiguous()
        return self._spellings.get(name, key)

    def _ambiguous(self) -> Refused:
        return Refused(
            Reason.AMBIGUOUS_REQUEST,
            f"The argument {self._query} is given twice, in the query, or in another spelling than the rules use.",
            "Send it once, in the body, spelled as in the rules.",
        )


def _gaps(steps: list[JSONPathQuery], value: Any) -> bool:
    if not steps:
        return False
    found = steps[0].findall(value)
    return not _flat(found) or any(_gaps(steps[1:], item) for item in found)


def _by_names(names: list[str], body: Any) -> list[Any]:
    found = [body] if names else []
    for name in names:
        found = [each[name] for each in _flat(found) if isinstance(each, dict) and name in each]
    return found


@cache
def json_selector(text: str) -> JsonSelector:
    return JsonSelector(text)


def check_selector(text: str) -> str:
    source, _, name = text.partition(".")
    if text.startswith("$"):
        json_selector(text)
    elif source == "github" and name not in facts.FACTS:
        raise ValueError(f"{text!r} isn't known; write one of {', '.join(f'github.{fact}' for fact in facts.FACTS)}")
    elif text != "path" and not (source in ("query", "path", "header", "github") and name):
        # $.body.a would find nothing, and so always pass as absent.
        field = name if name and source in ("body", "json", "form", "args", "arguments", "params", "headers") else text
        raise ValueError(
            f"{text!r} names no argument; write $.{field} for the body, or query.NAME, path.NAME, header.NAME"
        )
    return text


def select(text: str, arguments: Arguments) -> list[Any]:
    """The values that the selector finds. A list stands for its items, and null for nothing."""
    return _flat(_find(text, arguments))


def _find(text: str, arguments: Arguments) -> list[Any]:
    if text.startswith("$"):
        return json_selector(text).find(arguments)
    source, _, name = text.partition(".")
    if source == "github":
        return facts.fact(name, arguments)
    if source == "path":
        return arguments.path_values(name)
    if source == "header":
        return _header(name.lower(), arguments)
    pairs = [pair for pair in arguments.query if loose(name) in readings(pair[0])]
    if any(key != name for key, _ in pairs) or arguments.has_body_field(name):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            f"The argument {text} is given in the body, or in another spelling than the rules use.",
            "Send it in the query alone, spelled as in the rules.",
        )
    return [value for _, value in pairs]


def _header(name: str, arguments: Arguments) -> list[str]:
    """Some servers read X_Env as X-Env, and others drop it."""
    alike = name.replace("_", "-")
    pairs = [(key.lower(), value) for key, value in arguments.headers if key.lower().replace("_", "-") == alike]
    if any(key != name for key, _ in pairs):
        message = f"The argument header.{name} is given in another spelling than the rules use."
        raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Spell its hyphens and underscores as in the rules.")
    return [value for _, value in pairs]


def _flat(values: list[Any]) -> list[Any]:
    return [
        leaf for value in values if value is not None for leaf in (_flat(value) if isinstance(value, list) else [value])
    ]
