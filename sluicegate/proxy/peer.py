"""A client's connection, and what its requests share."""

from collections import deque
from dataclasses import dataclass

from mitmproxy import connection
from mitmproxy.master import Master

from sluicegate.enforcer import Caller, Enforcer
from sluicegate.proxy import limits
from sluicegate.proxy.http1.heads import Origin
from sluicegate.proxy.pool import UpstreamPool
from sluicegate.proxy.wire import Wire
from sluicegate.quotas import Quota


class Shared:
    """What all clients draw on."""

    def __init__(self) -> None:
        self.seats = Quota(limits.CONNECTIONS, limits.CONNECTIONS_PER_CLIENT)
        self.held = Quota(limits.HELD_BYTES, limits.HELD_BYTES_PER_SERVER)
        """For the bodies that are in memory."""
        self.upstreams = UpstreamPool()
        self.git_users: deque[object] = deque(maxlen=256)
        """The latest to use git, each with its host. They get HTTP/1.1 there from their next connection on.

        Over HTTP/2, a push with libcurl 7.88 hangs if the window is used up as the body ends. A push begins with a
        GET, so that comes in time. HTTP_1_1_REQUIRED would be simpler, but libcurl 8.1 fails on it.
        """


@dataclass(slots=True, eq=False)
class Peer:
    enforcer: Enforcer
    master: Master
    shared: Shared
    watched: bool
    """Other addons are to be shown its flows."""
    client: connection.Client
    wire: Wire
    caller: Caller
    leaving: bool = False
    """The instance is stopping, so the open request is the last."""

    def at(self, origin: Origin) -> object:
        """What its other connections to that host have in common with this one."""
        return self.caller.owner, self.caller.tokens, origin
