"""The arguments of a request or a call, read only when a rule asks for them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from secrets_broker.http import Headers, Request, has_type, is_grpc, is_websocket
from sluicegate.payloads import body_field, read_query
from sluicegate.payloads.body_tree import read_body_as_spelled, with_distinct_keys
from sluicegate.payloads.overrides import is_untyped_form, stray_field
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.patterns.paths import SESSION_PREFIX, readings
from sluicegate.reasons import Reason, Refused

if TYPE_CHECKING:
    from sluicegate.policy.github.graphql import Operation


class BodyNeeded(Exception):
    """The request can't be judged while its body streams past. Ask again with the body."""


def carries_messages(request: Request) -> bool:
    """gRPC's messages and a WebSocket's are read by no rule."""
    return is_grpc(request.headers) or is_websocket(request.headers)


def whole(request: Request) -> Request:
    """For a rule that reads the body."""
    if carries_messages(request):
        message = "This route's rules read the body, and they can't read the messages of gRPC or a WebSocket."
        fix = "Use plain HTTP requests, or ask the operator for a route whose rules read no body."
        raise Refused(Reason.PROTOCOL_NOT_ALLOWED, message, fix)
    if request.body is None:
        raise BodyNeeded
    return request


class Arguments:
    def __init__(self, request: Request | None, call: Any = None, repos: Repositories | None = None) -> None:
        self.request = request
        self.repos = repos or Repositories()
        self.graphql: Operation | None = None
        self.captures: Sequence[Mapping[str, str]] = ()
        """What the route's pattern captured, for each reading of the path."""
        self.overrides: frozenset[str] = frozenset()
        """The other methods that the body names in a `_method` field."""
        self._call = call

    @cached_property
    def body(self) -> Any:
        """The request's body, or the call's arguments."""
        return self.body_as_spelled if self.request is None else with_distinct_keys(self.body_as_spelled)

    @cached_property
    def body_as_spelled(self) -> Any:
        """For a shape, which no key fits in another spelling than its own. Beneath `any`, both id and ID may stand."""
        return self._call if self.request is None else read_body_as_spelled(whole(self.request))

    @cached_property
    def query(self) -> Sequence[tuple[str, str]]:
        return () if self.request is None or not self.request.query else read_query(self.request)

    @property
    def headers(self) -> Headers:
        return () if self.request is None else self.request.headers

    def has_body_field(self, name: str) -> bool:
        """Many frameworks merge a form or a JSON body with the query."""
        if self.request is not None and is_untyped_form(self.request):
            return bool(stray_field(whole(self.request), name))
        if self.request is None or not has_type(self.headers, r"urlencoded|form-data|[/+]json|amz-json"):
            return False
        return bool(body_field(whole(self.request), name))

    def path_values(self, name: str) -> list[str]:
        """A captured segment, or with no name the whole path, in each reading."""
        if not name:
            return [] if self.request is None else list(readings(self.request.path))
        found = (each[key] for each in self.captures for key in (name, SESSION_PREFIX + name) if key in each)
        return list(dict.fromkeys(found))
