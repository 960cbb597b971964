"""A connection to a host, whatever the version of HTTP. It carries one request at a time."""

from abc import ABC, abstractmethod

from secrets_broker.http import Request
from sluicegate.enforcer import ResponseHead
from sluicegate.proxy.bodies import Body
from sluicegate.proxy.wire import Wire


class Unprocessed(Exception):
    """The host says that it hasn't acted on the request, and won't on this connection."""

    def __init__(self, *, needs_http1: bool) -> None:
        self.needs_http1 = needs_http1


class UpstreamConnection(ABC):
    announces_its_end = False
    """The host says which requests it didn't take before it closes, so none is lost in that race."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire

    @abstractmethod
    async def send(self, request: Request, first: bytes, *, last: bool) -> None:
        """The head, and the first piece of the body. All of the body is framed here, as the head says."""

    @abstractmethod
    async def send_more(self, piece: bytes, *, last: bool) -> None: ...

    @abstractmethod
    async def response(self, seconds: float) -> tuple[ResponseHead, Body]:
        """The final one. After a time-out it may be asked again."""

    @abstractmethod
    def is_at_rest(self) -> bool:
        """Whether it can take another request."""

    def close(self) -> None:
        self.wire.finish()  # Without this, its TLS session couldn't be resumed.
        self.wire.abort()
