"""Takes out of a JSON Schema the order that means nothing, and that servers often leave to a hash table."""

import json
import re
from typing import Any

_SETS = ("required", "enum", "type", "examples")
_SETS_OF_SCHEMAS = ("anyOf", "oneOf", "allOf")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"),
)
_WORDS_WITH_COMMAS = re.compile(r"[\w.*-]+(, ?[\w.*-]+)+", re.ASCII)


def unordered(schema: Any) -> Any:
    """For comparing only. Descriptions, and the values in a `const` or an `enum`, are left as they are."""
    if isinstance(schema, list):
        return [unordered(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {keyword: _value_of(keyword, value) for keyword, value in schema.items()}


def _value_of(keyword: str, value: Any) -> Any:
    match value:
        case list() if keyword in _SETS:
            return _sorted(value)
        case list() if keyword in _SETS_OF_SCHEMAS:
            return _sorted(unordered(value))
        case dict() if keyword in _NAMED_SCHEMAS:
            return {name: unordered(each) for name, each in value.items()}
        case list() if keyword == "default" and all(isinstance(each, str) for each in value):
            return sorted(value)
        case str() if keyword == "default" and _WORDS_WITH_COMMAS.fullmatch(value):
            # Such as mcp-atlassian's fields, which are ",".join(a set).
            return ",".join(sorted(word.strip() for word in value.split(",")))
        case float() if value.is_integer():
            return int(value)
    return unordered(value) if keyword in _SCHEMAS else value


def _sorted(values: list[Any]) -> list[Any]:
    return sorted(values, key=lambda value: json.dumps(value, sort_keys=True))
