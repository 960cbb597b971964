"""A resolver that asks no one. It gives each name an address of its own, by which a connection's host is known.

Every name resolves, since nothing leaves by a look-up. The connection is what is judged, with its port.
"""

from ipaddress import IPv4Network
from itertools import count

from sluicegate.dns_queries import Query

_ADDRESSES = IPv4Network("28.0.0.0/8")
"""Public in form, since servers that fetch URLs refuse private addresses. Nobody serves anything from it."""
_MAX_NAMES = 16384


class Names:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._serial = count()

    def host_at(self, address: str) -> str:
        """An address that wasn't handed out stands for itself."""
        return self._names.get(address, address)

    def answer(self, data: bytes) -> bytes | None:
        """None for what isn't a query."""
        if (query := Query.read(data)) is None:
            return None
        host = query.host()
        return query.answer(self._address_of(host) if isinstance(host, str) else host)

    def _address_of(self, name: str) -> str:
        """The name that was asked for longest ago makes way."""
        address = self._addresses.pop(name, None) or str(_ADDRESSES[1 + next(self._serial) % (1 << 23)])
        self._addresses[name], self._names[address] = address, name
        if len(self._addresses) > _MAX_NAMES:
            self._names.pop(self._addresses.pop(next(iter(self._addresses))), None)
        return address
