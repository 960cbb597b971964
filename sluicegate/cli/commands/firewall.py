"""`sluicegate firewall`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Address, ip_address

import click

from sluicegate.errors import OperatorError
from sluicegate.settings import Address

_INTERFACE = re.compile(r"[\w.@-]{1,15}\*?", re.ASCII)
_STEERED = (("dns", "udp", "53"), ("dns", "tcp", "53"), ("smtp", "tcp", "{ 25, 587, 2525 }"), ("smtps", "tcp", "465"))
"""The listener that takes each well-known port, whatever address a server dials."""
_RULES = """\
# Load with: nft -f FILE. It replaces its own table, and touches no other.
table inet sluicegate
delete table inet sluicegate
table inet sluicegate {{
    # A server is known by its address, so it mustn't use one from another network.
    chain sources {{
        type filter hook prerouting priority raw;
        {servers} fib saddr . iif oif missing drop
    }}
    chain prerouting {{
        type nat hook prerouting priority dstnat - 10;
        {servers} meta nfproto ipv4 jump steer
    }}
    chain steer {{
        {steer}
    }}
    chain input {{
        type filter hook input priority filter;
        {servers} jump from_servers
    }}
    chain from_servers {{
        ct direction reply accept
        {accept}
        jump turn_away
    }}
    # Nothing is routed, so nothing leaves while Sluicegate is down.
    chain forward {{
        type filter hook forward priority filter;
        {servers} jump turn_away
        {to_servers} drop
    }}
    chain turn_away {{
        meta l4proto tcp reject with tcp reset
        reject
    }}
}}"""


def _listener(flag: str, *, required: bool = False) -> click.Option:
    return click.Option([flag], type=Address.parse, metavar="HOST:PORT", required=required, help="As given to serve.")


@click.command(
    "firewall",
    params=[
        _listener("--transparent", required=True),
        *map(_listener, ("--dns", "--smtp", "--smtps", "--listen", "--mcp")),
    ],
)
@click.option("--inside", multiple=True, metavar="INTERFACE", help="Servers are behind this one. It may end in *.")
@click.option("--outside", multiple=True, metavar="INTERFACE", help="Servers are behind every one but this, and lo.")
@click.option(
    "--agent-at", multiple=True, type=IPv4Address, metavar="ADDRESS", help="It may reach the gateway, at --mcp's port."
)
def command(
    inside: Sequence[str],
    outside: Sequence[str],
    agent_at: Sequence[IPv4Address],
    mcp: Address | None,
    **flags: Address | None,
) -> None:
    """Print the nftables rules that make Sluicegate a server's only way out.

    Load them in the network namespace where serve runs:

    \b
    sluicegate firewall --inside br-mcp --transparent 0.0.0.0:8082 | nft -f -
    """
    if bool(inside) == bool(outside):
        raise OperatorError("Say where the servers are: give either --inside or --outside, with an interface's name")
    for name in (*inside, *outside):
        if not _INTERFACE.fullmatch(name):
            raise OperatorError(f"{name!r} isn't an interface's name; `ip link` lists them")
    ports = _ports(flags)
    names = [f'"{name}"' for name in inside or dict.fromkeys(("lo", *outside))]
    match = f"{'' if inside else '!= '}{{ {', '.join(names)} }}"
    to_gateway, at_gateway = _gateway(agent_at, mcp)
    steer, accept = (
        "\n        ".join(lines) for lines in ((*to_gateway, *_steer(ports)), (*at_gateway, *_accept(ports)))
    )
    click.echo(_RULES.format(servers=f"iifname {match}", to_servers=f"oifname {match}", steer=steer, accept=accept))


def _ports(flags: Mapping[str, Address | None]) -> dict[str, int]:
    """Of the listeners that servers are to reach. A regular proxy on loopback is for this machine alone."""
    ports = {}
    for flag, address in flags.items():
        if address and _is_reachable(address):
            ports[flag] = address.port
        elif address and flag != "listen":
            fix = "give it and serve 0.0.0.0 and a fixed port"
            raise OperatorError(f"Servers can't be redirected to --{flag} {address}; {fix}")
    return ports


def _gateway(agents: Sequence[IPv4Address], mcp: Address | None) -> tuple[list[str], list[str]]:
    """The lines that steer an agent's connection to the gateway, and those that accept it there."""
    if not agents:
        return [], []
    if mcp is None or not _is_reachable(mcp):
        raise OperatorError(
            "An agent can't be led to the gateway; give --mcp and serve an IPv4 address and a fixed port"
        )
    dialled = f"ip saddr {{ {', '.join(map(str, agents))} }} tcp dport {mcp.port}"
    way = "redirect" if mcp.host == "0.0.0.0" else f"dnat ip to {mcp.host}"
    return [f"{dialled} {way}"], [f"{dialled} fib daddr type local accept"]


def _is_reachable(address: Address) -> bool:
    try:
        host = ip_address(address.host)
    except ValueError:
        return False
    return host.version == 4 and not host.is_loopback and address.port != 0


def _steer(ports: Mapping[str, int]) -> Iterator[str]:
    for flag in ("listen", "dns", "smtp", "smtps"):
        if flag in ports:
            yield f"fib daddr . iif type local tcp dport {ports[flag]} accept"
    for flag, protocol, known in _STEERED:
        if flag in ports:
            yield f"{protocol} dport {known} redirect to :{ports[flag]}"
    yield f"meta l4proto tcp redirect to :{ports['transparent']}"


def _accept(ports: Mapping[str, int]) -> Iterator[str]:
    own = "meta nfproto ipv4 fib daddr . iif type local"
    yield f"{own} tcp dport {{ {', '.join(map(str, sorted(ports.values())))} }} accept"
    if "dns" in ports:
        yield f"{own} udp dport {ports['dns']} accept"
