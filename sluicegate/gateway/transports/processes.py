"""A server that the gateway starts for one session, and speaks to over stdio."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from subprocess import PIPE

from sluicegate.enforcer import Enforcer, Workload
from sluicegate.gateway.interception import intercepted, opened
from sluicegate.gateway.packages import with_package
from sluicegate.gateway.real_secrets import with_real_secrets
from sluicegate.gateway.sandbox import bubblewrap, memory, provided
from sluicegate.gateway.sandbox.mounts import Mounts, OffLimits
from sluicegate.gateway.transports.lines import Lines
from sluicegate.gateway.transports.links import MAX_MESSAGE, Channel, Link
from sluicegate.policy.models.mcp import Mcp

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_GRACE_SECONDS = 2
_KEPT_OUTPUT = 600

logger = logging.getLogger(__name__)


class ProcessLink(Link):
    """With no enforcer the process reaches nothing, which is enough to list its tools."""

    def __init__(
        self, server: str, session: str | None, mcp: Mcp, off_limits: OffLimits, enforcer: Enforcer | None
    ) -> None:
        self._server = server
        self._session = session
        self._mcp = self._as_written = mcp
        self._off_limits = off_limits
        self._enforcer = enforcer
        self._stderr = b""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Channel]:
        self._stderr = b""
        traffic = self._enforcer.own_traffic if self._enforcer else None
        self._mcp = await with_real_secrets(with_package(self._as_written), traffic)
        async with AsyncExitStack() as stack:
            workload = None
            if self._enforcer:
                workload = self._enforcer.workloads.admit(self._server, self._session)
                stack.callback(self._enforcer.workloads.dismiss, workload)
            start = self._start_confined if self._mcp.command else self._start_unconfined
            process = await start(stack, workload)
            assert process.stdout and process.stdin
            yield Lines(process.stdout, process.stdin)

    def last_words(self) -> str:
        if self.ended_for:
            return self.ended_for
        said = self._enforcer.own_traffic.masked(self._stderr) if self._enforcer else self._stderr
        return " ".join(said.decode(errors="replace").split())

    async def _start_unconfined(self, stack: AsyncExitStack, workload: Workload | None) -> asyncio.subprocess.Process:
        variables = {"HOME": os.path.expanduser("~")}
        if self._enforcer and workload:
            address = self._mcp.proxy or self._enforcer.listeners["listen"].reachable()
            variables |= dict.fromkeys(_PROXY_VARIABLES, f"http://server:{workload.token}@{address}")
            variables |= provided.ca_variables(str(self._enforcer.settings.state.public_ca.absolute()))
            variables["NODE_USE_ENV_PROXY"] = "1"
        return await stack.enter_async_context(self._running(self._mcp.unsafe_command, variables | self._mcp.env))

    async def _start_confined(self, stack: AsyncExitStack, workload: Workload | None) -> asyncio.subprocess.Process:
        """Its connections are known by the network that they come from, so it holds no token to give away."""
        mcp, enforcer = self._mcp, self._enforcer
        files = await asyncio.to_thread(provided.files, enforcer.settings if enforcer else None)
        files |= {f"{bubblewrap.HOME}/{path}": text.encode() for path, text in mcp.files.items()}
        mounts = await asyncio.to_thread(Mounts, self._off_limits, mcp.share, mcp.share_writable, files)
        variables = {"HOME": bubblewrap.HOME} | provided.variables(mcp)
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, ExitStack() as open_files:
                contents = {
                    path: open_files.enter_context(provided.descriptor_of(each)) for path, each in files.items()
                }
                command = bubblewrap.confined(
                    mounts, mcp.cwd, contents, bubblewrap.entering(theirs.fileno(), mcp.command)
                )
                passed = [theirs.fileno(), *contents.values()]
                process = await stack.enter_async_context(self._running(command, variables, passed))
            if not (descriptors := await _descriptors_from(ours)):
                return process  # bubblewrap has failed, which its closed stdout reports.
            for each in descriptors:
                stack.callback(os.close, each)
            network, proc, *folders = descriptors
            if enforcer and workload:
                namespace = stack.enter_context(closing(await asyncio.to_thread(opened, network)))
                await stack.enter_async_context(intercepted(enforcer, workload, namespace))
            scratch = [
                each for each, path in zip(folders, bubblewrap.IN_MEMORY, strict=True) if not mounts.shows(Path(path))
            ]
            stack.callback(asyncio.create_task(self._limit_memory(process, proc, scratch)).cancel)
            ours.send(b".")
        return process

    async def _limit_memory(self, process: asyncio.subprocess.Process, proc: int, scratch: Sequence[int]) -> None:
        await memory.until_over(self._mcp.memory, proc, scratch)
        self.ended_for = f"it used more than {self._mcp.memory >> 20} MB of memory; raise memory under its mcp"
        _signal(process, signal.SIGKILL)
        if self._enforcer:
            sessions = [self._session] if self._session else []
            await self._enforcer.journal.try_note(
                f"Ended its process: {self.ended_for}", sessions=sessions, server=self._server
            )

    @asynccontextmanager
    async def _running(
        self, command: Sequence[str], variables: dict[str, str], descriptors: Sequence[int] = ()
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env={"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", **variables},
            cwd=None if self._mcp.command else self._mcp.cwd,
            pass_fds=descriptors,
            start_new_session=True,
            limit=MAX_MESSAGE,
        )
        listening = asyncio.create_task(self._keep_stderr(process))
        try:
            yield process
        finally:
            await self._end(process, listening)

    async def _keep_stderr(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr
        while chunk := await process.stderr.read(65536):
            self._stderr = (self._stderr + chunk)[-_KEPT_OUTPUT:]

    async def _end(self, process: asyncio.subprocess.Process, listening: asyncio.Task[None]) -> None:
        """Closes its stdin, which is how MCP says goodbye, and then insists. Its stderr closes when it has gone."""
        assert process.stdin
        crashed = self.broken
        if not process.stdin.is_closing():  # A pipe that has closed raises when it is aborted.
            process.stdin.transport.abort()
        try:
            await asyncio.wait([listening], timeout=_GRACE_SECONDS)
            _signal(process, signal.SIGTERM)
            await asyncio.wait([listening], timeout=_GRACE_SECONDS)
        finally:
            _signal(process, signal.SIGKILL)
            listening.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(_reaped(process), _GRACE_SECONDS)
        if crashed and self._enforcer and not self.ended_for:
            logger.warning("The process of %s ended by itself. It last said: %s", self._server, self.last_words())


async def _reaped(process: asyncio.subprocess.Process) -> None:
    """asyncio only lets go of a process once its pipes have been read to the end."""
    assert process.stdout
    while await process.stdout.read(1 << 20):
        pass
    await process.wait()


def _signal(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


async def _descriptors_from(channel: socket.socket) -> list[int]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    return socket.recv_fds(channel, 1, 2 + len(bubblewrap.IN_MEMORY))[1]
