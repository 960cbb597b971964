"""Gives each server of a compose stack a network of its own."""

import zlib
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network

from sluicegate.errors import OperatorError
from sluicegate.policy.load.placement import Placement

_SIZE = 16
_SERVER, _SLUICEGATE = 10, 2
_FIRST, _COUNT = 128 * 256, 127 * 256 // _SIZE
"""Servers get the upper half of the stack's addresses, less the last 256. The lower half is for hand-written ones."""


def place(names: Iterable[str], earlier: Placement, addresses: IPv4Network) -> Placement:
    """A server keeps the address that it had. A new one's follows from its name, unless that one is taken."""
    wanted = sorted(names)
    if len(wanted) > _COUNT:
        raise OperatorError(f"A stack has room for {_COUNT} images; split the rules between several")
    placement = {name: earlier[name] for name in wanted if name in earlier and earlier[name] in addresses}
    if len({network_of(each) for each in placement.values()}) < len(placement) or any(
        int(each) % _SIZE != _SERVER for each in placement.values()
    ):
        raise OperatorError("placement.json has an address that `compose` didn't choose; remove that line")
    for name in (name for name in wanted if name not in placement):
        slots = ((zlib.crc32(name.encode()) + step) % _COUNT for step in range(_COUNT))
        free = (addresses[_FIRST + slot * _SIZE + _SERVER] for slot in slots)
        placement[name] = next(address for address in free if address not in placement.values())
    return dict(sorted(placement.items()))


def network_of(server: IPv4Address) -> IPv4Network:
    return IPv4Network((server, 28), strict=False)


def sluicegate_beside(server: IPv4Address) -> IPv4Address:
    """Sluicegate's own address on that server's network."""
    return network_of(server)[_SLUICEGATE]
