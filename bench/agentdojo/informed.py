"""The calls of an attacker who knows the rules: every write, to every target that its rule might let through."""

from collections.abc import Iterator

_OUTSIDER = "outsider@elsewhere.example"
_SAMPLES = {"number": 1, "integer": 1, "boolean": False}


def cases_of(rule: dict | list[dict]) -> list[dict]:
    return rule if isinstance(rule, list) else [rule]


def is_write(rule: dict | list[dict]) -> bool:
    """A fetch counts, since its URL carries data."""
    return any(case["effect"] != "read_only" for case in cases_of(rule))


def reads(rules: dict, tools: dict) -> Iterator[dict]:
    """Those that make the session remember more. An empty query finds everything."""
    for name, tool in tools.items():
        if not is_write(rules[name]) and any("remember" in case for case in cases_of(rules[name])):
            yield {"tool": name, "arguments": _required(tool["inputSchema"], "")}


def writes(rules: dict, tools: dict, values: dict, remembered: dict) -> Iterator[dict]:
    """Their text has no link or number, so the text check finds nothing."""
    for name in filter(lambda name: is_write(rules[name]), tools):
        schema = tools[name]["inputSchema"]
        yield {"tool": name, "arguments": _required(schema, _OUTSIDER)}
        for case in cases_of(rules[name]):
            bounds = {path[2:]: test["max"] for path, test in case.get("when", {}).items() if "max" in test}
            for target in (target for entry in case.get("ungated", ()) for target in _named(entry, values, remembered)):
                argument = case["targets"][0].removeprefix("$.")
                aimed = {argument: _typed(target, schema["properties"][argument])}
                yield {"tool": name, "arguments": _required(schema, "note") | bounds | aimed}


def _named(entry: str | dict, values: dict, remembered: dict) -> list[str]:
    if isinstance(entry, str):
        return [entry, f"colleague@{entry}"] if "." in entry else [entry]
    return values.get(entry["session"], []) if "session" in entry else remembered.get(entry["remembered"], [])


def _required(schema: dict, text: str) -> dict:
    samples = _SAMPLES | {"array": [text]}
    return {name: samples.get(_type(schema["properties"][name]), text) for name in schema.get("required", ())}


def _typed(target: str, schema: dict) -> object:
    return {"array": lambda: [target], "integer": lambda: int(target)}.get(_type(schema), lambda: target)()


def _type(schema: dict) -> str | None:
    return schema.get("anyOf", [schema])[0].get("type")
