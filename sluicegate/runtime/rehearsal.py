"""A real instance in a throwaway folder, from which every host leads to a local stand-in."""

import ssl
from pathlib import Path

import httpx2

from sluicegate.enforcer import Enforcer
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder
from sluicegate.stand_in import StandIn

_ANY_PORT = Address("127.0.0.1", 0)


def rehearsal_settings(rules: Path, state: Path, stand_in: StandIn, *, gateway: bool = False) -> Settings:
    return Settings(
        rules,
        StateFolder(state),
        listen=_ANY_PORT,
        admin=_ANY_PORT,
        mcp=_ANY_PORT if gateway else None,
        connect_to=(ConnectTo("", None, "127.0.0.1", stand_in.port),),
        upstream_ca=stand_in.ca,
        drain=1,
    )


def proxied_client(enforcer: Enforcer, token: str | None) -> httpx2.AsyncClient:
    """A server's HTTP client, which names its session in the header."""
    return httpx2.AsyncClient(
        proxy=f"http://{enforcer.listeners['listen']}",
        verify=ssl.create_default_context(cafile=enforcer.settings.state.public_ca),
        headers={"X-Sluicegate-Session": token} if token else {},
        trust_env=False,
        timeout=60,
    )
