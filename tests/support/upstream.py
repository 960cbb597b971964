"""The upstream of the tests: a real server that records what reaches it."""

import socket
from contextlib import suppress

from sluicegate.stand_in import Received, StandIn

__all__ = ["Received", "Upstream"]


class Upstream(StandIn):
    def reset(self):
        """It hangs up too, so that each test's first request shows in `connections`."""
        for connection in list(getattr(self, "_accepted", ())):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._accepted = set()
        super().reset()

    def process_request_thread(self, request, client_address):
        with request.dup() as copy:  # TLS takes the socket itself.
            accepted = self._accepted
            accepted.add(copy)
            super().process_request_thread(request, client_address)
            accepted.discard(copy)
