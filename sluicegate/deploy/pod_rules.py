"""The rules as a pod of the Helm chart reads them. Their files stay as written, and run anywhere."""

from pathlib import Path

from sluicegate.errors import OperatorError
from sluicegate.policy.load.placement import at_address, with_each_source
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Source
from sluicegate.policy.models.servers import Server
from sluicegate.policy.one_server import for_one_server
from sluicegate.settings import Address

KEYS = Path("/run/keys")
"""Where a pod has the keys that it is given of the chart's Secret."""
LOGINS_KEY = "logins-key"
"""With it, the login to a hosted server outlasts a pod."""
ADMIN_TOKEN = "admin-token"
OWN_KEYS = ("postgres-url", ADMIN_TOKEN, LOGINS_KEY, "oidc-secret")
"""The keys of that Secret which are Sluicegate's, and no server's."""
BRIDGE = Address("127.0.0.1", 15083)


def key_of(source: Source) -> str | None:
    """Its key in the chart's Secret. Vault and commands need none."""
    return source.env or (Path(source.file).name if source.file else None)


def keys_for(rules: Rules, name: str) -> list[str]:
    """All that a server's sidecar reads."""
    secrets = for_one_server(rules, name, announces=True).secrets.values()
    return sorted({key for secret in secrets for source in secret.sources() if (key := key_of(source))})


def lock_name(server: str) -> str:
    return f"{server}.lock.json"


def require_fit_for_pod(name: str, server: Server) -> None:
    """A command would run in Sluicegate's own container, and as the user that the fence lets out."""
    if not (server.image or (server.mcp and server.mcp.url and not server.addresses)):
        fix = "give it an image, or a url and no addresses"
        raise OperatorError(f"{server.origin}: {name} can't run on Kubernetes; {fix}")


def for_console(rules: Rules, folder: Path) -> Rules:
    servers = {name: _with_lock(server, folder / lock_name(name)) for name, server in rules.servers.items()}
    return rules.model_copy(update={"servers": servers})


def for_sidecar(rules: Rules, name: str, folder: Path) -> Rules:
    """A server that has left the rules is unknown, and so is refused everything."""
    if name not in rules.servers:
        return rules.model_copy(update={"servers": {}, "secrets": {}})
    require_fit_for_pod(name, rules.servers[name])
    if missing := [key for key in keys_for(rules, name) if not (KEYS / key).exists()]:
        fix = "add it to the chart's Secret, and run helm upgrade if the rules didn't use it before"
        raise OperatorError(f"{name} needs the key {missing[0]}; {fix}")
    rules = for_one_server(rules, name, announces=True)
    server = _with_lock(rules.servers[name], folder / lock_name(name))
    secrets = {key: with_each_source(secret, key, _from_keys) for key, secret in rules.secrets.items()}
    return rules.model_copy(
        update={"servers": {name: at_address(server, *BRIDGE) if server.image else server}, "secrets": secrets}
    )


def _with_lock(server: Server, path: Path) -> Server:
    if not (server.mcp and server.mcp.lock):
        return server
    return server.model_copy(update={"mcp": server.mcp.model_copy(update={"lock": path})})


def _from_keys(_: str, source: Source) -> Source:
    """A variable is read from a file too, so that a change to the Secret needs no restart."""
    return source.model_copy(update={"env": None, "file": str(KEYS / key)}) if (key := key_of(source)) else source
