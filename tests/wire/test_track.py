import itertools
from fractions import Fraction

import numpy as np
import pytest

from antiphon.audio.opus import OpusDecoder
from antiphon.audio.pcm import level_db
from antiphon.wire.track import Metronome, OutboundTrack
from tests.wire.ends import tone


def tick_times(oversleeps):
    metronome, now, times = Metronome(), 0.0, []
    for oversleep in oversleeps:
        now += metronome.wait_at(now) + oversleep
        metronome.tick(now)
        times.append(round(1000 * now))
    return times, metronome.late_ticks


def test_lateness_does_not_add_up():
    times, late = tick_times([0] + [0.003] * 1000)
    assert (times[-1], late) == (20_003, 0)


def test_ticks_missed_in_a_short_stall_are_counted_and_made_up():
    assert tick_times([0, 0.05, 0, 0, 0]) == ([0, 70, 70, 70, 80], 2)


def test_a_long_stall_is_not_followed_by_a_burst():
    assert tick_times([0, 2, 0, 0]) == ([0, 2020, 2040, 2060], 1)


@pytest.mark.parametrize("fault", [RuntimeError("no audio"), np.zeros(7, np.float32), None])
async def test_a_faulty_source_breaks_neither_the_timestamps_nor_the_waveform(fault, caplog):
    frame = np.roll(tone(0.02), 15)  # cut at a crest, where a hard edge clicks the most
    frames = iter([frame] * 5 + [fault] * 3 + [frame] * 4)

    def next_frame():
        if isinstance(given := next(frames), Exception):
            raise given
        return given

    track, decoder = OutboundTrack(next_frame), OpusDecoder()
    packets = [await track.recv() for _ in range(12)]
    heard = [decoder.decode(bytes(packet)) for packet in packets]
    assert [p.pts * Fraction(p.time_base) for p in packets] == [Fraction(n, 50) for n in range(12)]
    assert level_db(heard[7]) < -45 < -20 < level_db(heard[11])
    assert np.abs(np.diff(np.concatenate(heard[2:]))).max() < 0.04
    assert (track.frames_failed, len(caplog.records)) == (3, 1)


async def test_samples_that_are_not_numbers_do_not_poison_the_encoder():
    frames = itertools.chain([np.full(480, np.nan), np.full(480, np.inf)], itertools.repeat(tone(0.02)))
    track, decoder = OutboundTrack(lambda: next(frames)), OpusDecoder()
    heard = [decoder.decode(bytes(await track.recv())) for _ in range(8)]
    assert level_db(heard[-1]) == pytest.approx(level_db(tone(1)), abs=2)
