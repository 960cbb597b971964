"""The few requests to the kernel that `ip` and `nft` would make. The numbers are those of Linux's headers."""

import os
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass

_REQUEST, _ACK, _CREATE, _APPEND = 0x1, 0x4, 0x400, 0x800
_NESTED = 0x8000
_NEW_LINK, _NEW_ROUTE = 16, 24
_BATCH_BEGIN, _BATCH_END, _NFTABLES = 16, 17, 10
_NEW_TABLE, _NEW_CHAIN, _NEW_RULE, _DELETE_RULES = 0, 3, 6, 8
_LOOPBACK_INDEX, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL_ROUTE = 1, 255, 4, 254, 2
_OUTPUT_HOOK, _NAT_PRIORITY = 3, -100
_IP_HEADER, _TRANSPORT_HEADER = 1, 2
_REGISTER, _PROTOCOL_KEY = 1, 16
_DESTINATION_AT = {socket.AF_INET: 16, socket.AF_INET6: 24}
_LOOPBACK_PREFIX = {socket.AF_INET: bytes([127]), socket.AF_INET6: (1).to_bytes(16)}
_NAME = b"sluicegate\0"

type Fields = dict[int, bytes | int | Fields]


@dataclass(frozen=True, slots=True)
class Redirect:
    """Sends what fits to a port of loopback. With no `address`, every address fits that isn't a loopback one."""

    protocol: int
    to_port: int
    address: str | None = None
    port: int | None = None


def make_every_address_local(routes: socket.socket, family: socket.AddressFamily) -> None:
    """ip link set lo up; ip route add local default dev lo"""
    link = struct.pack("BxHiII", socket.AF_UNSPEC, 0, _LOOPBACK_INDEX, 1, 1)
    route = struct.pack("8BI", family, 0, 0, 0, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL_ROUTE, 0)
    device = _attribute(4, struct.pack("I", _LOOPBACK_INDEX))
    _ask(routes, _message(_NEW_LINK, _ACK, link))
    _ask(routes, _message(_NEW_ROUTE, _ACK | _CREATE, route + device))


def set_redirects(netfilter: socket.socket, family: socket.AddressFamily, redirects: Sequence[Redirect]) -> None:
    """Replaces them all in one step. Connections that are open stay as they are."""
    chain: Fields = {1: _NAME, 3: _NAME, 4: {1: _OUTPUT_HOOK, 2: _NAT_PRIORITY}, 7: b"nat\0"}
    in_chain = _encoded({1: _NAME, 2: _NAME})
    wanted = [
        (_NEW_TABLE, _CREATE, _encoded({1: _NAME})),
        (_NEW_CHAIN, _CREATE, _encoded(chain)),
        (_DELETE_RULES, 0, in_chain),
        *(
            (_NEW_RULE, _CREATE | _APPEND, in_chain + _attribute(4 | _NESTED, _rule(family, each)))
            for each in redirects
        ),
    ]
    edge = struct.pack("!BBH", socket.AF_UNSPEC, 0, _NFTABLES)
    kind, flags, attributes = wanted.pop()
    changes = [*(_change(family, *each) for each in wanted), _change(family, kind, flags | _ACK, attributes)]
    _ask(netfilter, b"".join([_message(_BATCH_BEGIN, 0, edge), *changes, _message(_BATCH_END, 0, edge)]))


def _rule(family: socket.AddressFamily, redirect: Redirect) -> bytes:
    steps: list[Fields] = [{1: b"meta\0", 2: {1: _REGISTER, 2: _PROTOCOL_KEY}}, _is(bytes([redirect.protocol]))]
    address = socket.inet_pton(family, redirect.address) if redirect.address else _LOOPBACK_PREFIX[family]
    steps += [_load(_IP_HEADER, _DESTINATION_AT[family], len(address)), _is(address, equal=bool(redirect.address))]
    if redirect.port:
        steps += [_load(_TRANSPORT_HEADER, 2, 2), _is(redirect.port.to_bytes(2))]
    steps.append({1: b"immediate\0", 2: {1: _REGISTER, 2: {1: redirect.to_port.to_bytes(2)}}})
    steps.append({1: b"redir\0", 2: {1: _REGISTER}})
    return b"".join(_encoded({1: step}) for step in steps)


def _load(header: int, offset: int, size: int) -> Fields:
    return {1: b"payload\0", 2: {1: _REGISTER, 2: header, 3: offset, 4: size}}


def _is(value: bytes, *, equal: bool = True) -> Fields:
    return {1: b"cmp\0", 2: {1: _REGISTER, 2: int(not equal), 3: {1: value}}}


def _encoded(fields: Fields) -> bytes:
    return b"".join(
        _attribute(kind | _NESTED, _encoded(value))
        if isinstance(value, dict)
        else _attribute(kind, struct.pack("!i", value) if isinstance(value, int) else value)
        for kind, value in fields.items()
    )


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def _change(family: int, kind: int, flags: int, attributes: bytes) -> bytes:
    return _message(_NFTABLES << 8 | kind, flags, struct.pack("!BBH", family, 0, 0) + attributes)


def _message(kind: int, flags: int, body: bytes) -> bytes:
    return struct.pack("IHHII", 16 + len(body), kind, _REQUEST | flags, 0, 0) + body


def _ask(channel: socket.socket, request: bytes) -> None:
    """The kernel has answered by the time that `send` returns, and a fault comes before the acknowledgement."""
    channel.send(request)
    if code := -struct.unpack_from("i", channel.recv(65536, socket.MSG_DONTWAIT), 16)[0]:
        raise OSError(code, os.strerror(code))
