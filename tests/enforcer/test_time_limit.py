"""Judging has a time limit, which costs nothing unless the judging waits."""

import asyncio

import pytest

from sluicegate.enforcer.time_limit import within
from tests.support.instance import Instance, assert_refused
from tests.support.mail_rules import ENV, RULES, send


async def steps(seen, *waits, error=None):
    try:
        for seconds in waits:
            seen.append(await asyncio.sleep(seconds, seconds))
        if error:
            raise error
        return "done"
    finally:
        seen.append("left")


@pytest.mark.anyio
@pytest.mark.parametrize("waits", [(), (0,), (0, 0.001, 0.002)])
async def test_work_gives_its_result_or_its_error(waits):
    assert await within(60, steps(seen := [], *waits)) == "done"
    assert seen == [*waits, "left"]
    with pytest.raises(KeyError):
        await within(60, steps([], *waits, error=KeyError()))


@pytest.mark.anyio
@pytest.mark.parametrize("waits", [(60,), (0, 60)])
async def test_work_is_ended_by_the_limit_or_by_a_cancellation(waits):
    with pytest.raises(TimeoutError):
        await within(0.2, steps(seen := [], *waits))
    assert (seen[-1], asyncio.current_task().cancelling()) == ("left", 0)
    task = asyncio.create_task(within(60, steps(seen := [], *waits)))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and seen == ["left"]


@pytest.mark.anyio
async def test_a_limit_inside_the_work_is_its_own():
    async def patient():
        try:
            async with asyncio.timeout(0.001):
                await asyncio.sleep(60)
        except TimeoutError:
            return await asyncio.sleep(0.001, "went on")

    assert await within(60, patient()) == "went on"


@pytest.mark.parametrize("stuck", ["_step_5_gate", "_step_7_credential"])
def test_an_action_that_isnt_judged_in_time_is_refused(tmp_path, upstream, stuck):
    patch = f"""
import asyncio
from sluicegate.enforcer import steps
step, steps._JUDGING_SECONDS = steps.Steps.{stuck}, 0.2
steps.Steps.{stuck} = lambda self, of: step(self, of) if self._carries_nothing else asyncio.sleep(60)
"""
    with Instance(tmp_path, RULES, upstream=upstream, env=ENV, patch=patch) as gate:
        assert_refused(send(gate.client(gate.session())), "too_slow", upstream)
