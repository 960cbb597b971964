"""Plain code between a parser session and a clean one: the intent's schema, the caller's scope, and the replies.

Refusals name fields as the rules do, and never quote what the parser wrote.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sluicegate.policy.load.problems import Problem, suggestion
from sluicegate.policy.models.handoffs import ACTION, PLACEHOLDER, Handoff, IntentField
from sluicegate.reasons import Reason, Refused

if TYPE_CHECKING:
    from sluicegate.policy.models.rules import Rules

type Scope = Mapping[str, Sequence[str]]
"""The values that the caller may name, by field. Under `action`, the actions."""


def handoff_problems(rules: "Rules") -> Iterator[Problem]:
    for name, handoff in rules.handoffs.items():
        yield from _profile_problems(rules, name, handoff)
        yield from _reply_problems(handoff)


def _profile_problems(rules: "Rules", name: str, handoff: Handoff) -> Iterator[Problem]:
    users = [(handoff.parser, handoff.origin), *((each.profile, each.origin) for each in handoff.actions.values())]
    for profile, origin in users:
        if profile not in rules.profiles:
            fix = suggestion(profile, rules.profiles, "define it under profiles")
            yield Problem(origin, f"{profile!r} isn't among the profiles; {fix}")
    parser = rules.profiles.get(handoff.parser)
    if parser and (not parser.tainted or parser.writes or parser.private_reads):
        fix = "give it tainted: true, writes: false and private_reads: false"
        yield Problem(parser.origin, f"{handoff.parser} reads untrusted text for the handoff {name}; {fix}")
    for action in handoff.actions.values():
        if action.profile in rules.profiles and rules.profiles[action.profile].tainted:
            yield Problem(action.origin, f"{action.profile} starts tainted, so it can't act; name another profile")


def _reply_problems(handoff: Handoff) -> Iterator[Problem]:
    own = field_names(handoff)
    for name in sorted(own & handoff.public.keys()):
        yield Problem(handoff.public[name].origin, f"{name} is already a field of the intent; remove it from public")
    for reply, text in handoff.replies.items():
        for name in PLACEHOLDER.findall(text):
            if name not in own and name not in handoff.public:
                fix = "a reply may name only the intent's fields and those under public"
                yield Problem(handoff.origin, f"the reply {reply} names {{{name}}}, which is private or unknown; {fix}")


def field_names(handoff: Handoff) -> set[str]:
    return {ACTION, *(name for action in handoff.actions.values() for name in action.fields)}


def intent_schema(handoff: Handoff, actions: Collection[str]) -> dict[str, Any]:
    """A JSON Schema for the parser's model. It doesn't list the identifiers in scope, which are private."""
    cases = [
        {
            "type": "object",
            "properties": {ACTION: {"const": name}} | {key: _schema(field) for key, field in action.fields.items()},
            "required": [ACTION, *(key for key, field in action.fields.items() if not field.optional)],
            "additionalProperties": False,
        }
        for name, action in handoff.actions.items()
        if name in actions
    ]
    return {"anyOf": cases}


def _schema(field: IntentField) -> dict[str, Any]:
    one: dict[str, Any] = {"type": field.type}
    if field.one_of:
        one = {"type": "string", "enum": list(field.one_of)}
    elif field.pattern:
        one = {"type": "string", "pattern": f"^{field.pattern.removeprefix('^').removesuffix('$')}$"}
    elif field.type != "boolean":
        one |= {"minimum": field.min, "maximum": field.max}
    if field.max_items:
        return {"type": "array", "items": one, "minItems": 1, "maxItems": field.max_items, "uniqueItems": True}
    return one


def authorize(handoff: Handoff, scope: Scope, intent: Any) -> dict[str, Any]:
    """The intent, rebuilt from the values that were checked. An identifier that the scope lacks never passes."""
    name = intent.get(ACTION) if isinstance(intent, dict) else None
    if not isinstance(name, str) or name not in handoff.actions:
        raise _refused("The intent isn't a JSON object whose action the rules list.", handoff.origin)
    action = handoff.actions[name]
    if name not in scope.get(ACTION, ()):
        raise _refused(f"The action {name} is outside the caller's scope.", action.origin)
    given = {key: value for key, value in intent.items() if key != ACTION}
    values = _checked(action.fields, given, action.origin)
    for key, field in action.fields.items():
        if key not in values and not field.optional:
            raise _refused(f"The field {key} is missing.", field.origin)
        limited = key in values and (field.type == "identifier" or key in scope)
        if limited and not set(texts(values[key])) <= set(scope.get(key, ())):
            raise _refused(f"The field {key} is outside the caller's scope.", field.origin)
    return {ACTION: name, **values}


def render(handoff: Handoff, reply: str, intent: Mapping[str, Any], public: Mapping[str, Any]) -> str:
    values = {**intent, **_checked(handoff.public, public, handoff.origin)}
    text = handoff.replies[reply]
    for name in PLACEHOLDER.findall(text):
        if name not in values:
            raise _refused(f"The reply {reply} names {name}, which has no value.", handoff.origin)
    return PLACEHOLDER.sub(lambda found: ", ".join(texts(values[found[1]])), text)


def texts(value: Any) -> list[str]:
    """A checked value, as a session holds it."""
    return [
        each if isinstance(each, str) else json.dumps(each) for each in (value if isinstance(value, list) else [value])
    ]


def _checked(fields: Mapping[str, IntentField], given: Mapping[str, Any], origin: str) -> dict[str, Any]:
    if not given.keys() <= fields.keys():
        raise _refused(
            f"There is a field that the rules don't list (they list: {', '.join(fields) or 'none'}).", origin
        )
    values = {key: given[key] for key in fields if given.get(key) is not None}
    for key, value in values.items():
        if not _fits(fields[key], value):
            raise _refused(f"The field {key} doesn't fit its schema.", fields[key].origin)
    return values


def _fits(field: IntentField, value: Any) -> bool:
    if field.max_items is None:
        return _fits_one(field, value)
    return (
        isinstance(value, list)
        and 0 < len(value) <= field.max_items
        and all(_fits_one(field, each) for each in value)
        and len(set(value)) == len(value)
    )


def _fits_one(field: IntentField, value: Any) -> bool:
    if field.type == "identifier":
        return isinstance(value, str) and value.isascii() and value != "" and bool(field.regex.fullmatch(value))
    if field.type == "enum":
        return isinstance(value, str) and value in (field.one_of or ())
    if field.type == "boolean":
        return isinstance(value, bool)
    assert field.min is not None and field.max is not None
    return type(value) in ((int,) if field.type == "integer" else (int, float)) and field.min <= value <= field.max


def _refused(message: str, origin: str) -> Refused:
    fix = "Correct it, or pass the request to a person."
    return Refused(Reason.INTENT_NOT_ALLOWED, message, fix, origin)
