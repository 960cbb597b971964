"""Resolves a name, once its action is allowed and on record, to the addresses that may be dialled."""

import asyncio
import socket
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from ipaddress import ip_address
from weakref import WeakValueDictionary

from secrets_broker.immutable import immutable
from sluicegate.policy.models.network import UpstreamProxy
from sluicegate.policy.patterns.hosts import patterns_for
from sluicegate.policy.policy import Place, Policy
from sluicegate.policy.private_addresses import may_dial
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import ConnectTo

_KEEP_SECONDS = 30
_VETTED_SECONDS = 1
_MAX_KEPT = 4096
_LOOKUP_SECONDS = 10
_LOOKUPS = ThreadPoolExecutor(1024, "look-up")
"""A silent resolver holds a thread for each name, so these are many, and not those that decode or read the store."""
_EACH = 64
"""Of those threads, for one server in one session."""
_EACH_SERVER = 512
"""And in all its sessions together."""
_AS_IS = ConnectTo("", None, "", None)

type Asker = tuple[str | None, tuple[str, ...]]
"""The server and the sessions whose share of the look-ups is taken."""
_OWN: Asker = (None, ())


@immutable
class Dial:
    """Connect to one of `addresses` and verify the name `host`. With `via`, have that proxy connect to `host`."""

    host: str
    port: int
    addresses: tuple[tuple[str, int], ...] = ()
    via: UpstreamProxy | None = None


class Dialer:
    def __init__(self, connect_to: Sequence[ConnectTo]) -> None:
        self._connect_to = connect_to
        self._turns: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._known: dict[str, tuple[float, tuple[str, ...]]] = {}
        self._vetted: dict[Hashable, Dial] = {}
        self._vetted_under: Policy | None = None
        self._vetted_until = 0.0

    async def vetted(self, policy: Policy, host: str, port: int, place: Place | None, asker: Asker = _OWN) -> Dial:
        """For a moment, the same rules and destination get the same answer without its being worked out again."""
        if policy is not self._vetted_under or time.monotonic() > self._vetted_until:
            self._vetted, self._vetted_under, self._vetted_until = {}, policy, time.monotonic() + _VETTED_SECONDS
        vetted, key = self._vetted, (host, port, place and place.name)
        if key not in vetted:
            vetted[key] = await self._vet(policy, host, port, place, asker)
        return vetted[key]

    async def _vet(self, policy: Policy, host: str, port: int, place: Place | None, asker: Asker) -> Dial:
        dial, trusted = await self._route(policy, host, port, asker)
        if trusted:
            return dial
        networks = place.destination.private_networks if place else ()
        addresses = tuple([pair for pair in dial.addresses if may_dial(pair[0], networks)])
        # A company's proxy resolves names itself, so only literal addresses and localhost are checked.
        if addresses or (dial.via and (may_dial(host, networks) if _is_address(host) else not _is_local(host))):
            return Dial(host, port, addresses, dial.via)
        raise Refused(
            Reason.PRIVATE_ADDRESS,
            "The host is at a private address.",
            "If that is meant, ask the operator to name its network under the destination's networks.",
            place.destination.origin if place else None,
            ", ".join(address for address, _ in dial.addresses) or None,
        )

    def looks_up(self, policy: Policy, host: str, port: int) -> bool:
        """Whether `vetted` may send a name to a resolver."""
        return not self._proxy(policy, host, port) and not _is_address(self._rule(host, port).to_host or host)

    async def trusted(self, policy: Policy, host: str, port: int) -> Dial:
        """For a host that the operator named for Sluicegate's own use, such as Vault. It may be private."""
        return (await self._route(policy, host, port))[0]

    async def direct(self, host: str, port: int, asker: Asker = _OWN) -> tuple[tuple[str, int], ...]:
        """The addresses of a host, with no guard and no proxy."""
        rule = self._rule(host, port)
        return tuple([(address, rule.to_port or port) for address in await self._resolve(rule.to_host or host, asker)])

    async def _route(self, policy: Policy, host: str, port: int, asker: Asker = _OWN) -> tuple[Dial, bool]:
        """The way to the host, and whether the operator gave its address with --connect-to."""
        if proxy := self._proxy(policy, host, port):
            return Dial(host, port, via=proxy), False
        return Dial(host, port, await self.direct(host, port, asker)), bool(self._rule(host, port).to_host)

    def _proxy(self, policy: Policy, host: str, port: int) -> UpstreamProxy | None:
        proxy = policy.rules.upstream_proxy
        if proxy and not self._rule(host, port).to_host and proxy.exceptions.isdisjoint(patterns_for(host)):
            return proxy
        return None

    def _rule(self, host: str, port: int) -> ConnectTo:
        for rule in self._connect_to:
            if rule.host in ("", host) and rule.port in (None, port):
                return rule
        return _AS_IS

    def _turns_of(self, asker: Asker) -> list[asyncio.Semaphore]:
        shares = ((asker, _EACH), (asker[0], _EACH_SERVER))
        return [self._turns.setdefault(key, asyncio.Semaphore(size)) for key, size in shares]

    async def _resolve(self, name: str, asker: Asker) -> tuple[str, ...]:
        until, addresses = self._known.get(name, (0.0, ()))
        if time.monotonic() < until:
            return addresses
        addresses = (name,) if _is_address(name) else await _look_up(name, self._turns_of(asker))
        if len(self._known) >= _MAX_KEPT:
            self._known.clear()
        self._known[name] = (time.monotonic() + _KEEP_SECONDS, addresses)
        return addresses


async def _look_up(name: str, turns: Sequence[asyncio.Semaphore]) -> tuple[str, ...]:
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            with ExitStack() as taken:
                for turn in turns:
                    await turn.acquire()
                    taken.callback(turn.release)
                looking = asyncio.wrap_future(_LOOKUPS.submit(socket.getaddrinfo, name, None, type=socket.SOCK_STREAM))
                # A thread goes on after its time is up, so its turns have to as well.
                held = taken.pop_all()
            looking.add_done_callback(lambda _: held.close())
            looking.add_done_callback(asyncio.Future.exception)  # Or a late failure would be logged.
            await asyncio.wait([looking])
            found = looking.result()
    except OSError as error:
        fix = "Check the name, and try again."
        raise Refused(Reason.UPSTREAM_FAILED, "The host's name can't be resolved.", fix, detail=str(error)) from None
    # IPv4 first: many container networks have an IPv6 address and no route for it.
    return tuple(sorted(dict.fromkeys(str(info[4][0]) for info in found), key=lambda address: ":" in address))


@lru_cache(maxsize=_MAX_KEPT)
def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_local(name: str) -> bool:
    return name.rpartition(".")[2] == "localhost"
