"""A silent resolver costs only the server that asks it."""

import asyncio
import socket
import threading

import pytest

from sluicegate.enforcer.dialing import Dialer


@pytest.mark.anyio
@pytest.mark.parametrize(("sessions", "threads"), [(1, 64), (17, 512)])
async def test_one_server_takes_only_its_share_of_the_look_ups(monkeypatch, sessions, threads):
    answers, asked, dialer = threading.Event(), [], Dialer(())

    def resolve(name, *_, **__):
        if name.startswith("silent"):
            asked.append(name)
            answers.wait(30)
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]

    def crowd():
        askers = [("noisy", (f"s{session}",)) for session in range(sessions)] * 70
        return [asyncio.create_task(dialer.direct(f"silent{n}.test", 443, asker)) for n, asker in enumerate(askers)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    first = crowd()
    try:
        async with asyncio.timeout(30):
            while len(asked) < threads:
                await asyncio.sleep(0.01)
        for task in first:
            task.cancel()
        again = crowd()
        assert await dialer.direct("quick.test", 443, ("other", ("s0",))) == (("127.0.0.1", 443),)
        assert len(asked) == threads
    finally:
        answers.set()
    assert set(await asyncio.gather(*again)) == {(("127.0.0.1", 443),)}
