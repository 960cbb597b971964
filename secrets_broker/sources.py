"""Where secret values come from. Every source raises Unavailable, with a cause that never shows the value."""

import asyncio
import contextlib
import os
import re
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from secrets_broker.errors import Unavailable

MAX_VALUE = 16 * 1024
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Source(Protocol):
    async def get(self) -> str: ...


def cleaned(raw: str | bytes, where: str) -> str:
    """The value without what editors and shells put around it, if it is safe to put in a header."""
    if len(raw) > MAX_VALUE:
        raise Unavailable(f"{where} holds more than {MAX_VALUE // 1024} KB")
    try:
        text = raw if isinstance(raw, str) else raw.decode()
    except UnicodeDecodeError:
        raise Unavailable(f"{where} isn't UTF-8 text") from None
    value = text.removeprefix("\ufeff").strip()
    if not value:
        raise Unavailable(f"{where} is empty")
    if _CONTROL.search(value):
        raise Unavailable(f"{where} holds more than one line, or a control character")
    return value


class Fixed:
    def __init__(self, value: str) -> None:
        self._value = value

    def read(self) -> str:
        return self._value

    async def get(self) -> str:
        return self._value


def read_env(name: str) -> str:
    if name not in os.environ:
        raise Unavailable(f"the environment variable {name} isn't set")
    return cleaned(os.environ[name], f"the environment variable {name}")


class File:
    """Read at every use. That costs microseconds, and unlike a timestamp it can't miss a rotation."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._raw: bytes | None = None
        self._value = ""

    def read(self) -> str:
        try:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                raw = os.read(descriptor, MAX_VALUE + 1)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise Unavailable(f"the file {self._path} can't be read ({error.strerror})") from None
        if raw != self._raw:
            self._value, self._raw = cleaned(raw, f"the file {self._path}"), raw
        return self._value

    async def get(self) -> str:
        return self.read()


class Cached[T]:
    """Keeps a value for as long as `fetch` says. Callers who come during a fetch share it, and its failure."""

    def __init__(self, fetch: Callable[[], Awaitable[tuple[T, float]]], timeout: float) -> None:
        self._fetch = fetch
        self._timeout = timeout
        self._value: T
        self._expires = float("-inf")
        self._fetching: asyncio.Task[T] | None = None

    async def get(self) -> T:
        if time.monotonic() < self._expires:
            return self._value
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A caller who gives up mustn't cancel the others.
        return await asyncio.shield(self._fetching)

    def forget(self, value: T) -> None:
        """If it still holds that value, the next caller fetches another."""
        if time.monotonic() < self._expires and self._value == value:
            self._expires = float("-inf")

    async def _refresh(self) -> T:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._timeout):
                self._value, lifetime = await self._fetch()
        except TimeoutError:
            raise Unavailable(f"no answer came within {self._timeout:g} s") from None
        self._expires = started + lifetime
        return self._value

    async def close(self) -> None:
        if self._fetching is not None:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])


async def run_command(argv: Sequence[str]) -> str:
    """What the command prints. Its error output is dropped, since nobody can say what is in it."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise Unavailable(f"the command {argv[0]} can't be started ({error.strerror})") from None
    assert process.stdout is not None
    try:
        output = b""
        while len(output) <= MAX_VALUE and (chunk := await process.stdout.read(MAX_VALUE)):
            output += chunk
        if len(output) <= MAX_VALUE and (status := await process.wait()):
            raise Unavailable(f"the command {argv[0]} ended with status {status}")
        return cleaned(output, f"the output of {argv[0]}")
    except BaseException:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), 1)
        raise
