"""The private-address guard."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Azure serves instance metadata from this address, which is public on paper.
_AZURE_PLATFORM = IPv4Address("168.63.129.16")


def may_dial(address: str, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    """Whether `address` is public, or in one of the private networks that a destination names."""
    ip, is_public = _read(address)
    return is_public or any(ip in network for network in networks)


@lru_cache(maxsize=4096)
def _read(address: str) -> tuple[IPv4Address | IPv6Address, bool]:
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip)
    public = ip.is_global and not ip.is_multicast and ip != _AZURE_PLATFORM
    return ip, public and (ip.version == 4 or ip in _GLOBAL_UNICAST)
