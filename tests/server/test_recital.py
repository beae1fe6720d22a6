"""Speech without a call, beside the work of calls."""

import asyncio
import contextlib

import pytest

from antiphon.inference.scheduler import Urgency
from antiphon.speak.recital import Recital
from antiphon.tasks import cancel_and_wait


@contextlib.asynccontextmanager
async def reciting(scheduler, drone, text):
    async def recite():
        async for _ in Recital(drone, scheduler).audio(text):
            pass

    task = asyncio.create_task(recite())
    yield
    await cancel_and_wait(task)


async def said_during_steps(scheduler, drone, urgency):
    lane = scheduler.lane(urgency)
    await lane.run(int)
    before = len(drone.said)
    for _ in range(100):
        await lane.run(int)
    return len(drone.said) - before


@pytest.mark.parametrize("urgency", [urgency for urgency in Urgency if urgency <= Urgency.DRAFT])
async def test_a_calls_turn_and_audio_go_first_however_long_it_has_waited(
    scheduler, drone, monkeypatch, urgency
):
    monkeypatch.setattr("antiphon.speak.recital.LONGEST_WAIT_SECONDS", 0)
    async with reciting(scheduler, drone, "word " * 1000):
        assert await said_during_steps(scheduler, drone, urgency) <= 1


async def test_endless_lesser_work_does_not_starve_it(scheduler, drone, monkeypatch):
    monkeypatch.setattr("antiphon.speak.recital.LONGEST_WAIT_SECONDS", 0)
    async with reciting(scheduler, drone, "word " * 1000):
        assert await said_during_steps(scheduler, drone, Urgency.AHEAD) > 20


async def test_a_newcomer_goes_before_one_that_is_far_ahead(scheduler, drone, monkeypatch):
    monkeypatch.setattr("antiphon.speak.recital.LONGEST_WAIT_SECONDS", 60)
    async with reciting(scheduler, drone, "old " * 10_000):
        await said_during_steps(scheduler, drone, Urgency.IDLE)
        async for _ in Recital(drone, scheduler).audio("new new new new "):
            pass
    first = drone.said.index("new")
    assert drone.said[first : first + 5].count("new") == 4
