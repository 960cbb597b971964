"""Valid rules, indexed so that a look-up costs the same however many there are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address, ip_network

from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Secret
from sluicegate.policy.patterns.hosts import ANY_HOST, patterns_for
from sluicegate.policy.patterns.urls import parse_url

type Routed = tuple[Route, Route, tuple[Mapping[str, str], ...]]
"""The route that wins, the one whose checks apply as well, and what each reading of the path captured."""


@dataclass(frozen=True, slots=True)
class Place:
    """A destination, as one server reaches it."""

    name: str
    destination: Destination
    open_ended: bool = False
    """It matched as `*`, so the host is the caller's own choice."""
    routed: dict[tuple[str, str, str], Routed] = field(default_factory=dict, compare=False, repr=False)
    """Recent routes by destination, method and path. One server's places share it, under one version of the rules."""


class _Reach:
    """Everything that one server may reach."""

    def __init__(self, rules: Rules, names: tuple[str, ...]) -> None:
        self.places: dict[tuple[str, int], Place] = {}
        self.relays: list[Place] = []
        self.tcp_ports: dict[int, list[Place]] = {}
        self.token_urls: dict[tuple[str, int], dict[str, list[Secret]]] = {}
        self.hosts: set[str] = set()
        self._routed: dict[tuple[str, str, str], Routed] = {}
        for name in dict.fromkeys(names):
            self._add(rules, name, rules.destinations[name])

    def _add(self, rules: Rules, name: str, destination: Destination) -> None:
        self.hosts.update(host for host, _ in destination.endpoints)
        if destination.smtp:
            self.relays.append(Place(name, destination))
            return
        for host, port in destination.endpoints:
            self.places[host, port] = Place(name, destination, host == ANY_HOST, self._routed)
        if destination.tcp:
            self.tcp_ports.setdefault(destination.tcp.port, []).append(Place(name, destination))
        for secret in _secrets(rules, destination):
            for url in map(parse_url, secret.token_endpoints()):
                self.token_urls.setdefault((url.host, url.port), {}).setdefault(url.path, []).append(secret)


def _secrets(rules: Rules, destination: Destination) -> Iterator[Secret]:
    for name in dict.fromkeys((destination.secret, *(route.secret for route in destination.routes))):
        if name is not None:
            yield rules.secrets[name]


class Policy:
    def __init__(self, rules: Rules, digest: str) -> None:
        self.rules = rules
        self.digest = digest
        self._named = {host for each in rules.destinations.values() for host, _ in each.endpoints}
        self._reach: dict[str | None, _Reach] = {
            name: _Reach(rules, server.may_reach) for name, server in rules.servers.items()
        }
        self._reach[None] = _Reach(rules, ())
        owned = [(ip_network(each), name) for name, server in rules.servers.items() for each in server.addresses]
        self._addresses = {str(network.network_address): name for network, name in owned if network.num_addresses == 1}
        self._networks = [(network, name) for network, name in owned if network.num_addresses > 1]

    def server_at(self, address: str) -> str | None:
        if address in self._addresses:
            return self._addresses[address]
        ip = ip_address(address.partition("%")[0])
        if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
            ip = ip.ipv4_mapped
        return self._addresses.get(str(ip)) or next((name for network, name in self._networks if ip in network), None)

    def observes(self, server: str | None) -> bool:
        own = self.rules.servers.get(server or "")
        return (own.mode if own and own.mode else self.rules.mode) == "observe"

    def place(self, server: str | None, host: str, port: int) -> Place | None:
        """Only the narrowest pattern that any destination has for `host` counts, so `*` never opens a named host."""
        return self._of(server).places.get((self._narrowest(host), port))

    def knows_name(self, server: str | None, host: str) -> bool:
        reach = self._of(server)
        return self._narrowest(host) in reach.hosts or any(host == known for known, _ in reach.token_urls)

    def relays(self, server: str | None) -> list[Place]:
        """Its SMTP destinations."""
        return self._of(server).relays

    def tcp_places(self, server: str | None, port: int) -> list[Place]:
        return self._of(server).tcp_ports.get(port, [])

    def token_paths(self, server: str | None, host: str, port: int) -> dict[str, list[Secret]]:
        """The OAuth endpoints on that host which are answered locally, each with the secrets that use it."""
        return self._of(server).token_urls.get((host, port), {})

    def _of(self, server: str | None) -> _Reach:
        return self._reach.get(server) or self._reach[None]

    def _narrowest(self, host: str) -> str:
        if host in self._named:
            return host
        return next((pattern for pattern in patterns_for(host) if pattern in self._named), ANY_HOST)
