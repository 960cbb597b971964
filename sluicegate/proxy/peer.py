"""A client's connection, and what its requests share."""

from dataclasses import dataclass

from mitmproxy import connection
from mitmproxy.master import Master

from sluicegate.enforcer import Caller, Enforcer
from sluicegate.proxy import limits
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
