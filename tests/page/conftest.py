import pytest
from playwright.async_api import async_playwright, expect

from antiphon.audio.files import write_wav
from antiphon.audio.pcm import silence
from tests import support
from tests.page.caller import MICROPHONE_RATE, PATIENCE_MS, Caller

# Playwright adds the flags that keep Chromium itself off the network.
FLAGS = [
    "--disable-gpu",
    "--allow-loopback-in-peer-connection",
    "--autoplay-policy=no-user-gesture-required",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def flags():
    """A test overrides this to add to Chromium's flags. The last of a name wins."""
    return []


@pytest.fixture
async def caller(flags, agent_url, tmp_path):
    """Also fails the test in which the page logs an error or asks another origin for anything."""
    chromium = support.program("chromium", "chromium-browser", "google-chrome")
    microphone = tmp_path / "microphone.wav"
    write_wav(microphone, silence(MICROPHONE_RATE), MICROPHONE_RATE)
    arguments = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}%noloop", *flags]
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=arguments) as browser,
    ):
        caller = Caller(await browser.new_page(), agent_url.rstrip("/") + "/", microphone)
        await caller.arrive()
        yield caller
        await caller.page.goto("about:blank")  # leaving hangs up, which frees the call's slot
    assert caller.errors == []
    assert [url for url in caller.requests if not url.startswith(caller.origin)] == []
