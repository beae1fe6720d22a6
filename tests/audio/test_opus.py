from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio.opus import OpusDecoder, OpusEncoder
from antiphon.audio.pcm import Framer, level_db
from tests.wire.ends import tone


def packets(samples, rate=24_000):
    encoder = OpusEncoder(rate)
    return [encoder.encode(frame) for frame in Framer(rate // 50).push(samples)]


@pytest.mark.parametrize("rate", [8_000, 24_000, 48_000])
def test_a_tone_keeps_its_length_pitch_and_level(rate):
    decoder = OpusDecoder()
    heard = np.concatenate([decoder.decode(packet) for packet in packets(tone(1, rate), rate)])
    assert (len(heard), heard.dtype) == (48_000, np.float32)
    assert np.abs(np.fft.rfft(heard)).argmax() == 400
    assert level_db(heard) == pytest.approx(level_db(tone(1)), abs=1)


def test_stereo_packets_of_another_length_are_mixed_down():
    encoder = av.CodecContext.create("libopus", "w")
    encoder.sample_rate, encoder.layout, encoder.format = 48_000, "stereo", "flt"
    encoder.options = {"frame_duration": "60"}
    frame = av.AudioFrame.from_ndarray(np.repeat(tone(0.06, 48_000), 2)[None], format="flt", layout="stereo")
    frame.sample_rate, frame.time_base, frame.pts = 48_000, Fraction(1, 48_000), 0
    heard = OpusDecoder().decode(bytes(encoder.encode(frame)[0]))
    assert heard.shape == (2880,)
    assert level_db(heard) == pytest.approx(level_db(tone(1)), abs=2)


def test_concealment_carries_the_sound_on_and_then_fades():
    decoder = OpusDecoder()
    assert decoder.conceal() is None
    for packet in packets(tone(0.5)):
        decoder.decode(packet)
    guesses = [decoder.conceal() for _ in range(20)]
    assert {len(guess) for guess in guesses} == {960}
    assert level_db(guesses[0]) > -20
    assert level_db(guesses[-1]) < level_db(guesses[0]) - 10


@given(st.lists(st.binary(max_size=200), max_size=5))
def test_junk_does_not_break_the_decoder(junk):
    decoder = OpusDecoder()
    for payload in junk:
        audio = decoder.decode(payload)
        assert audio is None or (0 < len(audio) <= 5760 and np.isfinite(audio).all())
    heard = [decoder.decode(packet) for packet in packets(tone(0.1))]
    assert [len(audio) for audio in heard] == [960] * 5
