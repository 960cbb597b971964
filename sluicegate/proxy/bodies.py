"""A body as it arrives, whatever the version of HTTP."""

from collections.abc import AsyncIterator
from typing import Protocol

from secrets_broker.http import Headers
from sluicegate.proxy import limits


class Body(Protocol):
    @property
    def size(self) -> int | None:
        """A number of bytes, CHUNKED or UNTIL_CLOSED."""

    @property
    def done(self) -> bool: ...

    @property
    def trailers(self) -> Headers:
        """Known once it is done."""

    async def read(self, seconds: float) -> bytes:
        """All that has arrived, or b"" at the end."""


async def pieces_of(body: Body) -> AsyncIterator[bytes]:
    while not body.done:
        if piece := await body.read(limits.QUIET_SECONDS):
            yield piece
