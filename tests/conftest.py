import asyncio
import signal

import hypothesis
import pytest

from antiphon.inference.scheduler import Scheduler, Urgency
from bench.agent import running_agent
from tests import support

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
async def scheduler():
    """Also fails the test that leaves a task running."""
    before = asyncio.all_tasks()
    scheduler = Scheduler()
    yield scheduler
    await asyncio.sleep(0)
    left = asyncio.all_tasks() - before
    scheduler.close()
    assert not left - {asyncio.current_task()}


@pytest.fixture
def lane(scheduler):
    return scheduler.lane(Urgency.FIRST_AUDIO)


@pytest.fixture(scope="session")
def speech():
    return support.speech_folder()


@pytest.fixture(scope="session")
def agent_url():
    """A server with the real default models."""
    with running_agent() as agent:
        yield agent.url
