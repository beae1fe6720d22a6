"""The Speak tab."""

import json
import wave
from pathlib import Path

import numpy as np
import pytest
from playwright.async_api import expect

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from bench.agent import running_agent
from tests import support

SENTENCE = "Please close the window before you leave."
TINY = Path(__file__).parents[1] / "data/vibevoice"

# Notes when each piece of sound is to start, and what it holds.
WATCH_PLAYBACK = """() => {
    const { start } = AudioBufferSourceNode.prototype;
    spy.played = [];
    AudioBufferSourceNode.prototype.start = function (when) {
        spy.context = this.context;
        spy.played.push({ when, samples: [...this.buffer.getChannelData(0)] });
        start.call(this, when);
    };
}"""


def tab(caller, name):
    return caller.page.get_by_role("tab", name=name)


async def speak(caller, text):
    await tab(caller, "Speak").click()
    await caller.field("Text to speak").fill(text)
    await caller.field("Text to speak").press("Control+Enter")


async def test_text_is_played_timed_and_saved(caller):
    await caller.page.evaluate(WATCH_PLAYBACK)
    await speak(caller, SENTENCE)
    await expect(caller.page.get_by_role("log")).to_contain_text("seconds of speech. First audio after")
    await expect(caller.page.locator("#speak-first")).to_contain_text(" ms")
    await expect(caller.field("Guidance")).to_be_hidden()
    async with caller.page.expect_download() as download:
        await caller.button("Save as WAV").click()
    file = await (await download.value).path()

    saved, played = read_audio(file, SPEAK_RATE), await caller.page.evaluate("spy.played")
    assert support.words_of(support.transcribe(saved, SPEAK_RATE)) == support.words_of(SENTENCE)
    with wave.open(str(file)) as header:
        assert header.getparams()[:4] == (1, 2, SPEAK_RATE, len(saved))
    np.testing.assert_array_equal(np.concatenate([piece["samples"] for piece in played]), saved)
    gaps = np.round(np.diff([piece["when"] for piece in played]) * SPEAK_RATE) - 3200
    assert gaps.min() == np.median(gaps) == 0


async def test_the_keyboard_reaches_it_and_a_long_text_stops_at_once(caller):
    await caller.page.set_viewport_size({"width": 320, "height": 568})
    await caller.page.evaluate(WATCH_PLAYBACK)
    await tab(caller, "Call").press("ArrowRight")
    await expect(tab(caller, "Speak")).to_be_focused()
    await caller.page.keyboard.press("Tab")
    await expect(caller.field("Text to speak")).to_be_focused()
    await caller.field("Text to speak").fill(f"{SENTENCE} " * 1500)

    for stop in (
        lambda: caller.page.keyboard.press("Escape"),
        caller.button("Stop").click,
        tab(caller, "Call").click,
    ):
        await caller.button("Speak").press("Enter")
        await expect(caller.page.locator("#speak-status")).to_have_text("Speaking")
        await expect(caller.button("Stop")).to_be_in_viewport(ratio=1)
        assert await caller.page.evaluate("document.documentElement.scrollWidth") == 320
        await stop()
        await caller.until("spy.context.state === 'closed'")
    metrics = "fetch('metrics').then(answer => answer.text()).then(text => text.includes('streams_active 0'))"
    for _ in range(400):
        if await caller.page.evaluate(metrics):
            return
        await caller.page.wait_for_timeout(50)
    pytest.fail("a stream was never released")


@pytest.mark.parametrize(
    ("event", "notice"),
    [
        ("backend_busy", "The server is busy <b>Why</b>"),
        ("backend_error", "Antiphon ran into a problem <b>Why</b>"),
        ("backend_stream_complete", "There is nothing to say"),
        (None, "The speech was cut off"),
    ],
)
async def test_a_problem_is_explained(caller, event, notice):
    async def answer(socket):
        socket.send(json.dumps({"event": event, "data": {"message": "<b>Why</b>"}}))
        await socket.close()

    await caller.page.route_web_socket("**/stream?*", answer)
    await caller.page.reload()
    await speak(caller, SENTENCE)
    await expect(caller.notice).to_contain_text(notice)
    await expect(caller.button("Speak")).to_be_visible()
    await expect(caller.button("Save as WAV")).to_be_disabled()


class TestWithVibeVoice:
    @pytest.fixture
    def agent_url(self):
        voice = ["--vibevoice-model", str(TINY), "--voice", str(TINY / "voices/en-Tiny_man.pt")]
        with running_agent(*voice, "--steps", "3") as agent:
            yield agent.url

    async def test_its_controls_reach_the_server_and_are_remembered(self, caller):
        await tab(caller, "Speak").click()
        await expect(caller.field("Steps")).to_have_value("3")
        await caller.field("Guidance").fill("2.5")
        await caller.page.reload()
        await expect(caller.field("Guidance")).to_have_value("2.5")

        async with caller.page.expect_websocket() as socket:
            await speak(caller, SENTENCE)
        assert (await socket.value).url.endswith("/stream?voice=en-Tiny_man&cfg=2.5&steps=3")
        await expect(caller.button("Save as WAV")).to_be_enabled()

        await caller.field("Speak as").select_option("en_US-bryce-medium")
        await expect(caller.field("Steps")).to_be_hidden()
