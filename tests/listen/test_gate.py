import numpy as np
import pytest

from antiphon.listen.gate import Activity, Gate

QUIET, SOUND, SPEECH = Activity


def classify(*runs, gain_db=0):
    """Each run is a count of frames, their level and Silero's probability. Gives each run's verdicts."""
    gate, wave = Gate(), np.resize(np.array([1, -1], np.float32), 320)
    return [
        [gate.classify(wave * 10 ** ((level + gain_db) / 20), probability) for _ in range(count)]
        for count, level, probability in runs
    ]


@pytest.mark.parametrize("gain_db", [0, -30])
@pytest.mark.parametrize("room", [-50, -200])
def test_energy_marks_both_edges_before_silero_does(gain_db, room):
    runs = [(50, room, 0), (4, -15, 0.1), (20, -15, 0.9), (5, room, 0.9), (20, room, 0)] * 3
    verdicts = [set(run) for run in classify(*runs, gain_db=gain_db)]
    assert verdicts == [{QUIET}, {SOUND}, {SPEECH}, {QUIET}, {QUIET}] * 3


def test_a_fan_that_starts_soon_counts_as_quiet():
    fan = classify((50, -70, 0), (90, -30, 0))[1]
    assert (fan[0], set(fan[65:])) == (SOUND, {QUIET})


def test_speech_no_louder_than_the_noise_is_still_speech():
    assert classify((50, -30, 0), (30, -28, 0.95))[1][-15:] == [SPEECH] * 15


def test_a_soft_last_consonant_is_speech_but_as_soft_a_sound_alone_is_not():
    *_, consonant, sound = classify((50, -85, 0), (20, -13, 0.95), (5, -47, 0.95), (5, -47, 0))
    assert (set(consonant), set(sound)) == ({SPEECH}, {QUIET})
