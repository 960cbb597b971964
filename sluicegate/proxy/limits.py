"""What one client may cost the others. Read these as `limits.NAME` at the time of use, so a test can shorten them."""

from collections import Counter
from collections.abc import Hashable

HEAD_BYTES = 64 * 1024
"""A request's or a response's first line and headers, a chunk's size line, a TLS hello."""
PIECE_BYTES = 64 * 1024
"""What is read or written at once. A body up to this size is always held whole."""
COMPRESSED_BYTES = 8 * 1024 * 1024
"""A compressed response up to this size is held whole, so that it can go back as it came."""
HELD_BYTES = 256 * 1024 * 1024
HELD_BYTES_PER_SERVER = 96 * 1024 * 1024
CONNECTIONS = 2048
CONNECTIONS_PER_CLIENT = 256

HEAD_SECONDS = 15.0
"""For a request's head from its first byte, and for a TLS handshake."""
IDLE_SECONDS = 120.0
STALL_SECONDS = 60.0
"""For a peer to take a piece. A body that is held gets this long too, and a second for each BYTES_PER_SECOND."""
BYTES_PER_SECOND = 16 * 1024
CONNECT_SECONDS = 10.0
"""For each address that is tried."""
QUIET_SECONDS = 600.0
"""For a response to begin, and between the pieces of a body that streams."""
LINGER_SECONDS = 10.0
"""For a client to finish sending a request that was refused, so that it gets to read why."""
PARTING_SECONDS = 5.0
"""A client that has closed its side may still be reading. After this long it counts as gone."""


class Quota:
    """An amount that is shared out, of which no one owner gets all."""

    def __init__(self, total: int, each: int) -> None:
        self._free = total
        self._each = each
        self._taken: Counter[Hashable] = Counter()

    def take(self, owner: Hashable, amount: int) -> bool:
        if amount > self._free or self._taken[owner] + amount > self._each:
            return False
        self._free -= amount
        self._taken[owner] += amount
        return True

    def give_back(self, owner: Hashable, amount: int) -> None:
        self._free += amount
        self._taken[owner] -= amount
        if not self._taken[owner]:
            del self._taken[owner]


class Share:
    """What one connection or one request has taken of a quota."""

    def __init__(self, quota: Quota, owner: Hashable) -> None:
        self._quota = quota
        self._owner = owner
        self._amount = 0

    def take(self, amount: int) -> bool:
        if granted := self._quota.take(self._owner, amount):
            self._amount += amount
        return granted

    def release(self) -> None:
        if self._amount:
            self._quota.give_back(self._owner, self._amount)
            self._amount = 0
