import numpy as np
import pytest

from antiphon.listen.prosody import Prosody, pitch


def voice(hertz, gains=1.0):
    phase = 2 * np.pi * np.cumsum(hertz) / 16_000
    return (gains * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6)) / 5).astype(
        np.float32
    )


@pytest.mark.parametrize("hertz", [70, 120, 220, 400])
def test_pitch(hertz):
    assert pitch(voice(np.full(640, hertz))) == pytest.approx(hertz, rel=0.02)


def test_a_hiss_a_whistle_and_silence_have_none():
    hiss = np.random.default_rng(0).normal(size=640).astype(np.float32)
    assert [pitch(hiss), pitch(voice(np.full(640, 900))), pitch(hiss * 0)] == [None] * 3


@pytest.mark.parametrize(
    ("last_hertz", "last_gain", "cadence"), [(200, 1, 0), (260, 1, 0), (130, 1, 0.5), (130, 0.2, 1)]
)
def test_a_voice_that_sinks_and_fades_sounds_finished(last_hertz, last_gain, cadence):
    prosody, lengths = Prosody(), (16_000, 4800)
    for frame in voice(np.repeat([200, last_hertz], lengths), np.repeat([1, last_gain], lengths)).reshape(
        -1, 320
    ):
        prosody.hear(frame)
    assert prosody.cadence == pytest.approx(cadence, abs=0.05)
