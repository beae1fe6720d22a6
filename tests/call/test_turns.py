import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio.playout import Hold
from antiphon.call.turns import Action, Policy, TurnTaker
from antiphon.listen.gate import Activity
from antiphon.listen.stt import Transcript

QUIET, SOUND, SPEECH = Activity
SENTENCE = Transcript("What time is it?", finality=0.9)


def hear(turns, activity, ms):
    return [action for _ in range(ms // 20) for action in turns.hear(activity)]


def pause_after(words, turns):
    hear(turns, SPEECH, 500)
    assert hear(turns, QUIET, 60) == [Action.TRANSCRIBE]
    return turns.transcribed(words)


def silence_until_the_end(turns):
    return next(turns.quiet_ms for _ in range(1000) if turns.hear(QUIET) == [Action.END])


def over_a_reply(**state):
    turns = TurnTaker(Policy())
    vars(turns).update(replying=True, **state)
    return turns


@pytest.mark.parametrize(
    ("policy", "wait"),
    [
        (Policy(), 280),
        (Policy(patience=2), 560),
        (Policy(patience=0.75), 220),
        (Policy(fixed_wait_ms=500), 500),
    ],
)
def test_the_policy_scales_or_fixes_the_wait(policy, wait):
    turns = TurnTaker(policy)
    assert pause_after(SENTENCE, turns) == [Action.DRAFT]
    assert silence_until_the_end(turns) == wait


@pytest.mark.parametrize(("advice", "wait"), [([100], 100), ([3000], 3000), ([None], 280), ([], 1000)])
def test_a_detector_sets_the_wait_but_is_not_waited_for_long(advice, wait):
    turns = TurnTaker(Policy(consults=True))
    assert pause_after(SENTENCE, turns) == [Action.DRAFT, Action.CONSULT]
    for wait_ms in advice:
        turns.advised(wait_ms)
    assert silence_until_the_end(turns) == wait


def test_the_turn_never_ends_before_its_words_are_known():
    turns = TurnTaker(Policy())
    hear(turns, SPEECH, 500)
    assert hear(turns, QUIET, 3000) == [Action.TRANSCRIBE]
    assert turns.transcribed(SENTENCE) == [Action.DRAFT, Action.END]


@pytest.mark.parametrize(("sound_ms", "wait"), [(20, 280), (100, 440), (400, 840)])
def test_a_sound_holds_the_end_of_the_turn_and_a_long_one_lingers(sound_ms, wait):
    turns = TurnTaker(Policy())
    pause_after(SENTENCE, turns)
    assert hear(turns, QUIET, 180) + hear(turns, SOUND, sound_ms) == []
    assert silence_until_the_end(turns) == wait


def test_a_sound_that_never_stops_does_not_hold_the_turn_for_ever():
    turns = TurnTaker(Policy())
    pause_after(SENTENCE, turns)
    assert (hear(turns, SOUND, 1000), hear(turns, SOUND, 20)) == ([], [Action.END])


def test_the_ladder_during_a_reply():
    turns = over_a_reply()
    assert (hear(turns, SOUND, 40), turns.hold) == ([], Hold.DUCK)
    assert (hear(turns, SPEECH, 80), turns.hold) == ([], Hold.CATCH)
    assert (hear(turns, SPEECH, 1900), turns.hold) == ([], Hold.PAUSE)
    assert hear(turns, SPEECH, 20) == [Action.OPEN, Action.INTERRUPT]


def test_after_a_blip_the_voice_is_back_at_once():
    turns = over_a_reply()
    hear(turns, SPEECH, 60)
    assert (hear(turns, QUIET, 20), turns.hold) == ([], Hold.DUCK)


@pytest.mark.parametrize(
    ("caption", "ends"), [("But what about", True), ("Yeah, okay", False), ("Ha ha", False)]
)
def test_speech_that_goes_on_is_judged_by_its_captions(caption, ends):
    turns = over_a_reply()
    hear(turns, SPEECH, 600)
    turns.captioned(caption)
    assert hear(turns, SPEECH, 180) == []
    assert (Action.INTERRUPT in hear(turns, SPEECH, 20)) == ends


@pytest.mark.parametrize(
    ("text", "expects_answer", "ends"),
    [("Okay.", False, False), ("Okay.", True, True), ("Um.", True, False), ("Okay, stop.", False, True)],
)
def test_an_acknowledgement_is_a_turn_where_an_answer_is_expected(text, expects_answer, ends):
    actions = pause_after(Transcript(text), over_a_reply(expects_answer=expects_answer))
    assert (Action.INTERRUPT in actions) == ends


WORDS = st.sampled_from([Transcript(""), Transcript("okay", 1), Transcript("stop", 1), Transcript("and", 0)])
FRAMES = st.tuples(st.sampled_from(Activity), st.integers(1, 50))
STEPS = st.lists(FRAMES | WORDS | st.booleans() | st.sampled_from([None, 0.0, 700.0, "wait"]), max_size=30)
POLICIES = st.builds(Policy, interruptible=st.booleans(), consults=st.booleans())


@given(STEPS, POLICIES, WORDS)
def test_whatever_happens_each_turn_opens_and_ends_once_and_nothing_jams(steps, policy, last_words):
    turns = TurnTaker(policy)
    actions = []
    for step in [*steps, (QUIET, 5), last_words, (QUIET, 110)]:
        match step:
            case bool():
                turns.replying = step
            case Transcript():
                actions += turns.transcribed(step)
            case str():
                turns.captioned(step)
            case None | float():
                actions += turns.advised(step)
            case (activity, frames):
                heard = hear(turns, activity, frames * 20)
                assert activity is not SPEECH or not {Action.END, Action.DISMISS} & set(heard)
                actions += heard
        assert turns.replying or turns.hold is Hold.NONE
    assert turns.hold is Hold.NONE
    turns.replying = False
    actions += hear(turns, QUIET, 20)
    floor = [action for action in actions if action in (Action.OPEN, Action.END)]
    assert floor == [Action.OPEN, Action.END] * (len(floor) // 2)
    assert policy.interruptible or Action.INTERRUPT not in actions
