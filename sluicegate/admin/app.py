"""Puts the admin site together."""

import json
import pkgutil
from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from sluicegate.admin import routes
from sluicegate.admin.deps import require_admin
from sluicegate.admin.guard import Guard
from sluicegate.enforcer import Enforcer
from sluicegate.errors import OperatorError
from sluicegate.files import kept_token
from sluicegate.store import StoreError


class _AsciiJSON(JSONResponse):
    """Text from traffic may hold half a surrogate pair, which only an escape can carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def build_app(enforcer: Enforcer) -> FastAPI:
    app = FastAPI(
        title="Sluicegate admin API",
        version=version("sluicegate"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=_AsciiJSON,
    )
    app.state.enforcer = enforcer
    app.state.admin_token = kept_token(enforcer.settings.state.admin_token, "sgo")
    app.add_middleware(Guard)
    for kind in (HTTPException, RequestValidationError, OperatorError, StoreError):
        app.add_exception_handler(kind, _answer_error)
    for found in pkgutil.iter_modules(routes.__path__):
        module = import_module(f"{routes.__name__}.{found.name}")
        if router := getattr(module, "router", None):
            app.include_router(router, dependencies=[Depends(require_admin)])
        if router := getattr(module, "open_router", None):
            app.include_router(router)
    return app


async def _answer_error(request: Request, error: Exception) -> Response:
    status, text = _status_and_text(error)
    return _AsciiJSON({"detail": text}, status, error.headers if isinstance(error, HTTPException) else None)


def _status_and_text(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, "; ".join(map(_problem, error.errors()[:5]))
        case StoreError():
            return 503, f"The store can't answer ({error}); try again once it is back"
    return 400, str(error)


def _problem(problem: dict[str, Any]) -> str:
    where = ".".join(map(str, problem["loc"][1:] if problem["type"] != "json_invalid" else ())) or "the body"
    return f"{where[:200]}: {problem['msg'].removeprefix('Value error, ')}"
