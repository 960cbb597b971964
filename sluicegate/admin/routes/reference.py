"""The OpenAPI document as a page, which needs nothing from the internet."""

import json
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
    schemas = document["components"]["schemas"]
    return page("reference", info=document["info"], topics=topics, schemas=schemas, type_of=_type_of)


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
