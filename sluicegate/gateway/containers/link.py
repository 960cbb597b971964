"""A server's image, run for one session."""

import asyncio
import logging
import tempfile
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from sluicegate.enforcer import Enforcer, OwnTraffic
from sluicegate.gateway.containers import arguments, engine
from sluicegate.gateway.containers.fence import Fence, fenced
from sluicegate.gateway.containers.leftovers import folder_prefix, owner_of
from sluicegate.gateway.containers.port import forwarded, is_listening
from sluicegate.gateway.containers.readiness import ready_image
from sluicegate.gateway.interception import intercepted
from sluicegate.gateway.real_secrets import with_real_secrets
from sluicegate.gateway.sandbox import provided
from sluicegate.gateway.sandbox.bubblewrap import HOME
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.http import HttpLink
from sluicegate.gateway.transports.http_login import HttpLogin
from sluicegate.gateway.transports.lines import Lines
from sluicegate.gateway.transports.links import Channel, Unreachable
from sluicegate.gateway.transports.processes import ProcessLink
from sluicegate.policy.models.processes import REAL_SECRET
from sluicegate.policy.models.servers import Server

_KILLED = 137
_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class ContainerLink(ProcessLink):
    """Its process is the engine's command, which carries the container's stdio and passes signals on."""

    def __init__(
        self,
        name: str,
        session: str | None,
        server: Server,
        off_limits: OffLimits,
        enforcer: Enforcer | None,
        traffic: OwnTraffic,
    ) -> None:
        mcp = server.mcp
        assert mcp is not None
        super().__init__(name, session, mcp, off_limits, enforcer)
        self._rules = server
        self._owner = owner_of(enforcer.settings.state if enforcer else None)
        self._http = None
        if mcp.port:
            # The SDKs' servers expect a port in Host, even if it is 80.
            host = f"localhost:{mcp.port}"
            at_url = mcp.model_copy(update={"url": f"http://{host}{mcp.path}"})
            self._http = HttpLink(at_url, traffic, HttpLogin(name, at_url, traffic, None, oauth=False), {"Host": host})

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Channel]:
        self._stderr, enforcer = b"", self._enforcer
        self._mcp = await with_real_secrets(self._as_written, enforcer.own_traffic if enforcer else None)
        local = await asyncio.to_thread(engine.local_engine)
        image = await asyncio.to_thread(ready_image, local, self._rules, self._off_limits)
        name = f"sluicegate-{self._server}-{uuid.uuid4().hex[:12]}"
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=folder_prefix(self._owner))))
            fence = await stack.enter_async_context(fenced(local, self._owner))
            if enforcer:
                workload = enforcer.workloads.admit(self._server, self._session)
                stack.callback(enforcer.workloads.dismiss, workload)
                await stack.enter_async_context(intercepted(enforcer, workload, fence.namespace))
            else:
                for unserved in (fence.namespace.resolver, *fence.namespace.listeners):
                    unserved.close()
            command = [*arguments.confined(local, name, self._owner), "--interactive", *fence.joining]
            command += await asyncio.to_thread(list, self._provided_files(folder))
            process = await stack.enter_async_context(self._started(local, name, command, image))
            assert process.stdout and process.stdin
            if self._http:
                yield await stack.enter_async_context(self._over_http(self._http, process, fence, folder / "http"))
            else:
                yield Lines(process.stdout, process.stdin)

    def fall_back(self) -> bool:
        return self._http.fall_back() if self._http else super().fall_back()

    def last_words(self) -> str:
        if self._http and (status := self._http.last_words()):
            return f"{status}; check path under its mcp"
        said = super().last_words()
        if "read-only file system" in said.lower():
            return f"{said} (to let it write there, add mounts: [{{target: FOLDER}}] under its mcp)"
        return said

    def _provided_files(self, folder: Path) -> Iterator[str]:
        """The image keeps its own home."""
        files = provided.files(self._enforcer.settings if self._enforcer else None)
        for number, (target, content) in enumerate(files.items()):
            if not (
                target.startswith(HOME) or any(Path(target).is_relative_to(m.target) for m in self._mcp.all_mounts)
            ):
                (path := folder / str(number)).write_bytes(content)
                path.chmod(0o644)
                yield arguments.mount("bind", path, target)

    @asynccontextmanager
    async def _started(
        self, local: engine.Engine, name: str, command: list[str], image: engine.LocalImage
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        secret = {name for name, value in self._as_written.env.items() if REAL_SECRET.search(value)}
        lines, flags = arguments.environment(provided.variables(self._mcp, image.env), secret)
        process = None
        try:
            with provided.descriptor_of(lines) as file:
                command += [f"--env-file=/dev/fd/{file}", *flags, *arguments.running(local, self._mcp, image)]
                async with self._running(command, engine.variables(), [file]) as process:
                    yield process
        finally:
            # A command that a signal ended may have made its container, and not yet have started it.
            if process is None or process.returncode is None or process.returncode < 0:
                with suppress(Unreachable):
                    await asyncio.to_thread(local.ask, "rm", "--force", "--volumes", name)
            elif process.returncode == _KILLED:
                limit = f"{self._mcp.memory >> 20} MB"
                self.ended_for = f"it was killed, as happens past {limit} of memory; raise memory under its mcp"
                logger.warning("The container of %s ended: %s", self._server, self.ended_for)

    @asynccontextmanager
    async def _over_http(
        self, http: HttpLink, process: asyncio.subprocess.Process, fence: Fence, path: Path
    ) -> AsyncIterator[Channel]:
        port = self._mcp.port
        assert port is not None
        discarding = asyncio.create_task(self._discard_output(process))
        try:
            self.ended_for = f"it didn't listen on port {port} in time; check port and args under its mcp"
            while not await is_listening(fence, port):
                if self.broken:
                    self.ended_for = None
                    raise Unreachable(f"it ended without listening on port {port}")
                await asyncio.sleep(_POLL_SECONDS)
            self.ended_for, http.off_loop = None, self.off_loop
            async with forwarded(fence, port, path) as http.unix_socket, http.open() as channel:
                yield channel
        finally:
            discarding.cancel()
            await asyncio.wait([discarding])

    async def _discard_output(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        while await process.stdout.read(1 << 16):
            pass
        self.broken = True
