"""A client's connection, and what its requests share."""

from dataclasses import dataclass

from mitmproxy import connection
from mitmproxy.master import Master

from sluicegate.enforcer import Caller, Enforcer
from sluicegate.proxy.wire import Wire
from sluicegate.quotas import Quota


@dataclass(slots=True, eq=False)
class Peer:
    enforcer: Enforcer
    master: Master
    held: Quota
    """For the bodies that are in memory."""
    watched: bool
    """Other addons are to be shown its flows."""
    client: connection.Client
    wire: Wire
    caller: Caller
    leaving: bool = False
    """The instance is stopping, so the open request is the last."""
