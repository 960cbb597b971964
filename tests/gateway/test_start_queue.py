import asyncio
from types import SimpleNamespace

import pytest

from sluicegate.gateway.start_queue import StartQueue


def session(name, owner=None):
    return SimpleNamespace(id=name, owner=owner)


async def order_of(starts):
    """Each start is over as soon as everything else has had its chance to run."""
    queue, order, running = StartQueue(2, longest_turn=60), [], set()

    async def start(number, server, who):
        await queue.take_turn(server, who, settled := asyncio.Event())
        order.append(number)
        running.add(number)
        assert len(running) <= 2
        for _ in range(10):
            await asyncio.sleep(0)
        running.remove(number)
        settled.set()

    await asyncio.gather(*(start(number, *each) for number, each in enumerate(starts)))
    return order


@pytest.mark.parametrize(
    ("crowd", "newcomer"),
    [
        (lambda n: ("busy", session(n)), ("other", session("new"))),
        (lambda n: (f"server {n}", session("one")), ("server 0", session("new"))),
        (lambda n: (f"server {n % 9}", session(n, "ann")), ("server 0", session("new", "bob"))),
    ],
    ids=["of one server", "of one session", "of one owner"],
)
def test_a_newcomer_does_not_wait_for_a_crowd_of_starts(crowd, newcomer):
    order = asyncio.run(order_of([*map(crowd, range(50)), newcomer]))
    assert order.index(50) <= 4
    assert sorted(order) == list(range(51))


def test_a_start_that_hangs_or_is_given_up_keeps_no_turn():
    async def run():
        queue, never = StartQueue(1, longest_turn=0.01), asyncio.Event()
        await queue.take_turn("mute", None, never)
        given_up = asyncio.create_task(queue.take_turn("other", session("gone"), never))
        await asyncio.sleep(0)
        given_up.cancel()
        await asyncio.wait_for(queue.take_turn("other", session("gone"), never), 30)
        return given_up.cancelled()

    assert asyncio.run(run())
