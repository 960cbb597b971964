"""Puts the admin site together."""

import pkgutil
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from sluicegate.admin import routes
from sluicegate.admin.console import assets, entrance, logins, pages
from sluicegate.admin.console.briefs import Briefs
from sluicegate.admin.console.rendering import page
from sluicegate.admin.console.repeats import Repeats
from sluicegate.admin.deps import AsciiJSON
from sluicegate.admin.metrics import Metrics
from sluicegate.admin.request_checks import RequestChecks
from sluicegate.admin.roles import admin_unless_stated, roles_stated
from sluicegate.errors import OperatorError
from sluicegate.instance import Instance
from sluicegate.store import StoreError


class Error(BaseModel):
    detail: Annotated[str, Field(description="What is wrong, in words for a person.")]


def build_app(instance: Instance) -> FastAPI:
    app = FastAPI(
        title="Sluicegate admin API",
        version=version("sluicegate"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=AsciiJSON,
        responses={422: {"model": Error, "description": "A parameter or the body is wrong."}},
    )
    app.state.instance = instance
    app.state.briefs = Briefs(instance.enforcer)
    app.state.repeats = Repeats(instance.enforcer.store, app.state.briefs)
    app.state.metrics = Metrics(instance.enforcer, instance.authority, instance.access.failures)
    app.add_middleware(RequestChecks)
    for kind in (HTTPException, RequestValidationError, OperatorError, StoreError):
        app.add_exception_handler(kind, _answer_error)
    for found in pkgutil.iter_modules(routes.__path__):
        module = import_module(f"{routes.__name__}.{found.name}")
        if router := getattr(module, "router", None):
            for route in router.routes:
                route.openapi_extra = {"x-roles": list(roles_stated(route.dependant))}
            app.include_router(router, dependencies=[Depends(admin_unless_stated)])
        if router := getattr(module, "open_router", None):
            app.include_router(router)
    app.include_router(entrance.router)
    app.include_router(assets.router)
    app.include_router(pages.router, dependencies=[Depends(logins.admin_unless_stated)])
    return app


async def _answer_error(request: Request, error: Exception) -> Response:
    status, text = _status_and_text(error)
    for_a_person = request.url.path.startswith("/console")
    response = page("error", status, text=text) if for_a_person else AsciiJSON({"detail": text}, status)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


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
    if isinstance(problem.get("input"), bytes):
        return "Send the body as JSON, with Content-Type: application/json"
    steps = problem["loc"][1:] if problem["type"] != "json_invalid" else ()
    where = ".".join(str(step) for step in steps if step != "[key]") or "the body"
    if problem["type"] == "string_pattern_mismatch":
        return f"{where[:200]}: write a name of up to 64 letters, digits and _ . - that starts with a letter or a digit"
    return f"{where[:200]}: {problem['msg'].removeprefix('Value error, ')}"
