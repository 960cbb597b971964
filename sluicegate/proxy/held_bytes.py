"""The memory that a body or a message takes while it is held whole."""

from sluicegate.proxy import limits
from sluicegate.proxy.faults import too_busy
from sluicegate.proxy.peer import Peer
from sluicegate.quotas import Share

OUT_OF_MEMORY = "The memory for bodies that have to be read"


class HeldBytes:
    """It counts against the server's share until it is released."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._share: Share | None = None

    def take(self, size: int) -> bool:
        if self._share is None:
            self._share = Share(self._peer.shared.held, self._peer.enforcer.server_of(self._peer.caller))
        return self._share.take(size)

    def grow(self, held: bytearray, piece: bytes | bytearray) -> None:
        """Adds the piece, or raises Refused. What is as short as one piece isn't counted."""
        if len(held) + len(piece) > limits.PIECE_BYTES and not self.take(len(piece)):
            raise too_busy(OUT_OF_MEMORY)
        held += piece

    def release(self) -> None:
        if self._share:
            self._share.release()
