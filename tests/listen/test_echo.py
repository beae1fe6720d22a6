"""Echo on the sample clock: the filter alone, and in a call with Silero and Whisper."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, level_db, silence
from antiphon.audio.resample import resample
from antiphon.call.models import Models
from antiphon.listen.echo import Cleaned, EchoFilter
from antiphon.listen.echo_spectra import HOP
from bench.corpus import clips
from bench.echo import FRAME, Engines, Outcome, greet
from bench.room import Acoustics, Room
from bench.scorecard import audio_of
from tests.support import default_voice, default_whisper, synthesise, words_of

GREETING = "Good evening. The kitchen closes at ten, so there is still time to order."
QUESTION = "Could you bring us a jug of water?"
UNDISTURBED = Outcome(paused=False, ended_at=None, said=[])
ROOMS = {
    "near": Acoustics(loss_db=15, delay_ms=150),
    "telephone": Acoustics(loss_db=15, delay_ms=300, mu_law=True),
    "loud and clipping": Acoustics(loss_db=10, delay_ms=50, clip_at=0.2, reverberation_s=0.5),
    "faint and late": Acoustics(loss_db=25, delay_ms=400, noise_db=-60),
    "jumps later": Acoustics(delay_ms=100, jump_ms=180, jump_at_s=1.5),
    "jumps earlier": Acoustics(delay_ms=380, jump_ms=-250, jump_at_s=1.5),
}


def seconds(length):
    return silence(round(length * LISTEN_RATE))


def placed(samples, at_s, length):
    return np.concatenate([seconds(at_s), samples, silence(length)])[:length]


def greeting(then_s=0):
    samples = np.concatenate([synthesise(GREETING, LISTEN_RATE), seconds(then_s)])
    return samples[: len(samples) // HOP * HOP]


def echo_of(played, acoustics=ROOMS["near"]):
    room, frames = Room(acoustics), resample(played, LISTEN_RATE, SPEAK_RATE).reshape(-1, FRAME)
    return resample(np.concatenate([room(frame, 0) for frame in frames]), SPEAK_RATE, LISTEN_RATE)


def run(played, heard, echo=None):
    """Gives the cleaned audio, and for each frame whether it was doubted."""
    echo, results = echo or EchoFilter(), []
    for out, back in zip(played.reshape(-1, HOP), heard.reshape(-1, HOP), strict=True):
        echo.play(out)
        results.append(echo.clean(back))
    frames, doubts, _ = zip(*results, strict=True)
    return np.concatenate(frames), np.array(doubts)


@pytest.mark.parametrize("at_s", [0, 0.3, 1.5])
def test_a_caller_with_no_echo_passes_untouched_even_in_the_agents_own_voice(at_s):
    played = greeting()
    heard = placed(0.3 * synthesise(QUESTION, LISTEN_RATE), at_s, len(played))
    cleaned, _ = run(played, heard)
    assert np.array_equal(cleaned, heard)


def test_nothing_is_doubted_once_the_first_words_have_failed_to_come_back():
    played = greeting()
    _, doubts = run(played, placed(0.3 * synthesise(QUESTION, LISTEN_RATE), 1.0, len(played)))
    assert not doubts.any()


def test_real_callers_with_no_echo_pass_untouched(speech):
    played = greeting()
    for clip in clips("requests/*", "turns/bank-*")[::6]:
        heard = placed(resample(audio_of(clip), SPEAK_RATE, LISTEN_RATE), 0, len(played))
        assert np.array_equal(run(played, heard)[0], heard), clip.path.name


@settings(max_examples=8)
@given(delay_ms=st.integers(50, 600), loss_db=st.integers(10, 25), seed=st.integers(0, 99))
def test_the_delay_is_found_and_the_echo_sinks_into_the_noise(delay_ms, loss_db, seed):
    played, echo = greeting()[: 3 * LISTEN_RATE], EchoFilter()
    cleaned, _ = run(played, echo_of(played, Acoustics(loss_db, delay_ms, seed=seed)), echo)
    assert echo.lag == pytest.approx(delay_ms * LISTEN_RATE / 1000, abs=4)
    assert level_db(cleaned[-LISTEN_RATE:]) < -60


def test_the_canceller_steps_out_of_the_way_while_the_agent_is_silent():
    played = greeting(then_s=5)
    heard = echo_of(played) + placed(
        synthesise(QUESTION, LISTEN_RATE), len(played) / LISTEN_RATE - 3, len(played)
    )
    cleaned, doubts = run(played, heard)
    assert np.array_equal(cleaned[-3 * LISTEN_RATE :], heard[-3 * LISTEN_RATE :])
    assert not doubts[-3 * LISTEN_RATE // HOP :].any()


def test_a_volume_that_is_turned_up_is_followed():
    played = np.tile(greeting(), 2)
    heard = echo_of(played)
    heard[: len(heard) // 2] /= 3
    assert level_db(run(played, heard)[0][-2 * LISTEN_RATE :]) < -60


@pytest.mark.parametrize("gone_s", [3, 7, 12, 30])
@pytest.mark.parametrize("left", [0, 3e-4], ids=["muted", "room noise"])
def test_an_echo_that_goes_away_for_a_while_does_not_get_through_when_it_returns(gone_s, left):
    gone = slice(5 * LISTEN_RATE, (5 + gone_s) * LISTEN_RATE)
    played = np.resize(greeting(), gone.stop + 4 * LISTEN_RATE)
    heard = echo_of(played, Acoustics(loss_db=10, delay_ms=150))
    heard[gone] = np.random.default_rng(0).normal(0, left, gone_s * LISTEN_RATE)
    cleaned, doubts = run(played, heard)
    is_loud = np.array([level_db(frame) > -50 for frame in cleaned.reshape(-1, HOP)])
    assert (is_loud & ~doubts)[gone.stop // HOP :].sum() <= 3


@pytest.mark.parametrize("stalled", ["played", "heard"])
def test_the_echo_is_found_again_after_either_clock_has_stalled(stalled):
    played, echo = greeting(), EchoFilter()
    heard = echo_of(played)
    run(played, heard, echo)
    for frame in heard.reshape(-1, HOP)[:150]:
        if stalled == "heard":
            echo.play(frame)
        else:
            assert echo.clean(frame)[0].shape == (HOP,)
    assert level_db(run(played, heard, echo)[0][-2 * LISTEN_RATE :]) < -60


@functools.cache
def engines():
    return Engines(default_whisper(), default_voice())


@pytest.fixture
async def call_from():
    models = Models(engines(), engines(), engines())
    yield lambda acoustics, *speech: greet(models, GREETING, Room(acoustics), *speech)
    await models.close()


@pytest.mark.parametrize("room", ROOMS)
async def test_the_reply_finishes_unbroken_and_its_echo_is_no_turn(call_from, room):
    assert await call_from(ROOMS[room]) == UNDISTURBED


async def test_that_same_echo_ends_the_reply_without_the_filter(call_from, monkeypatch):
    monkeypatch.setattr(EchoFilter, "clean", lambda self, frame: Cleaned(frame))
    assert (await call_from(ROOMS["near"])).ended_at < 3


@pytest.mark.parametrize("room", ["near", "telephone", "jumps later"])
async def test_a_stop_on_top_of_the_echo_ends_the_reply(call_from, room):
    outcome = await call_from(ROOMS[room], synthesise("Stop.", SPEAK_RATE), 2.5)
    assert 2.5 < outcome.ended_at < 3.7
    assert words_of(" ".join(outcome.said)) == ["stop"]


async def test_the_echo_that_came_before_it_was_found_is_not_among_the_callers_words(call_from):
    outcome = await call_from(ROOMS["near"], synthesise("Stop.", SPEAK_RATE), 0.7)
    assert words_of(" ".join(outcome.said)) == ["stop"]


@pytest.mark.parametrize("room", ["near", "telephone"])
async def test_so_does_a_soft_real_one(call_from, speech, room):
    [stop] = clips("words/stop-ffb86d3c*")
    assert 2.4 < (await call_from(ROOMS[room], audio_of(stop) / 6, 2.0)).ended_at < 3.7


async def test_a_short_answer_in_the_echos_tail_is_heard(call_from):
    just_after = len(greeting()) / LISTEN_RATE + 0.2
    outcome = await call_from(
        replace(ROOMS["near"], delay_ms=400), synthesise("Yes.", SPEAK_RATE), just_after
    )
    assert (outcome.ended_at, words_of(" ".join(outcome.said))) == (None, ["yes"])
