"""Refusals in a provider's own error shape, so that its SDK shows the message."""

import html
import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints

from secrets_broker.http import Request, Response, replacing
from sluicegate.reasons import Reason

_SLOT = re.compile(r"\{(message|reason)\}")
_DEFAULT_BODY: JsonValue = {"error": "{reason}", "message": "{message}"}


class ErrorShape(BaseModel):
    """How a destination reports errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    status: Annotated[int, Field(ge=200, le=599)] = 403
    """The HTTP status of a refusal."""
    headers: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9-]+$")],
        Annotated[str, StringConstraints(pattern=r"^[ -~]*$")],
    ] = {}
    """Headers to send with it."""
    body: JsonValue = _DEFAULT_BODY
    """A mapping or a list is sent as JSON, and a string as XML or text. {message} and {reason} are filled in."""
    under: "dict[Annotated[str, StringConstraints(pattern='^/')], ErrorShape]" = {}
    """Another shape for the paths that start with each prefix."""


def error_response(shape: ErrorShape | None, request: Request | None, reason: Reason, text: str) -> Response:
    if shape and request:
        shape = next((inner for prefix, inner in shape.under.items() if request.path.startswith(prefix)), shape)
    values = {"message": text, "reason": reason.value}
    template = shape.body if shape else _DEFAULT_BODY
    if not isinstance(template, str):
        kind, body = "application/json", json.dumps(_filled(template, values, str))
    elif template.lstrip().startswith("<"):
        kind, body = "text/xml", _filled(template, values, html.escape)
    else:
        kind, body = "text/plain; charset=utf-8", _filled(template, values, str)
    headers: tuple[tuple[str, str], ...] = (("Content-Type", kind),)
    for name, value in shape.headers.items() if shape else ():
        headers = replacing(headers, name, value)
    data = body.encode(errors="replace")
    return Response(shape.status if shape else 403, replacing(headers, "Content-Length", str(len(data))), data)


def _filled(template: Any, values: dict[str, str], escape: Callable[[str], str]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, values, escape) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values, escape) for item in template]
    return _SLOT.sub(lambda slot: escape(values[slot[1]]), template) if isinstance(template, str) else template
