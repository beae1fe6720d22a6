"""Turn taking with the real Silero and Whisper, on the sample clock."""

import numpy as np
import pytest

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, level_db, silence
from antiphon.audio.resample import resample
from antiphon.listen.whisper import Whisper
from bench import simulation
from bench.simulation import SimulatedCall, record
from bench.turn_taking import over_a_reply
from tests.support import synthesise, words_of

REQUEST = "What is the weather like in London today?"


@pytest.fixture(autouse=True)
def nothing_from_earlier_runs(monkeypatch):
    memory = {}
    monkeypatch.setattr(simulation, "_memory", lambda: memory)


def voice(text, rate=SPEAK_RATE):
    """From its first sound to its last."""
    samples = resample(synthesise(text, rate), rate, SPEAK_RATE)
    audible = np.flatnonzero(np.abs(samples) > 0.01)
    return samples[audible[0] : audible[-1] + 1]


def at_level(samples, db):
    return (samples * 10 ** ((db - level_db(samples)) / 20)).astype(np.float32)


def seconds(length):
    return silence(round(length * SPEAK_RATE))


async def hear(samples, **settings):
    """The caller's messages, and when each sound of the agent's began."""
    async with SimulatedCall(words=4, **settings) as call:
        began = call.now
        await call.say(await record("", samples))
        await call.hear_out()
        return call.said, [sound.start - began for sound in call.heard.sounds]


async def test_a_phone_number_in_three_groups_is_one_turn_with_every_digit():
    groups = [voice(text) for text in ("Four one five.", "Six two eight.", "Nine three seven four.")]
    [said], [_] = await hear(np.concatenate([groups[0], seconds(0.7), groups[1], seconds(0.7), groups[2]]))
    assert "".join(words_of(said)) in ("4156289374", "fouronefivesixtwoeightninethreesevenfour")


@pytest.mark.parametrize("offset_ms", [0, 7, 14, 25])
async def test_a_soft_word_after_silence_is_heard_whole(offset_ms):
    [said], _ = await hear(np.concatenate([seconds(offset_ms / 1000), at_level(voice("Fifteen."), -42)]))
    assert words_of(said) in (["15"], ["fifteen"])


async def test_a_minute_of_fan_clicks_and_breath_is_no_turn_and_the_thanks_after_it_is():
    random = np.random.default_rng(0)

    def hiss(length, smoothing):
        return np.convolve(random.normal(size=round(length * SPEAK_RATE)), np.hanning(smoothing), "same")

    room = at_level(hiss(63, 40), -45)
    for start in range(1, 58, 3):
        click, breath = hiss(0.01, 3), hiss(0.7, 10) * np.hanning(round(0.7 * SPEAK_RATE))
        room[start * SPEAK_RATE :][: len(click)] += at_level(click, -15)
        room[(start + 1) * SPEAK_RATE :][: len(breath)] += at_level(breath, -32)
    thanks = voice("Thank you.")
    room[60 * SPEAK_RATE :][: len(thanks)] += thanks
    [said], [_] = await hear(room)
    assert words_of(said) == ["thank", "you"]


@pytest.mark.parametrize("text", ["Please send me the tickets.", "I would like to speak to the bank."])
async def test_a_sentence_cut_right_at_its_last_sound(text):
    [said], _ = await hear(voice(text))
    assert words_of(said) == words_of(text)


def music(length):
    time = np.arange(length) / SPEAK_RATE
    root = 220 * 2 ** (np.array([0, 5, 7, 3])[(time * 2).astype(int) % 4] / 12)
    return sum(np.sin(2 * np.pi * root * ratio * time) for ratio in (1, 1.25, 1.5, 2)) * np.exp(
        -4 * (time % 0.5)
    )


def babble(length):
    talk = np.concatenate([voice(REQUEST), voice("Please send me the tickets.")])[::-1]
    talkers = (resample(talk, SPEAK_RATE, rate) for rate in range(18_000, 30_000, 1000))
    return sum(np.resize(np.roll(talker, 9000 * index), length) for index, talker in enumerate(talkers))


@pytest.mark.parametrize("din", [music, babble])
async def test_a_request_over_a_din_that_never_stops_is_answered(din):
    request = voice(REQUEST)
    samples = np.concatenate([seconds(2), request, seconds(4)])
    said, sounds = await hear(samples + at_level(din(len(samples)), level_db(request) - 10))
    assert "london" in words_of(" ".join(said))
    assert 0 < sounds[0] - 2 - len(request) / SPEAK_RATE < 2


async def test_rate_and_level_change_no_decision():
    for rate, db in (8000, -15), (8000, -35), (16_000, -15), (16_000, -35), (48_000, -15), (48_000, -35):
        samples = np.concatenate(
            [voice("I would like a coffee with", rate), seconds(0.6), voice("milk and sugar.", rate)]
        )
        [said], [began] = await hear(at_level(samples, db))
        assert words_of(said)[-3:] == ["milk", "and", "sugar"]
        assert 0.2 < began - len(samples) / SPEAK_RATE < 0.7


@pytest.mark.parametrize(
    ("clip", "ends"),
    [
        ("backchannels/ami-mee075-trn04-248", False),
        ("backchannels/bank-s17-00d676-11", False),
        ("noise/cough-2", False),
        ("noise/laugh", False),
        ("noise/babble-restaurant", False),
        ("words/stop-7bae88ed", True),
        ("words/no-47d01978", True),
    ],
)
async def test_real_sounds_over_a_reply(speech, clip, ends):
    *_, ended = await over_a_reply(await record(clip, read_audio(speech / f"{clip}.flac", SPEAK_RATE)))
    assert ended == ends


@pytest.mark.parametrize(
    ("language", "clip", "part"),
    [
        ("fr", "requests/home-fr-combien-de-temps-reste-t-il", "combien de temps"),
        ("de", "read/fleurs-de-004", "von mekka"),
        ("zh", "read/aishell-BAC009S0724W0121", "州市"),
    ],
)
async def test_other_languages(speech, language, clip, part):
    [said], sounds = await hear(read_audio(speech / f"{clip}.flac", SPEAK_RATE), language=language)
    assert part in said.lower()
    assert sounds


async def test_a_french_question_mark_ends_a_sentence(speech, lane):
    audio = read_audio(speech / "requests/home-fr-quel-temps-fait-il.flac", LISTEN_RATE)[
        : int(1.7 * LISTEN_RATE)
    ]
    assert (await Whisper("openai/whisper-base", "fr").transcribe(audio, lane)).finality > 0.5
