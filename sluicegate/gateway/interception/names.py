"""A resolver that asks no one. It gives each name an address of its own, by which a connection's host is known.

Every name resolves, since nothing leaves by a look-up. The connection is what is judged, with its port.
"""

import re
import struct
from contextlib import suppress
from ipaddress import IPv4Network
from itertools import count

from sluicegate.policy.patterns.hosts import normal_host

_ADDRESSES = IPv4Network("28.0.0.0/8")
"""Public in form, since servers that fetch URLs refuse private addresses. Nobody serves anything from it."""
_MAX_NAMES = 16384
_TTL = 30
_HEADER = struct.Struct("!6H")
_RESPONSE, _OPCODE, _RECURSION, _NO_SUCH_NAME = 0x8000, 0x7800, 0x0180, 3
_TYPE_A = struct.pack("!HH", 1, 1)
_LABEL = re.compile(rb"[\w-]{1,63}")


class Names:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._serial = count()

    def host_at(self, address: str) -> str:
        """An address that wasn't handed out stands for itself."""
        return self._names.get(address, address)

    def answer(self, query: bytes) -> bytes | None:
        """None for what isn't a query."""
        if len(query) < _HEADER.size:
            return None
        number, flags, questions, *_ = _HEADER.unpack_from(query)
        labels, end = _labels(query)
        if flags & (_RESPONSE | _OPCODE) or questions != 1 or len(query) < end + 4:
            return None
        name, record = _name(labels), b""
        # Any other type, such as AAAA or HTTPS, has no records.
        if name and query[end : end + 4] == _TYPE_A:
            address = bytes(map(int, self._address_of(name).split(".")))
            record = b"\xc0\x0c" + _TYPE_A + struct.pack("!IH", _TTL, 4) + address
        flags = _RESPONSE | _RECURSION | (0 if name else _NO_SUCH_NAME)
        return _HEADER.pack(number, flags, 1, bool(record), 0, 0) + query[_HEADER.size : end + 4] + record

    def _address_of(self, name: str) -> str:
        """The name that was asked for longest ago makes way."""
        address = self._addresses.pop(name, None) or str(_ADDRESSES[1 + next(self._serial) % (1 << 23)])
        self._addresses[name], self._names[address] = address, name
        if len(self._addresses) > _MAX_NAMES:
            self._names.pop(self._addresses.pop(next(iter(self._addresses))), None)
        return address


def _labels(query: bytes) -> tuple[list[bytes], int]:
    """Those of the question's name, and where it ends."""
    labels, at = [], _HEADER.size
    while at < len(query) and query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]])
        at += 1 + query[at]
    return labels, at + 1


def _name(labels: list[bytes]) -> str | None:
    with suppress(ValueError):
        if all(map(_LABEL.fullmatch, labels)):
            return normal_host(b".".join(labels).decode())
    return None
