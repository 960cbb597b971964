"""Whether this machine can run the rules' images, for `serve` and `doctor`. Each fault says what to do."""

import asyncio

from sluicegate.enforcer.pins import locked_image
from sluicegate.errors import OperatorError
from sluicegate.gateway.containers.engine import LIMITS, Engine, LocalImage, local_engine
from sluicegate.gateway.containers.fence import fenced
from sluicegate.gateway.containers.leftovers import owner_of
from sluicegate.gateway.containers.mounts import require_harmless
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.containers import Mount
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server

_TRIAL_SECONDS = 60


def image_servers(rules: Rules) -> dict[str, Server]:
    """Those that the gateway starts."""
    return {name: server for name, server in rules.servers.items() if server.mcp and server.mcp.runs_image}


async def working_engine() -> Engine:
    """It has made a container's network. Raises Unreachable."""
    engine = await asyncio.to_thread(local_engine)
    try:
        async with asyncio.timeout(_TRIAL_SECONDS), fenced(engine, owner_of(None)):
            return engine
    except TimeoutError:
        raise Unreachable(f"{engine.name} started no container in {_TRIAL_SECONDS} s; restart it") from None


def ready_image(engine: Engine, server: Server, off_limits: OffLimits) -> LocalImage:
    """It blocks, and raises Unreachable."""
    require_harmless((_as_mounted(engine, each) for each in server.runs.all_mounts), off_limits, engine.own_paths)
    try:
        return engine.image(locked_image(server))
    except OperatorError as error:
        raise Unreachable(str(error)) from None


def _as_mounted(engine: Engine, mount: Mount) -> Mount:
    return mount.model_copy(update={"source": engine.folder_behind(mount.volume)}) if mount.volume else mount


def pinned_image(name: str, server: Server) -> str | None:
    """With the digest that its tag has on this machine now, for a lock file. Raises OperatorError."""
    try:
        return local_engine().image(server.image).pinned if server.image else None
    except Unreachable as fault:
        raise OperatorError(f"{name} can't be locked: {fault}") from None


def faults(engine: Engine, rules: Rules, off_limits: OffLimits) -> list[str]:
    found = list(filter(None, [missing_limits(engine)]))
    for name, server in image_servers(rules).items():
        try:
            ready_image(engine, server, off_limits)
        except Unreachable as fault:
            found.append(f"The server {name} can't start: {fault}")
    return found


def missing_limits(engine: Engine) -> str | None:
    if missing := ", ".join(sorted(LIMITS - engine.limits)):
        fix = "use cgroup v2, and have systemd delegate those controllers to this user"
        return f"{engine.name} can't limit a container's {missing} here; {fix}"
    return None
