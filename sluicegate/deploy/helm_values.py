"""What the Helm chart has to know of the rules. A template can't expand a preset, or tell whose a secret is."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sluicegate.deploy import bridge_files
from sluicegate.deploy.pod_rules import BRIDGE, LOGINS_KEY, OWN_KEYS, key_of, keys_for, lock_name, require_fit_for_pod
from sluicegate.enforcer.pins import locked_image
from sluicegate.errors import OperatorError
from sluicegate.gateway.interception import PROXY
from sluicegate.gateway.sandbox import provided
from sluicegate.policy.load.loading import load_policy, read_files
from sluicegate.policy.models.containers import Container
from sluicegate.policy.models.processes import REAL_SECRET
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server

type Values = dict[str, Any]

_SLUICEGATE_USER, _NOBODY = 10001, 65534
_OWN_PORTS = (PROXY.port, *range(15080, 15084))
_MAX_CONFIG_MAP = 1000 * 1000
_KEY = re.compile(r"[\w-][\w.-]{0,252}", re.ASCII)


def values(path: Path) -> Values:
    """They hold no secret's value. Lists stand in for maps, which Helm would merge with an earlier release's."""
    rules = load_policy(path).rules
    _require_distinct("servers", rules.servers, _label)
    sources = [source for secret in rules.secrets.values() for source in secret.sources() if key_of(source)]
    keys = {source.env or str(source.file): str(key_of(source)) for source in sources}
    _require_distinct("secrets' sources", keys, keys.__getitem__)
    if own := next((source for source in sources if key_of(source) in OWN_KEYS), None):
        raise OperatorError(f"{own.origin}: the key {key_of(own)} is Sluicegate's own; rename that file or variable")
    servers = []
    for name, server in rules.servers.items():
        try:
            servers.append(_server(rules, name, server))
        except ValueError as error:
            raise OperatorError(f"{server.origin}: {name} can't run on Kubernetes: {error}") from None
    return {"rules": {"files": _files(path, rules), "servers": servers}}


def _label(name: str) -> str:
    return re.sub(r"[_.]", "-", name.lower()).rstrip("-")


def _require_distinct(what: str, names: Iterable[str], known_as: Callable[[str], str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(known_as(name), name)) != name:
            raise OperatorError(f"The {what} {other} and {name} would both be {known_as(name)}; rename one")


def _require_key(name: str) -> str:
    if not _KEY.fullmatch(name):
        raise OperatorError(f"Kubernetes has no key like {name!r}; rename it with letters, digits, '-', '_' and '.'")
    return name


def _files(path: Path, rules: Rules) -> list[Values]:
    paths = {Path(each).name: Path(each) for each in read_files(path)} if path.is_dir() else {"rules.yaml": path}
    paths |= {lock_name(name): each.mcp.lock for name, each in rules.servers.items() if each.mcp and each.mcp.lock}
    files = [{"name": _require_key(name), "text": _text(source)} for name, source in paths.items()]
    if sum(len(file["text"].encode()) for file in files) > _MAX_CONFIG_MAP:
        raise OperatorError("The rules and lock files are over a ConfigMap's 1 MB; divide the servers among releases")
    return files


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise OperatorError(f"{path} doesn't exist; write it with sluicegate pins lock") from None
    except UnicodeError:
        raise OperatorError(f"{path} can't go in a ConfigMap; save it as UTF-8") from None


def _server(rules: Rules, name: str, server: Server) -> Values:
    require_fit_for_pod(name, server)
    if server.agent:
        raise ValueError("a fenced pod can't reach the gateways; run the agent in a pod of your own")
    signs_in = [LOGINS_KEY] if server.mcp and server.mcp.takes_login else []
    return {
        "name": name,
        "label": _label(name),
        "fronted": server.mcp is not None,
        "keys": [*map(_require_key, keys_for(rules, name)), *signs_in],
        "container": _container(rules, server) if server.image else None,
    }


def _container(rules: Rules, server: Server) -> Values:
    runs = server.runs
    variables = {name: f"SLUICEGATE_SECRET_{number}" for number, name in enumerate(sorted(runs.real_secrets))}

    def word(text: str) -> str:
        """The kubelet replaces $(NAME) with a variable's value, and $$ with $."""
        parts = REAL_SECRET.split(text)
        return "".join(f"$({variables[each]})" if at % 2 else each.replace("$", "$$") for at, each in enumerate(parts))

    user, group = _user(runs)
    return {
        "image": locked_image(server),
        "user": user,
        "group": group,
        "secretEnv": [{"name": variable, "key": _real_key(rules, name)} for name, variable in variables.items()],
        "env": [
            {"name": key, "value": word(text)} for key, text in ({"HOME": "/tmp"} | provided.variables(runs)).items()
        ],
        "limits": {"memory": str(runs.memory), "cpu": f"{round(runs.cpus * 1000)}m"},
        "mounts": _mounts(runs),
        "workdir": runs.workdir,
        **_start(server, list(map(word, runs.entrypoint)), list(map(word, runs.args))),
    }


def _start(server: Server, entrypoint: list[str], args: list[str]) -> Values:
    """Its command, and those of its hooks and probes, which the bridge lends to an image that has no shell."""
    start: Values = {"command": entrypoint, "args": args}
    if (mcp := server.mcp) is None:
        return start
    if mcp.port in _OWN_PORTS:
        raise ValueError(f"Sluicegate has port {mcp.port} in the pod; give the server another")
    if not mcp.port and entrypoint:
        start["command"] = bridge_files.command("serve", str(BRIDGE), *entrypoint)
    elif not mcp.port:
        start["adopt"] = bridge_files.command("adopt", str(BRIDGE))
    listening = bridge_files.command("listening", str(mcp.port or BRIDGE.port))
    return start | {"listening": listening, "outlast": bridge_files.command("outlast", str(PROXY.port))}


def _user(runs: Container) -> tuple[int, int]:
    """Never the image's own, which might be Sluicegate's and so pass the fence."""
    user, _, group = (runs.user or str(_NOBODY)).partition(":")
    numbers = ["0" if each == "root" else each for each in (user, group or user)]
    if not all(each.isdecimal() and int(each) < 1 << 31 for each in numbers):
        raise ValueError(f'a pod\'s user is a number; write one such as "1000:1000" for {runs.user}')
    if int(numbers[0]) == _SLUICEGATE_USER:
        raise ValueError(f"the user {_SLUICEGATE_USER} is Sluicegate's, and passes the fence; choose another")
    return int(numbers[0]), int(numbers[1])


def _real_key(rules: Rules, name: str) -> str:
    source = rules.secrets[name].value
    if source is None or (key := key_of(source)) is None:
        raise ValueError(f"the kubelet gives it the secret {name}, so keep that in env or file")
    return key


def _mounts(runs: Container) -> list[Values]:
    mounts: dict[str, Values] = {"/tmp": {"target": "/tmp"}}
    for mount in runs.all_mounts:
        if mount.source:
            fix = "mount a volume in its place, which names a PersistentVolumeClaim"
            raise ValueError(f"a node doesn't have {mount.source}; {fix}")
        mounts[mount.target] = {"target": mount.target}
        if mount.volume:
            mounts[mount.target] |= {"claim": mount.volume, "readOnly": not mount.writable}
    return list(mounts.values())
