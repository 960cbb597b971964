"""What one server looks up costs no other its turn, and opens no address to another."""

import asyncio
import socket
import threading

import pytest

from sluicegate.enforcer.dialing import Dialer
from sluicegate.reasons import Refused
from tests.support.rules import policy_of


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


@pytest.mark.anyio
async def test_an_address_that_was_vetted_for_one_destination_isnt_for_another_or_under_new_rules():
    rules = """
    version: 1
    servers: {inside: {addresses: [127.0.0.1], may_reach: [a]}, outside: {addresses: [127.0.0.2], may_reach: [b]}}
    destinations:
      a: {hosts: [10.1.2.3], networks: [10.1.0.0/16], routes: [{methods: [GET]}]}
      b: {hosts: [10.1.2.3], routes: [{methods: [GET]}]}
    """
    dialer, old, new = Dialer(()), policy_of(rules), policy_of(rules.replace("10.1.0.0", "10.9.0.0"))
    for policy, server in (old, "outside"), (new, "inside"):
        dial = await dialer.vetted(old, "10.1.2.3", 443, old.place("inside", "10.1.2.3", 443))
        assert dial.addresses == (("10.1.2.3", 443),)
        with pytest.raises(Refused) as raised:
            await dialer.vetted(policy, "10.1.2.3", 443, policy.place(server, "10.1.2.3", 443))
        assert raised.value.finding.reason == "private_address"
