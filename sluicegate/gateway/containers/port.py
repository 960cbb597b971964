"""Leads the gateway's HTTP client to a port in a container's network, which nothing else can reach."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from sluicegate.gateway.containers.fence import Fence

type _Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def is_listening(fence: Fence, port: int) -> bool:
    try:
        (await _connect(fence, port))[1].close()
    except ConnectionRefusedError:
        return False
    return True


@asynccontextmanager
async def forwarded(fence: Fence, port: int, path: Path) -> AsyncIterator[str]:
    """Yields the address of a Unix socket. It leaves `path` at once, so that no server which sees the folder has it."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            answers, requests = await _connect(fence, port)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    server = await asyncio.start_unix_server(carry, path)
    descriptor = os.open(path, os.O_PATH)
    path.unlink()
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)
        server.close()


async def _connect(fence: Fence, port: int) -> _Connection:
    inside = await asyncio.to_thread(fence.new_socket)
    try:
        inside.setblocking(False)
        await asyncio.get_running_loop().sock_connect(inside, ("127.0.0.1", port))
        return await asyncio.open_connection(sock=inside)
    except BaseException:
        inside.close()
        raise


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
    writer.close()
