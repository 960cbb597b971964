"""A server that the gateway starts for one session, and speaks to over stdio."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from subprocess import PIPE

from sluicegate.enforcer import Enforcer, Workload
from sluicegate.gateway.packages import with_package
from sluicegate.gateway.real_secrets import with_real_secrets
from sluicegate.gateway.sandbox import bubblewrap
from sluicegate.gateway.sandbox.bridge import bridged
from sluicegate.gateway.sandbox.mounts import Mounts, OffLimits
from sluicegate.gateway.transports.lines import line_streams
from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams
from sluicegate.policy.models.mcp import Mcp

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT"),
)
_GRACE_SECONDS = 2
_KEPT_OUTPUT = 600

logger = logging.getLogger(__name__)


class ProcessLink(Link):
    """With no enforcer the process gets no proxy, which is enough to list its tools."""

    def __init__(
        self, server: str, session: str | None, mcp: Mcp, off_limits: OffLimits, enforcer: Enforcer | None
    ) -> None:
        self._server = server
        self._session = session
        self._mcp = self._as_written = mcp
        self._off_limits = off_limits
        self._enforcer = enforcer
        self._ca = enforcer.settings.state.public_ca.absolute() if enforcer else None
        self._stderr = b""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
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
            yield await stack.enter_async_context(line_streams(self, process.stdout, process.stdin))

    def last_words(self) -> str:
        said = self._enforcer.own_traffic.masked(self._stderr) if self._enforcer else self._stderr
        return " ".join(said.decode(errors="replace").split())

    async def _start_unconfined(self, stack: AsyncExitStack, workload: Workload | None) -> asyncio.subprocess.Process:
        variables = {"HOME": os.path.expanduser("~")}
        if self._enforcer and workload:
            address = self._mcp.proxy or self._enforcer.listeners["listen"].reachable()
            variables |= _proxy_variables(f"http://server:{workload.token}@{address}", str(self._ca))
        return await stack.enter_async_context(self._running(self._mcp.unsafe_command, variables))

    async def _start_confined(self, stack: AsyncExitStack, workload: Workload | None) -> asyncio.subprocess.Process:
        """Its connections are known by the bridge that they cross, so it holds no token that it could give away."""
        mcp, variables = self._mcp, {"HOME": bubblewrap.HOME}
        if workload:
            variables |= _proxy_variables(f"http://{bubblewrap.PROXY}", bubblewrap.CA)
        mounts = await asyncio.to_thread(Mounts, self._off_limits, mcp.share, mcp.share_writable)
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command = bubblewrap.confined(
                    mounts, mcp.cwd, self._ca, bubblewrap.entering(theirs.fileno(), mcp.command)
                )
                process = await stack.enter_async_context(self._running(command, variables, [theirs.fileno()]))
            # Nothing comes if bubblewrap fails, and then the closed stdout reports it.
            for descriptor in await _descriptors_from(ours):
                listener = socket.socket(fileno=descriptor)
                if self._enforcer and workload:
                    await stack.enter_async_context(bridged(self._enforcer, workload, stack.enter_context(listener)))
                else:
                    listener.close()
        return process

    @asynccontextmanager
    async def _running(
        self, command: Sequence[str], variables: dict[str, str], descriptors: Sequence[int] = ()
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env={"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", **variables, **self._mcp.env},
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
        if crashed and self._enforcer:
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


def _proxy_variables(proxy: str, ca: str) -> dict[str, str]:
    return dict.fromkeys(_PROXY_VARIABLES, proxy) | dict.fromkeys(_CA_VARIABLES, ca) | {"NODE_USE_ENV_PROXY": "1"}


async def _descriptors_from(channel: socket.socket) -> list[int]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    return socket.recv_fds(channel, 1, 1)[1]
