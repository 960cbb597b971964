"""Names an argument of a request or a call: `$.json.path`, `query.NAME`, `path.NAME`, `header.NAME`, `github.FACT`."""

from typing import Any

from sluicegate.payloads.field_names import are_other_items, overlap
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.github import facts
from sluicegate.policy.json_paths import AS_TEXT, Found, WrongType, is_json_text, json_path
from sluicegate.reasons import Reason, Refused


def check_selector(text: str) -> str:
    source, _, name = text.partition(".")
    if text.startswith("$"):
        json_path(text)
    elif source == "github" and name not in facts.FACTS:
        raise ValueError(f"{text!r} isn't known; write one of {', '.join(f'github.{fact}' for fact in facts.FACTS)}")
    elif text not in ("path", "query") and not (source in ("query", "path", "header", "github") and name):
        # $.body.a would find nothing, and so always pass as absent.
        field = name if name and source in ("body", "json", "form", "args", "arguments", "params", "headers") else text
        raise ValueError(
            f"{text!r} names no argument; write $.{field} for the body, or query.NAME, path.NAME, header.NAME"
        )
    return text


def select(text: str, arguments: Arguments) -> list[Any]:
    """The values that the selector finds. A list stands for its items, and null for nothing."""
    values = flat(find(text, arguments).values)
    if text.startswith("$") and any(map(is_json_text, values)):
        raise WrongType(text, AS_TEXT)
    return values


def find(text: str, arguments: Arguments) -> Found:
    if text.startswith("$"):
        return json_path(text).find(arguments.body, [name for name, _ in arguments.query])
    source, _, name = text.partition(".")
    if source == "github":
        return Found(facts.fact(name, arguments))
    if text == "query":
        return Found([{key: value} for key, value in arguments.query])
    if source == "path":
        return Found(arguments.path_values(name))
    return Found(_header(name.lower(), arguments) if source == "header" else _query(name, arguments))


def _query(name: str, arguments: Arguments) -> list[str]:
    values = [value for key, value in arguments.query if key == name]
    others = (key for key, _ in arguments.query if not (values and are_other_items(key, name)))
    if any(overlap(key, name) for key in others) or arguments.has_body_field(name):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            f"The argument query.{name} is given in the body, or in another spelling than the rules use.",
            "Send it in the query alone, spelled as in the rules.",
        )
    return values


def _header(name: str, arguments: Arguments) -> list[str]:
    """Some servers read X_Env as X-Env, and others drop it."""
    alike = name.replace("_", "-")
    pairs = [(key.lower(), value) for key, value in arguments.headers if key.lower().replace("_", "-") == alike]
    if any(key != name for key, _ in pairs):
        message = f"The argument header.{name} is given in another spelling than the rules use."
        raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Spell its hyphens and underscores as in the rules.")
    return [value for _, value in pairs]


def flat(values: list[Any]) -> list[Any]:
    return [
        leaf for value in values if value is not None for leaf in (flat(value) if isinstance(value, list) else [value])
    ]
