"""The upstream of the tests: a real server that records what reaches it."""

from sluicegate.stand_in import Received
from sluicegate.stand_in import StandIn as Upstream

__all__ = ["Received", "Upstream"]
