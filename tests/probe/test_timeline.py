import numpy as np
import pytest

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.probe.microphone import Microphone
from antiphon.probe.timeline import Timeline
from tests.probe.mock_agent import pattern
from tests.wire.ends import tone


def heard(*arrivals):
    timeline = Timeline(SPEAK_RATE)
    for arrival, samples in arrivals:
        timeline.add(samples, arrival)
    return timeline


def milliseconds(spans):
    return [(round(1000 * span.start), round(1000 * span.end)) for span in spans]


def test_a_sound_starts_when_it_arrives_however_little_came_before():
    assert milliseconds(heard((0, pattern(0.02)), (1.234, tone(0.02))).sounds) == [(1234, 1254)]


def test_a_burst_takes_its_own_time_and_keeps_its_pauses():
    timeline = heard((1, pattern(0, 0.2, 0.4, 0.2)), (1.01, tone(0.1)))
    assert milliseconds(timeline.sounds) == [(1000, 1200), (1600, 1900)]


def test_a_packet_that_is_late_by_a_frame_or_more_leaves_a_gap():
    timeline = heard((1, tone(0.02)), (1.025, tone(0.02)), (1.2, tone(0.02)))
    assert milliseconds(timeline.sounds) == [(1000, 1045), (1200, 1220)]


def test_a_backlog_of_silence_delays_no_later_reply():
    assert milliseconds(heard((0, tone(0.1)), (1, pattern(0.9)), (1.1, tone(0.1))).sounds)[1] == (1100, 1200)


@pytest.mark.parametrize(("db", "audible"), [(-44, True), (-46, False)])
def test_audible_means_above_45_db(db, audible):
    assert bool(heard((0, tone(0.1, amplitude=2**0.5 * 10 ** (db / 20)))).sounds) == audible


def test_the_audio_of_a_stretch_comes_back_as_it_was_sent():
    timeline = heard((0, pattern(0.1)), (1, tone(0.1)), (1.103, tone(0.1)), (3, tone(0.1)))
    np.testing.assert_array_equal(timeline.audio(0.5, 2), np.tile(tone(0.1), 2))


def test_speech_ends_when_its_last_frame_really_left():
    microphone, clip = Microphone(), pattern(0.02, 0.06, 0.03)
    utterance = microphone.start(clip)
    frames = [microphone.next_frame(now) for now in (5.0, 5.02, 5.04, 5.09, 5.1, 5.11, 5.12)]
    np.testing.assert_array_equal(np.concatenate(frames), pattern(0.02, 0.06, 0.06))
    assert milliseconds([utterance.speech]) == [(5000, 5090)]
