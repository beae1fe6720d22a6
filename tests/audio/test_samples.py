import itertools
import wave

import numpy as np
import pytest

from antiphon.audio.files import read_audio, write_wav
from antiphon.audio.pcm import level_db
from antiphon.audio.resample import Resampler, resample
from antiphon.errors import AntiphonError


def sine(rate):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)).astype(np.float32)


@pytest.mark.parametrize(("source", "target"), list(itertools.product([8000, 22050, 24000, 48000], repeat=2)))
def test_resampling_in_chunks_is_the_same_as_in_one_piece(source, target):
    resampler = Resampler(source, target)
    chunked = np.concatenate([*map(resampler.push, np.split(sine(source), 50)), resampler.flush()])
    np.testing.assert_allclose(chunked, resample(sine(source), source, target), atol=1e-6)
    np.testing.assert_allclose(chunked[200:-200], sine(target)[200:-200], atol=2e-3)


def test_level():
    assert level_db(sine(8000)) == pytest.approx(-9.03, abs=0.01)


def test_a_wav_file_comes_back_the_same(tmp_path):
    write_wav(tmp_path / "a: é.wav", sine(16000), 16000)
    np.testing.assert_allclose(read_audio(tmp_path / "a: é.wav", 16000), sine(16000), atol=1e-4)


def test_a_stereo_file_at_another_rate_reads_as_mono(tmp_path):
    with wave.open(str(tmp_path / "stereo.wav"), "wb") as file:
        file.setparams((2, 2, 44100, 0, "NONE", ""))
        file.writeframes(np.repeat(sine(44100) * 32767, 2).astype("<i2").tobytes())
    np.testing.assert_allclose(
        read_audio(tmp_path / "stereo.wav", 16000)[99:-99], sine(16000)[99:-99], atol=2e-3
    )


@pytest.mark.parametrize("content", [b"", b"not audio"])
def test_a_file_that_is_not_audio_is_named(tmp_path, content):
    (tmp_path / "notes.wav").write_bytes(content)
    with pytest.raises(AntiphonError, match=r"Can't read .*notes\.wav as audio"):
        read_audio(tmp_path / "notes.wav", 16000)
