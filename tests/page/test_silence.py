import pytest
from playwright.async_api import expect

from bench.agent import running_agent


@pytest.fixture
def agent_url():
    with running_agent("--llm", "bench.mock_llm:reply", "--silence-limit", "1") as agent:
        yield agent.url


async def test_the_page_says_why_a_silent_call_ended(caller):
    await caller.call()
    await expect(caller.notice).to_contain_text("ended after 1 s of silence")
    await expect(caller.button("Call")).to_be_visible()
