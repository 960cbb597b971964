"""Measures a sandbox's memory from outside. A cgroup would need root, and an rlimit bounds only one process."""

import asyncio
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

_SECONDS = 0.25
_MEASURERS = ThreadPoolExecutor(2, "memory")
"""Threads of their own, so that hundreds of sandboxes keep no other work waiting, and none keeps this waiting."""
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.MULTILINE)


async def until_over(limit: int, proc: int, scratch: Sequence[int]) -> None:
    """Takes descriptors of the sandbox's /proc, and of its folders that are kept in memory."""
    while True:
        await asyncio.sleep(_SECONDS)
        with suppress(OSError):  # Such as too many open files, which may pass.
            if await asyncio.wrap_future(_MEASURERS.submit(_is_over, limit, proc, scratch)):
                return


def _is_over(limit: int, proc: int, scratch: Sequence[int]) -> bool:
    room = limit - sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in map(os.fstatvfs, scratch))
    pids = [pid for pid in os.listdir(proc) if pid.isdigit()]
    # This sum counts a page once for each process that has it. The exact one takes far longer to get.
    if sum(_resident(proc, pid) for pid in pids) <= room:
        return False
    return sum(_size(proc, f"{pid}/smaps_rollup", _PROPORTIONAL) or _resident(proc, pid) for pid in pids) > room


def _resident(proc: int, pid: str) -> int:
    """A process whose first thread has ended shows its memory only in the others."""
    if size := _size(proc, f"{pid}/status", _RESIDENT):
        return size
    with suppress(OSError):
        threads = os.listdir(f"/proc/self/fd/{proc}/{pid}/task")
        return next(filter(None, (_size(proc, f"{pid}/task/{each}/status", _RESIDENT) for each in threads)), 0)
    return 0


def _size(proc: int, path: str, fields: re.Pattern[bytes]) -> int:
    with suppress(OSError), open(path, "rb", opener=partial(os.open, dir_fd=proc)) as file:
        return 1024 * sum(map(int, fields.findall(file.read())))
    return 0
