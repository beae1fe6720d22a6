import asyncio
import threading

import pytest

from antiphon.inference.scheduler import Batch, Urgency


@pytest.fixture
async def held(scheduler):
    """Keeps the thread busy until set, so that other steps queue."""
    release = threading.Event()
    holding = asyncio.create_task(scheduler.lane(Urgency.IDLE).run(release.wait, 10))
    await asyncio.sleep(0)
    yield release
    await holding


async def test_the_most_urgent_step_goes_first_and_urgency_may_change_while_it_waits(scheduler, held):
    order, draft = [], Urgency.DRAFT
    lanes = {
        "caption": Urgency.CAPTION,
        "settled": Urgency.SETTLED,
        "draft": lambda: draft,
        "playing": Urgency.PLAYING,
    }
    steps = asyncio.gather(
        *(scheduler.lane(urgency).run(order.append, name) for name, urgency in lanes.items())
    )
    await asyncio.sleep(0)
    draft = Urgency.FIRST_AUDIO
    held.set()
    await steps
    assert order == ["playing", "draft", "settled", "caption"]


async def test_lesser_work_does_not_slip_between_two_urgent_steps(scheduler, held):
    order = []

    async def steps(urgency):
        for _ in range(3):
            await scheduler.lane(urgency).run(order.append, urgency)

    both = asyncio.gather(steps(Urgency.CAPTION), steps(Urgency.PLAYING))
    await asyncio.sleep(0)
    held.set()
    await both
    assert order == [Urgency.PLAYING] * 3 + [Urgency.CAPTION] * 3


async def test_a_cancelled_step_never_runs(lane, held):
    ran = []
    stale = asyncio.create_task(lane.run(ran.append, "stale"))
    await asyncio.sleep(0)
    stale.cancel()
    held.set()
    await lane.run(ran.append, "fresh")
    assert ran == ["fresh"]


async def test_steps_run_off_the_loop_and_their_errors_reach_only_their_owner(lane):
    with pytest.raises(ZeroDivisionError):
        await lane.run(divmod, 1, 0)
    assert await lane.run(threading.current_thread) is not threading.current_thread()


@pytest.mark.parametrize(("mixed", "expected"), [(True, [[5, 1, 3], [4]]), (False, [[5], [1, 3, 4]])])
async def test_waiting_steps_of_a_batch_run_together_up_to_its_size(scheduler, mixed, expected):
    runs = []
    batch = Batch(lambda items: runs.append(items) or [item * 10 for item in items], 3, mixed)
    idle, playing = scheduler.lane(Urgency.IDLE), scheduler.lane(Urgency.PLAYING)
    steps = [idle.run(int), *(idle.join(batch, item) for item in (1, 2, 3, 4)), playing.join(batch, 5)]
    tasks = [asyncio.create_task(step) for step in steps]
    await asyncio.sleep(0)
    tasks.pop(2).cancel()
    assert await asyncio.gather(*tasks) == [0, 10, 30, 40, 50]
    assert runs == expected
