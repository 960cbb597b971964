"""Where a compose stack runs each image. With that, an `image` server is one with an address and a URL."""

from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter

from sluicegate.errors import OperatorError
from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Source
from sluicegate.policy.models.servers import Server

BRIDGE_PORT = 8000
"""Where a server that speaks stdio is joined to a socket."""
KEYS = PurePosixPath("/run/keys")
"""Where Sluicegate's container has the stack's secrets."""

type Placement = dict[Name, IPv4Address]


def read_placement(path: Path) -> Placement:
    try:
        return TypeAdapter(Placement).validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it isn't a JSON object of names and addresses"
        raise OperatorError(
            f"{path} can't be read ({cause}); restore it, or write it anew with `sluicegate compose`"
        ) from None


def placed(path: Path, rules: Rules) -> Rules:
    placement = read_placement(path)
    servers = {name: _placed(name, server, placement) for name, server in rules.servers.items()}
    secrets = {name: with_each_source(secret, name, _from_keys) for name, secret in rules.secrets.items()}
    return rules.model_copy(update={"servers": servers, "secrets": secrets})


def with_each_source[M: Model](model: M, name: str, change: Callable[[str, Source], Source]) -> M:
    """A copy of a secret. `change` gets each source with a name of its own, which for `value` is the secret's."""
    inner: dict[str, Any] = {
        field: with_each_source(value, name if field == "value" else f"{name}.{field}", change)
        for field in type(model).model_fields
        if isinstance(value := getattr(model, field), Model)
    }
    copy: Any = model.model_copy(update=inner)
    changed: M = change(name, copy) if isinstance(copy, Source) else copy  # type: ignore[assignment]
    return changed


def _from_keys(name: str, source: Source) -> Source:
    if source.file is None or PurePosixPath(source.file).parent == KEYS:
        return source
    return source.model_copy(update={"file": str(KEYS / name)})


def _placed(name: str, server: Server, placement: Placement) -> Server:
    if server.image is None:
        return server
    if name not in placement:
        fix = "run `sluicegate compose` again, and then `docker compose up`"
        raise OperatorError(f"{server.origin}: the stack has no container for {name}; {fix}")
    return at_address(server, str(placement[name]), BRIDGE_PORT)


def at_address(server: Server, address: str, bridge_port: int) -> Server:
    """An image that runs there is a shared server, whose traffic belongs to every call that is open at it."""
    if mcp := server.mcp:
        url = f"http://{address}:{mcp.port}{mcp.path}" if mcp.port else f"tcp://{address}:{bridge_port}"
        mcp = mcp.model_copy(update={"url": url} if mcp.port else {"url": url, "max_processes": mcp.max_processes})
    return server.model_copy(update={"image": None, "container": None, "addresses": (address,), "mcp": mcp})
