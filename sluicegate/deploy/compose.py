"""Writes a compose stack from the rules: Sluicegate, and for each image a network, a fence and a container."""

import io
import json
import os
import re
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from sluicegate.deploy import bridge_files
from sluicegate.deploy.addresses import network_of, place, sluicegate_beside
from sluicegate.enforcer.pins import locked_image
from sluicegate.errors import OperatorError
from sluicegate.gateway.containers.arguments import PROXIES
from sluicegate.gateway.containers.mounts import way_around
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.sandbox.provided import ca_variables
from sluicegate.policy.load.placement import BRIDGE_PORT, KEYS, read_placement, with_each_source
from sluicegate.policy.models.containers import Mount
from sluicegate.policy.models.processes import REAL_SECRET
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Source
from sluicegate.policy.models.servers import Server
from sluicegate.settings import StateFolder

STACK, PLACEMENT = "compose.yaml", "placement.json"
NOTICE = "# `sluicegate compose` wrote this from the rules. Change those and run it again, or add an override file.\n"

_PORTS = {"ADMIN": 8081, "MCP": 8082, "WEB": 8083}
_RESERVED = ("sluicegate", "bridge", "outside", "default", "store", "stand-ins")
_RULES = "/etc/sluicegate/rules"
_CA_FOLDER = "/etc/sluicegate"
_CONFINED = {"cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
_STORE_SECRET = "postgres"
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CPU_PERIOD = 100_000

type Service = dict[str, Any]


@dataclass(frozen=True)
class Options:
    rules: Path
    out: Path
    addresses: IPv4Network
    image: str
    """Sluicegate's own."""
    checkout: Path | None
    """Where that image is built from, if the stack is to build it."""

    @property
    def rules_folder(self) -> Path:
        return self.rules if self.rules.is_dir() else self.rules.parent


def stack_files(rules: Rules, options: Options) -> dict[str, str]:
    """Each file's name and text. Raises OperatorError for rules that a stack can't run."""
    stack = _Stack(rules, options)
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width, yaml.default_flow_style, yaml.version = 4096, False, (1, 1)  # In 1.1, more words need quotes.
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda data: True
    yaml.representer.add_representer(list, _on_one_line_if_plain)
    yaml.dump(stack.document(), text)
    placement = json.dumps(stack.placement, indent=2, default=str)
    return {STACK: NOTICE + text.getvalue().partition("---\n")[2], PLACEMENT: placement + "\n"}


def _on_one_line_if_plain(representer: Any, items: list[Any]) -> Any:
    plain = not any(isinstance(item, dict) for item in items)
    return representer.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=plain)


class _Stack:
    def __init__(self, rules: Rules, options: Options) -> None:
        self._rules = rules
        self._options = options
        self._servers = {name: server for name, server in sorted(rules.servers.items()) if server.image}
        for name, server in rules.servers.items():
            self._check(name, server)
        earlier = options.out / PLACEMENT
        self.placement = place(self._servers, read_placement(earlier) if earlier.exists() else {}, options.addresses)
        self._secret_files: dict[str, Path] = {}
        self._secret_variables: list[str] = []
        for name, secret in rules.secrets.items():
            with_each_source(secret, name, self._note_source)
        self._off_limits = _off_limits(rules, options)

    def document(self) -> dict[str, Any]:
        services = {"sluicegate": self._sluicegate()}
        volumes: dict[str, Any] = {"state": {}, "ca": {}}
        networks = {"outside": {"ipam": {"config": [{"subnet": f"{self._options.addresses[0]}/24"}]}}}
        if any(server.mcp for server in self._servers.values()):
            services["bridge"], volumes["bridge"] = self._bridge(), {}
        for name, server in self._servers.items():
            services |= {name: self._server(name, server), f"{name}-fence": self._fence(name)}
            networks[name] = _closed_network(self.placement[name])
            volumes |= {_volume(mount): {} for mount in server.runs.all_mounts if mount.volume}
        secrets = {name: {"file": self._path(path)} for name, path in self._secret_files.items()}
        return {
            "name": "sluicegate",
            "services": services,
            "networks": networks,
            "secrets": secrets,
            "volumes": volumes,
        }

    def _check(self, name: str, server: Server) -> None:
        taken = name.lower() in _RESERVED or (name.endswith("-fence") and name.removesuffix("-fence") in self._servers)
        if server.image and taken:
            raise OperatorError(f"{server.origin}: the stack needs the name {name} for itself; rename the server")
        if server.image and server.addresses:
            raise OperatorError(f"{server.origin}: the stack chooses the address of {name}; remove addresses")
        if server.mcp and not (server.image or server.mcp.url):
            raise OperatorError(
                f"{server.origin}: {name} runs by a command, which a stack can't start; give it an image"
            )
        if server.mcp and server.mcp.lock and not server.mcp.lock.is_relative_to(self._options.rules_folder):
            fix = "move it there, and name it by a relative path"
            raise OperatorError(f"{server.origin}: the stack sees the lock file only in the rules' folder; {fix}")

    def _note_source(self, name: str, source: Source) -> Source:
        if source.command:
            raise OperatorError(
                f"{source.origin}: Sluicegate's container can't run this command; use env, file or vault"
            )
        if source.env:
            if not _VARIABLE.fullmatch(source.env):
                fix = "use letters, digits and _ in its name"
                raise OperatorError(f"{source.origin}: compose can't pass on the variable {source.env!r}; {fix}")
            self._secret_variables.append(source.env)
        elif source.file:
            path = Path(source.file)
            if PurePosixPath(path).parent == KEYS:
                name, path = path.name, self._options.out / "secrets" / path.name
            if name == _STORE_SECRET or self._secret_files.setdefault(name, path) != path:
                other = "its database's password" if name == _STORE_SECRET else "another file"
                raise OperatorError(f"{source.origin}: the stack needs the name {name} for {other}; rename the secret")
        return source

    def _sluicegate(self) -> Service:
        options, outside, folder = self._options, self._options.addresses[2], self._options.rules_folder
        # These listen on the outside network only, where the host's published ports arrive.
        variables: dict[str, str | None] = {f"SLUICEGATE_{name}": f"{outside}:{port}" for name, port in _PORTS.items()}
        variables["SLUICEGATE_RULES"] = _literal(str(_RULES / options.rules.relative_to(folder)))
        variables["SLUICEGATE_PLACEMENT"] = f"/etc/sluicegate/{PLACEMENT}"
        if agents := [str(self.placement[name]) for name, server in self._servers.items() if server.agent]:
            variables["SLUICEGATE_AGENT_AT"] = " ".join(agents)
        if any(destination.smtp for destination in self._rules.destinations.values()):
            variables |= {"SLUICEGATE_SMTP": "0.0.0.0:2525", "SLUICEGATE_SMTPS": "0.0.0.0:4650"}
        beside = {name: {"ipv4_address": str(sluicegate_beside(address))} for name, address in self.placement.items()}
        source: Service = {
            "image": _literal(options.image),
            "pull_policy": "missing" if "/" in options.image else "never",
        }
        if options.checkout:
            context = self._path(options.checkout)
            source = {"build": {"context": context, "dockerfile": "compose/Dockerfile", "args": ["PYTHON_IMAGE"]}}
        return source | {
            # A variable with no value here takes the one that `docker compose` is run with.
            "environment": variables | dict.fromkeys(self._secret_variables),
            "ports": [f"127.0.0.1:{port}:{port}" for port in _PORTS.values()],
            "networks": {"outside": {"ipv4_address": str(outside)}, **beside},
            "secrets": list(self._secret_files),
            "volumes": [
                _bind(self._path(folder), _RULES),
                _bind(f"./{PLACEMENT}", f"/etc/sluicegate/{PLACEMENT}"),
                "state:/var/lib/sluicegate",
                "ca:/var/lib/sluicegate/public",
            ],
            # Nothing is routed, and a server's address counts only on that server's network.
            "sysctls": {"net.ipv4.ip_forward": 0, "net.ipv4.conf.all.rp_filter": 1},
            **_CONFINED,
            "cap_add": ["NET_ADMIN", "SETUID", "SETGID", "DAC_OVERRIDE"],
            "read_only": True,
            "tmpfs": ["/tmp", f"{KEYS}:uid=10001,mode=700"],
            "stop_grace_period": "25s",
            "restart": "unless-stopped",
        }

    def _from_our_image(self, *entrypoint: str) -> Service:
        image = "${COMPOSE_PROJECT_NAME}-sluicegate" if self._options.checkout else _literal(self._options.image)
        return {"image": image, "pull_policy": "never", "entrypoint": list(entrypoint), **_CONFINED}

    def _bridge(self) -> Service:
        """It runs once, and leaves the stdio bridge in a volume."""
        return self._from_our_image(
            "/opt/sluicegate/bin/python", "-m", bridge_files.__name__, "/var/lib/sluicegate"
        ) | {
            "user": "sluicegate",
            "network_mode": "none",
            "volumes": ["bridge:/var/lib/sluicegate"],
            "healthcheck": {"disable": True},
            "depends_on": ["sluicegate"],
        }

    def _fence(self, name: str) -> Service:
        """It holds the server's network namespace, and lets packets out of it to Sluicegate alone."""
        gate = str(sluicegate_beside(self.placement[name]))
        return self._from_our_image("sluicegate-fence", gate) | {
            "cap_add": ["NET_ADMIN", "SETUID", "SETGID"],
            "networks": {name: {"ipv4_address": str(self.placement[name])}},
            "dns": [gate],
            "healthcheck": {"test": ["CMD", "nft", "list", "table", "inet", "fence"]},
            "depends_on": ["sluicegate"],
            "stop_signal": "SIGKILL",
            "restart": "unless-stopped",
        }

    def _server(self, name: str, server: Server) -> Service:
        runs = server.runs
        mounts = [self._mount(mount) for mount in runs.all_mounts]
        variables = {"HOME": "/tmp", **ca_variables(f"{_CA_FOLDER}/ca.pem"), **dict.fromkeys(PROXIES, "")}
        chosen = {
            "entrypoint": [self._word(server, word) for word in runs.entrypoint],
            "command": [self._word(server, word) for word in runs.args],
            "working_dir": runs.workdir and _literal(runs.workdir),
            "user": runs.user,
        }
        service: Service = {
            "image": str(locked_image(server)),
            **{key: value for key, value in chosen.items() if value},
            "environment": variables | {key: self._word(server, value) for key, value in runs.env.items()},
            "network_mode": f"service:{name}-fence",
            "volumes": [_shared("ca", _CA_FOLDER), *mounts],
            **_CONFINED,
            "read_only": True,
            "tmpfs": ["/tmp:mode=1777"] * all(mount.target != "/tmp" for mount in runs.all_mounts),
            "init": True,
            "mem_limit": runs.memory,
            "memswap_limit": runs.memory,
            "cpu_period": _CPU_PERIOD,
            "cpu_quota": round(runs.cpus * _CPU_PERIOD),
            "pids_limit": runs.pids,
            "depends_on": {
                "sluicegate": {"condition": "service_healthy"},
                f"{name}-fence": {"condition": "service_healthy", "restart": True},
            },
            "restart": "unless-stopped",
        }
        if server.mcp:
            _add_bridge(service, server.mcp.port)
        if server.agent:
            gateway = f"http://{sluicegate_beside(self.placement[name])}:{_PORTS['MCP']}"
            service["environment"] |= {"SLUICEGATE_GATEWAY": gateway, "SLUICEGATE_AGENT_TOKEN": None}
            # It needs a session first, so `up` leaves it to `docker compose run`.
            service |= {"profiles": ["agents"], "restart": "no"}
        return service

    def _word(self, server: Server, word: str) -> str:
        """A real secret is left to compose to fill in, so that the file holds none."""

        def variable(found: re.Match[str]) -> str:
            value = self._rules.secrets[found[1]].value
            if not (value and value.env):
                fix = "give that secret value: {env: NAME}"
                raise OperatorError(
                    f"{server.origin}: a stack can hand a server {found[1]} only from a variable; {fix}"
                )
            return f"${{{value.env}:?is needed for the secret {found[1]}}}"

        return re.sub(rf"{REAL_SECRET.pattern}|\$", lambda found: variable(found) if found[1] else "$$", word)

    def _mount(self, mount: Mount) -> dict[str, Any]:
        target = _literal(mount.target)
        if mount.volume:
            return {"type": "volume", "source": _volume(mount), "target": target, "read_only": not mount.writable}
        if mount.source is None:
            return {"type": "tmpfs", "target": target, "tmpfs": {"mode": 0o1777}}
        if fault := way_around(mount.source, mount.writable, self._off_limits):
            raise OperatorError(f"{mount.origin or mount.source}: this mount would be a way around Sluicegate: {fault}")
        return _bind(self._path(mount.source), target) | {"read_only": not mount.writable}

    def _path(self, path: Path) -> str:
        """Relative to the stack, so that the files are the same on every machine that has the project."""
        shared = os.path.commonpath([path, self._options.out])
        relative = os.path.relpath(path, self._options.out)
        return _literal(str(path) if shared == "/" else relative if relative.startswith("..") else f"./{relative}")


def _off_limits(rules: Rules, options: Options) -> OffLimits:
    """As under `serve`, and what compose reads: .env has the secrets' variables."""
    out, usual = options.out, OffLimits.of(rules, options.rules, StateFolder(options.rules_folder / ".sluicegate"))
    built = [options.checkout / name for name in ("sluicegate", "compose/bin")] if options.checkout else []
    mounts = [mount for server in rules.servers.values() for mount in server.runs.all_mounts]
    return replace(
        usual,
        hidden=usual.hidden | {out / ".env", out / "secrets"},
        read_only=usual.read_only | {*built, out / STACK, out / PLACEMENT, out / "compose.override.yaml"},
        writable=frozenset(mount.source for mount in mounts if mount.source and mount.writable),
    )


def _add_bridge(service: Service, port: int | None) -> None:
    """The bridge also serves as the health check, since the image may hold no program that could."""
    check = bridge_files.command("listening", str(port or BRIDGE_PORT))
    if port is None and "entrypoint" in service:
        service["entrypoint"] = bridge_files.command("serve", f"0.0.0.0:{BRIDGE_PORT}", *service["entrypoint"])
    elif port is None:
        check = bridge_files.command("adopt", f"0.0.0.0:{BRIDGE_PORT}")
        service["stdin_open"] = True
    service["healthcheck"] = {"test": ["CMD", *check], "interval": "5s", "start_period": "120s"}
    service["volumes"].append(_shared("bridge", bridge_files.MOUNTED))
    service["depends_on"]["bridge"] = {"condition": "service_completed_successfully"}


def _closed_network(server: IPv4Address) -> dict[str, Any]:
    return {
        "internal": True,
        "enable_ipv6": False,
        "driver_opts": {"com.docker.network.bridge.inhibit_ipv4": "true"},  # The host takes no address on it.
        "ipam": {"config": [{"subnet": str(network_of(server))}]},
    }


def _bind(source: str, target: str) -> dict[str, Any]:
    return {"type": "bind", "source": source, "target": target, "read_only": True}


def _shared(volume: str, target: str) -> dict[str, Any]:
    """Without nocopy, Docker would fill a new volume from the server's image, which could plant a CA for all."""
    return {"type": "volume", "source": volume, "target": target, "read_only": True, "volume": {"nocopy": True}}


def _volume(mount: Mount) -> str:
    """The prefix keeps the rules from naming the volume that holds Sluicegate's state."""
    return f"data-{mount.volume}"


def _literal(text: str) -> str:
    """Compose would fill in a variable after a single dollar sign."""
    return text.replace("$", "$$")
