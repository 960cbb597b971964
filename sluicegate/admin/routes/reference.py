"""The OpenAPI document as a page, which needs nothing from the internet."""

import json
import re
import shlex
from typing import Any

from fastapi import APIRouter, Request, Response

from sluicegate.admin.console.rendering import page

open_router = APIRouter()


@open_router.get("/docs", include_in_schema=False)
async def reference(request: Request) -> Response:
    document = request.app.openapi()
    topics: dict[str, list[tuple[str, str, Any]]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            topics.setdefault(operation.get("tags", ["Other"])[0], []).append((method.upper(), path, operation))
    values = {"info": document["info"], "topics": topics, "schemas": document["components"]["schemas"]}
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else request.url.scheme
    url = shlex.quote(f"{scheme}://{request.url.netloc}")
    return page("reference", 200, **values, url=url, type_of=_type_of, curl=_curl)


def _curl(method: str, path: str, operation: dict[str, Any], schemas: dict[str, Any]) -> str:
    """The shortest request that the operation takes. Words in capitals are for the reader to replace."""
    path = re.sub(r"\{(\w+)\}", lambda found: found[1].upper(), path)
    words = ["curl", *[f"-X {method}"] * (method != "GET"), f'"$URL{path}"']
    if "security" in operation:
        words.append('-H "Authorization: Bearer $TOKEN"')
    for body in operation.get("requestBody", {}).get("content", {}).values():
        sample = json.dumps(_sample("body", body["schema"], schemas))
        words.append(f'\\\n  -H "Content-Type: application/json" -d {shlex.quote(sample)}')
    return " ".join(words)


def _sample(name: str, schema: dict[str, Any], schemas: dict[str, Any]) -> Any:
    match schema:
        case {"examples": [first, *_]} | {"enum": [first, *_]}:
            return first
        case {"$ref": _}:
            return _sample(name, schemas[_type_of(schema)], schemas)
        case {"anyOf": [first, *_]}:
            return _sample(name, first, schemas)
        case {"properties": dict(fields)}:
            return {key: _sample(key, fields[key], schemas) for key in schema.get("required", ())}
    by_type = {"string": name.upper(), "integer": 1, "number": 1, "boolean": False, "array": []}
    return by_type.get(schema.get("type", ""), {})


def _type_of(schema: dict[str, Any]) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": list(choices)}:
            return " or ".join(map(_type_of, choices))
        case {"enum": list(values)}:
            return " or ".join(map(json.dumps, values))
        case {"items": dict(item)}:
            return f"list of {_type_of(item)}"
    return str(schema.get("type", "any"))
