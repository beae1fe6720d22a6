import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio.playout import Hold
from antiphon.call.turns import Action, Policy, TurnTaker
from antiphon.listen.gate import Activity
from antiphon.listen.stt import Transcript

QUIET, SOUND, SPEECH = Activity


def hear(turns, activity, ms):
    return [action for _ in range(ms // 20) for action in turns.hear(activity)]


def silence_until_the_end(words, policy):
    turns = TurnTaker(policy)
    assert hear(turns, SPEECH, 500) + hear(turns, QUIET, 60) == [Action.OPEN, Action.TRANSCRIBE]
    assert turns.transcribed(words) == [Action.DRAFT]
    return next(ms for ms in range(80, 5000, 20) if turns.hear(QUIET) == [Action.END])


@pytest.mark.parametrize(
    ("text", "finality", "policy", "wait"),
    [
        ("What time is it?", 0.9, Policy(), 280),
        ("A dark roast.", 0.65, Policy(), 440),
        ("Set a timer for", 0.01, Policy(), 680),
        ("A mocha with.", 0.9, Policy(), 1200),
        ("And, um...", 0.9, Policy(), 1200),
        ("Ich komme um.", 0.9, Policy(language="de"), 280),
        ("What time is it?", 0.9, Policy(patience=2), 560),
        ("A mocha with", 0.0, Policy(fixed_wait_ms=500), 500),
    ],
)
def test_the_wait_follows_the_evidence(text, finality, policy, wait):
    assert silence_until_the_end(Transcript(text, finality), policy) == wait


def test_the_turn_never_ends_before_its_words_are_known():
    turns = TurnTaker(Policy())
    hear(turns, SPEECH, 500)
    assert hear(turns, QUIET, 3000) == [Action.TRANSCRIBE]
    assert turns.transcribed(Transcript("Hello.", 1)) == [Action.DRAFT, Action.END]


def test_a_fresh_sound_holds_the_end_of_the_turn_but_a_lasting_one_does_not():
    turns = TurnTaker(Policy())
    hear(turns, SPEECH, 500)
    hear(turns, QUIET, 240)
    turns.transcribed(Transcript("Hello.", 1))
    assert hear(turns, SOUND, 800) == []
    assert hear(turns, SOUND, 20) == [Action.END]


def test_the_ladder_during_a_reply():
    turns = TurnTaker(Policy())
    turns.replying = True
    assert (hear(turns, SOUND, 40), turns.hold) == ([], Hold.DUCK)
    assert (hear(turns, SPEECH, 780), turns.hold) == ([], Hold.PAUSE)
    assert hear(turns, SPEECH, 20) == [Action.OPEN, Action.INTERRUPT]


WORDS = st.sampled_from([Transcript(""), Transcript("okay", 1), Transcript("stop", 1), Transcript("and", 0)])
STEPS = st.lists(
    st.tuples(st.sampled_from(Activity), st.integers(1, 50)) | WORDS | st.booleans(), max_size=30
)


@given(STEPS, st.booleans(), WORDS)
def test_whatever_happens_each_turn_opens_and_ends_once_and_nothing_jams(steps, interruptible, last_words):
    turns = TurnTaker(Policy(interruptible=interruptible))
    actions = []
    for step in [*steps, (QUIET, 5), last_words, (QUIET, 70)]:
        match step:
            case bool():
                turns.replying = step
            case Transcript():
                actions += turns.transcribed(step)
            case (activity, frames):
                heard = hear(turns, activity, frames * 20)
                assert activity is not SPEECH or not {Action.END, Action.DISMISS} & set(heard)
                actions += heard
    assert turns.hold is Hold.NONE
    turns.replying = False
    actions += hear(turns, QUIET, 20)
    floor = [action for action in actions if action in (Action.OPEN, Action.END)]
    assert floor == [Action.OPEN, Action.END] * (len(floor) // 2)
    assert interruptible or Action.INTERRUPT not in actions
