"""Turns a document into models that know their lines, or into problems that say how to mend it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sluicegate.policy.load.problems import BadRules, Problem, suggestion
from sluicegate.policy.load.yaml_source import Location, YamlSource
from sluicegate.policy.models.base import Model

_UNION_MEMBER = re.compile(r"constrained-str$|function-after\[|form:")
_WANTED = {
    "tuple_type": "a list; write it as [a, b]",
    "list_type": "a list; write it as [a, b]",
    "frozen_set_type": "a list; write it as [a, b]",
    "dict_type": "a mapping; write it as {key: value}, or indent its keys below",
    "model_type": "a mapping; write it as {key: value}, or indent its keys below",
    "string_type": "text; put quotes around it",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def validate[M: Model](model: type[M], document: YamlSource, folder: Path) -> M:
    """`folder` is what a relative path in the rules starts from."""
    try:
        return model.model_validate(document.data, context={"folder": folder})
    except ValidationError as failure:
        errors = _without_unions(failure.errors())
    # A misspelt key is also a missing one, and a list whose item is bad is also too short. Say each once.
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    parents = {error["loc"][:depth] for error in errors for depth in range(len(error["loc"]))}
    raise BadRules(
        [
            Problem(document.origin(error["loc"]), _explain(model, error))
            for error in errors
            if not (error["type"] == "missing" and error["loc"][:-1] in misspelt) and error["loc"] not in parents
        ]
        or [Problem(document.origin(errors[0]["loc"]), _explain(model, errors[0]))]
    )


def _without_unions(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A value that may be text or a mapping fails as both. Only the one that it looks like is worth telling."""
    kept = []
    for error in errors:
        location = error["loc"]
        forms = [step for step in location if _UNION_MEMBER.match(str(step))]
        if forms and forms[-1] == location[-1] and not str(forms[-1]).startswith("form:"):
            as_text = forms[-1] == "constrained-str"
            if as_text == isinstance(error["input"], dict):
                continue
        error["loc"] = tuple(step for step in location if step not in forms)
        kept.append(error)
    return kept or errors


def mark_origins(value: Any, document: YamlSource, location: Location = ()) -> None:
    if isinstance(value, Model):
        value._origin = document.origin(location)  # noqa: SLF001
        keys = {name: (*location, type(value).model_fields[name].alias or name) for name in value.model_fields_set}
        value._key_origins = {name: document.origin(key) for name, key in keys.items()}  # noqa: SLF001
        for name, inner in keys.items():
            mark_origins(getattr(value, name), document, inner)
    elif isinstance(value, dict | tuple | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            mark_origins(item, document, (*location, key))


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    location, kind = error["loc"], error["type"]
    key = next((step for step in reversed(location) if isinstance(step, str) and step != "[key]"), "the file")
    if kind == "extra_forbidden":
        return f"unknown key {key!r}; {suggestion(key, _keys_at(model, location[:-1]))}"
    if kind == "missing":
        return f"{key} is missing; add {'version: 1' if key == 'version' else f'the key {key}'}"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind in ("literal_error", "enum"):
        known = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        if error["input"] is None:
            return f"{key} is empty; use one of {', '.join(known)}"
        if error["input"] in known:
            return f"{key} has to be a number; remove the quotes around it"
        return f"{key} can't be {error['input']!r}; {suggestion(str(error['input']), known)}"
    if kind == "string_pattern_mismatch":
        return f"{error['input']!r} isn't a name; use up to 64 letters, digits, dots, hyphens and underscores"
    if kind in _WANTED:
        return f"{key} {'is empty, but ' if error['input'] is None else ''}has to be {_WANTED[kind]}"
    return f"{key} is wrong: {error['msg'][0].lower()}{error['msg'][1:]}"


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    fields = {info.alias or name: info for name, info in model.model_fields.items()}
    for depth, step in enumerate(location):
        if step in fields:
            for inner, levels in _models_in(fields[str(step)].annotation):
                return _keys_at(inner, location[depth + 1 + levels :])
    return list(fields)


def _models_in(annotation: Any, levels: int = 0) -> Iterator[tuple[type[BaseModel], int]]:
    """Each model inside a type, with the number of mappings around it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, levels
    for argument in get_args(annotation):
        yield from _models_in(argument, levels + (getattr(annotation, "__origin__", None) is dict))
