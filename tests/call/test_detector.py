import asyncio
import sys
import threading

import pytest

from antiphon.errors import AntiphonError
from antiphon.settings import read_settings
from tests.call.rig import Rig


async def wait_after(detector, release=None):
    """The clock stands still until the detector's thread has ended, unless it must be released."""
    async with Rig(turn_detector=detector, greeting="Yes?") as rig:
        await rig.wait(500)
        await rig.say("Book a table.")
        await rig.wait(100)
        while not release and any(thread.name == "antiphon-detector" for thread in threading.enumerate()):  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        return 100 + await rig.wait_for_sound()


async def test_a_detector_sees_the_pause_off_the_media_loop_and_sets_the_wait():
    seen = []

    def detector(pause):
        seen.append((pause, threading.current_thread()))
        return 2000

    assert await wait_after(detector) == pytest.approx(2000, abs=20)
    [(pause, thread)] = seen
    assert (pause.text, pause.agent_said, pause.language) == ("Book a table.", "Yes?", "en")
    assert 0.6 < len(pause.audio) / 16_000 < 1.3
    assert thread is not threading.current_thread()


async def test_it_may_be_async():
    async def detector(pause):
        await asyncio.sleep(0)
        return 160

    assert await wait_after(detector) == pytest.approx(160, abs=20)


@pytest.mark.parametrize(
    "detector",
    [
        lambda _: 1 / 0,
        lambda _: sys.exit(),
        lambda _: "soon",
        lambda _: True,
        lambda _: float("nan"),
        lambda: 0,
    ],
)
async def test_one_that_fails_is_logged_and_the_built_in_wait_applies(detector, caplog):
    assert await wait_after(detector) == pytest.approx(280, abs=20)
    assert "The turn detector failed" in caplog.text


async def test_one_that_hangs_costs_a_second():
    release = threading.Event()
    try:
        assert await wait_after(lambda pause: release.wait(30) and None, release) == pytest.approx(
            1000, abs=20
        )
    finally:
        release.set()


def test_it_is_found_by_name(tmp_path, monkeypatch):
    (tmp_path / "my_detector.py").write_text("def patient(pause): return 900\nnumber = 3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setenv("ANTIPHON_TURN_DETECTOR", "my_detector:patient")
    assert read_settings().turn_detector(None) == 900
    for name, cause in (
        ("my_detector", "module:name"),
        ("my_detector:none", "Check the name"),
        ("my_detector:number", "callable"),
    ):
        with pytest.raises(AntiphonError, match=cause):
            read_settings(turn_detector=name)
