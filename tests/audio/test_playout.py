import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio.playout import FADE, FRAME, Hold, Playout, Tape


def playing(samples=(), complete=False):
    tape, playout = Tape(), Playout()
    tape.write(np.asarray(samples, np.float32))
    tape.complete = complete
    playout.play(tape)
    return tape, playout


def take(playout, frames):
    return np.concatenate([playout.next_frame() for _ in range(frames)])


def test_between_its_fades_a_tape_plays_unchanged():
    samples = np.random.default_rng(0).uniform(-1, 1, 10 * FRAME + 300).astype(np.float32)
    tape, playout = playing(samples, complete=True)
    played = take(playout, 12)
    assert np.array_equal(played[FADE : len(samples) - FADE], samples[FADE:-FADE])
    assert not played[len(samples) :].any()
    assert (tape.played_out, tape.underruns) == (True, 0)


def test_an_underrun_fades_is_counted_once_and_loses_nothing():
    tape, playout = playing(np.ones(2 * FRAME))
    played = take(playout, 7)
    assert (played[FRAME], played[2 * FRAME - 1], tape.underruns) == (1, 0, 1)
    tape.write(np.ones(FRAME, np.float32))
    assert not take(playout, 1).any()
    tape.write(np.ones(10 * FRAME, np.float32))
    assert take(playout, 2)[-1] == 1
    assert (tape.position, tape.underruns) == (4 * FRAME, 1)


def test_a_pause_resumes_from_the_start_of_the_word():
    tape, playout = playing(np.arange(20 * FRAME), complete=True)
    for start in (0, 3 * FRAME, 9 * FRAME):
        tape.mark_word(start)
    take(playout, 7)
    playout.hold = Hold.PAUSE
    assert not take(playout, 3)[FADE:].any()
    playout.hold = Hold.NONE
    assert take(playout, 1)[-1] == 4 * FRAME - 1
    assert tape.reached == 7 * FRAME


def test_a_catch_goes_on_from_the_same_sample_unless_it_becomes_a_pause():
    tape, playout = playing(np.arange(20 * FRAME), complete=True)
    tape.mark_word(0)
    take(playout, 7)
    playout.hold = Hold.CATCH
    assert not take(playout, 3)[FADE:].any()
    assert tape.position == 7 * FRAME
    playout.hold = Hold.PAUSE
    take(playout, 1)
    assert tape.position == 0


def test_a_reply_does_not_begin_on_top_of_a_sound():
    tape, playout = playing(np.ones(5 * FRAME))
    playout.hold = Hold.DUCK
    assert not take(playout, 3).any()
    assert tape.position == 0


STEPS = st.integers(1, 5 * FRAME) | st.sampled_from([*Hold, "complete", "stop", "new", "tick", "tick"])


@given(st.lists(STEPS, max_size=60))
def test_nothing_clicks(steps):
    tape, playout = playing()
    frames = [playout.next_frame()]
    for step in [*steps, "stop"]:
        match step:
            case Hold():
                playout.hold = step
            case int() if not tape.complete:
                tape.write(np.ones(step, np.float32))
            case "complete":
                tape.complete = True
            case "stop":
                playout.stop()
            case "new":
                playout.play(tape := Tape())
        frames.append(playout.next_frame())
    assert {len(frame) for frame in frames} == {FRAME}
    assert np.abs(np.diff(np.concatenate(frames))).max() <= 2 / FADE
