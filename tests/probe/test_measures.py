import math

import numpy as np
import pytest

from antiphon.probe.measures import find_speech, gaps, measure_turn, percentile, time_to_silence
from antiphon.probe.timeline import Span
from tests.probe.mock_agent import pattern
from tests.wire.ends import tone

SPEECH = Span(1.0, 3.0)


def spans(*pairs):
    return [Span(*pair) for pair in pairs]


def noise(seconds, db):
    return (np.random.default_rng(0).normal(size=round(seconds * 24_000)) * 10 ** (db / 20)).astype("float32")


@pytest.mark.parametrize(
    ("samples", "start", "end"),
    [
        (pattern(0.2, 0.4, 0.3, 0.2, 0.5), 0.2, 1.1),
        (tone(0.51), 0, 0.52),
        (np.concatenate([noise(0.4, -70), tone(0.4), tone(0.2) / 10, tone(0.2) / 100]), 0.4, 1.0),
        (pattern(0.4, 0.4, 0.6) + noise(1.4, -35), 0.4, 0.8),
        (np.concatenate([pattern(0.4, 0.4, 0.6) + noise(1.4, -35), pattern(2)]), 0.4, 0.8),
        (pattern(0.2, 0.4, 0.2) / 1000, 0.2, 0.6),
    ],
    ids=["pauses", "no silence", "fading tail", "noisy", "noisy and padded", "very soft"],
)
def test_speech_is_near_its_peak_and_above_its_floor(samples, start, end):
    speech = find_speech(samples, 24_000)
    assert (speech.start, speech.end) == pytest.approx((start, end))


def test_silence_holds_no_speech():
    assert find_speech(pattern(), 24_000) is find_speech(pattern(1), 24_000) is None


TURNS = {
    "a plain answer": ([(3.4, 6)], 0.4, False),
    "a one-word answer": ([(3.4, 3.7)], 0.4, False),
    "an answer that starts in fits": ([(3.4, 3.42), (3.46, 6)], 0.4, False),
    "a pause at a comma": ([(3.4, 3.7), (4.0, 6)], 0.4, False),
    "a long pause later on": ([(3.4, 5), (5.8, 7)], 0.4, False),
    "the last turn's reply": ([(0, 0.9), (3.4, 6)], 0.4, False),
    "a first word and a stall": ([(3.2, 3.5), (4.1, 6)], 1.1, False),
    "two fillers": ([(3.2, 3.5), (4.1, 4.4), (5, 7)], 2.0, False),
    "a click": ([(3.1, 3.14), (3.4, 6)], 0.4, False),
    "a click after a short answer": ([(3.4, 3.7), (4.5, 4.52)], 0.4, False),
    "only a click": ([(3.1, 3.14)], math.inf, False),
    "nothing": ([], math.inf, False),
    "a cut-in": ([(2, 2.4), (3.5, 6)], 0.5, True),
    "a cut-in that outlasts the caller": ([(2.7, 2.98), (3.05, 3.2), (3.6, 6)], 0.6, True),
    "a cut-in and no more": ([(2, 2.4)], math.inf, True),
    "talking straight through": ([(2, 3.1), (3.3, 6)], math.inf, True),
}


@pytest.mark.parametrize(("sounds", "latency", "cut_in"), TURNS.values(), ids=TURNS)
def test_a_turn_is_timed_to_its_real_answer(sounds, latency, cut_in):
    turn = measure_turn(SPEECH, spans(*sounds))
    assert (turn.latency, turn.cut_in) == (pytest.approx(latency), cut_in)


INTERRUPTIONS = {
    "it stops, and later answers": ([(0, 2.15), (3, 5)], 0.15),
    "it ducks in and out": ([(0, 2.05), (2.1, 2.2)], 0.2),
    "a natural pause, and it goes on": ([(0, 2.05), (2.55, 4)], 2.0),
    "it was between two words": ([(0, 1.95), (2.05, 2.2)], 0.2),
    "it had finished": ([(0, 1.9), (3, 5)], None),
    "it never spoke": ([], None),
}


@pytest.mark.parametrize(("sounds", "expected"), INTERRUPTIONS.values(), ids=INTERRUPTIONS)
def test_time_to_silence_runs_to_the_last_sound_of_the_reply(sounds, expected):
    assert time_to_silence(Span(2, 2.4), spans(*sounds)) == pytest.approx(expected)


def test_a_reply_that_comes_back_while_the_caller_speaks_has_not_stopped():
    assert time_to_silence(Span(2, 5), spans((0, 2.1), (4, 4.5))) == pytest.approx(2.5)


def test_gaps_are_the_silences_inside_a_reply():
    sounds = spans((0, 1), (2, 3), (3.04, 4), (4.2, 5), (7, 8))
    assert gaps(Span(2, 5), sounds) == spans((3, 3.04), (4, 4.2))
    assert gaps(Span(2, 5), sounds, at_least=0.15) == spans((4, 4.2))


def test_percentiles_are_measured_values_and_keep_infinity():
    assert [percentile(range(20, 0, -1), percent) for percent in (0, 50, 95, 100)] == [1, 10, 19, 20]
    assert [percentile([1, 2, math.inf], percent) for percent in (50, 95)] == [2, math.inf]
