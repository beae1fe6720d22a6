import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from antiphon.listen.segmenter import LONGEST, PRE_ROLL, TAIL, Segmenter


def segments_of(runs, level=lambda number: number):
    """Frames of one sample, which by default holds the frame's number. Runs begin with silence."""
    segmenter, segments = Segmenter(), []
    is_speech = [bool(index % 2) for index, length in enumerate(runs) for _ in range(length)]
    for number, speech in enumerate(is_speech):
        if (closed := segmenter.push(np.array([level(number)], np.float32), speech)) is not None:
            segments.append(closed.tolist())
    return [*segments, segmenter.open_segment().tolist()], np.flatnonzero(is_speech).tolist()


def test_a_segment_has_its_pre_roll_and_a_short_tail():
    assert segments_of([100, 10, 100])[0] == [list(range(100 - PRE_ROLL, 110 + TAIL))]


def test_a_long_pause_shrinks_and_a_short_turn_stays_in_one_piece():
    [segment], _ = segments_of([0, 10, 200, 10])
    assert segment == [*range(10 + TAIL), *range(210 - PRE_ROLL, 220)]


def test_a_long_segment_closes_at_a_pause():
    assert segments_of([0, 300, 20, 10])[0] == [list(range(300 + TAIL)), list(range(300 + TAIL, 330))]


def test_speech_with_no_pause_is_cut_where_it_is_quietest():
    segments, _ = segments_of([0, 700], level=lambda number: 0.01 if 448 <= number < 452 else 1)
    assert [len(segment) for segment in segments] == [450, 250]


@given(st.lists(st.integers(0, 30) | st.integers(0, 900), max_size=12))
def test_all_speech_is_kept_once_in_order_and_in_bounded_segments(runs):
    segments, speech = segments_of(runs)
    kept = [number for segment in segments for number in segment]
    assert kept == sorted(set(kept))
    assert set(speech) <= set(kept)
    assert max(map(len, segments)) <= LONGEST + TAIL + PRE_ROLL + 1
