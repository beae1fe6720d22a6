import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.call.allowance import Allowance
from antiphon.call.ending import Pause, wait_ms
from antiphon.call.wording import is_at_a_question, wording

DONE, FEW, DICTATED, UNFINISHED = 240, 700, 1000, 1200


@pytest.mark.parametrize(
    ("language", "text", "wait"),
    [
        ("en", "What time is it?", DONE),
        ("en", "Turn the light on.", DONE),
        ("en", "A mocha with.", UNFINISHED),
        ("en", "I need a card and, um", UNFINISHED),
        ("en", "The total is...", UNFINISHED),
        ("en", "Yes, that is the one, uh-huh.", DONE),
        ("en", "Hi, my name is Ada Byron.", UNFINISHED),
        ("en", "Hi, my name is Ada. What time is it?", DONE),
        ("en", "My number is 555.", DICTATED),
        ("en", "It is four, one, five.", DICTATED),
        ("en", "Call me at 415.", DICTATED),
        ("en", "A table for two.", DONE),
        ("en", "It came to $1,200.50.", DONE),
        ("en", "Dim it by about 50%.", DONE),
        ("en", "Wake me at 7:30.", DONE),
        ("en", "How much is 12 over 4?", DONE),
        ("en", "Thank you.", FEW),
        ("en", "Bye.", DONE),
        ("en", "I said that's all...", UNFINISHED),
        ("en", "Sorry, it's seven.", DICTATED),
        ("en", "Call me at 07.", DICTATED),
        ("th", "ตอนนี้กี่โมงแล้ว", DONE),
        ("de", "Ich steige dann um.", DONE),
        ("de", "Ich möchte einen Kaffee und.", UNFINISHED),
        ("fr", "Je voudrais, euh.", UNFINISHED),
        ("fr", "Bonjour, je m’appelle Zoé.", UNFINISHED),
        ("zh", "我想订一张桌子，但是。", UNFINISHED),
        ("zh", "我的电话是一三八。", DICTATED),
        ("zh", "今天天气怎么样？", DONE),
        ("fi", "Paljonko kello on nyt?", DONE),
        ("fi", "Numeroni on 040.", DICTATED),
        ("hi", "समय क्या है?", DONE),
    ],
)
def test_the_last_words_set_the_least_wait(language, text, wait):
    assert wait_ms(Pause(text, finality=0.9, cadence=1, language=language)) == wait


def test_a_word_that_may_end_a_sentence_does_not_when_whisper_doubts_it():
    assert wait_ms(Pause("Set a timer for", finality=0.1)) == UNFINISHED


@pytest.mark.parametrize(
    ("agent_said", "text", "wait"),
    [
        ("Sure. What is your address?", "It's on Mill Lane.", DICTATED),
        ("I have your address. Anything else?", "That is all.", DONE),
        ("And what is your name?", "My name is Ada Byron.", DONE),
        ("Shall I email it?", "Yes.", DONE),
        ("Please spell your code.", "It is A B C.", DICTATED),
        ("Your code is on its way.", "That is kind of you.", DONE),
    ],
)
def test_the_question_shapes_the_wait_for_its_answer(agent_said, text, wait):
    assert wait_ms(Pause(text, finality=0.9, cadence=1, agent_said=agent_said)) == wait


SHARES = st.floats(0, 1)


@given(st.text(), st.text(), st.sampled_from(["en", "de", "es", "fr", "zh", "fi"]), SHARES, SHARES, SHARES)
def test_the_wait_is_bounded_and_surer_evidence_never_lengthens_it(
    text, said, language, finality, cadence, less
):
    def wait(finality, cadence):
        return wait_ms(Pause(text, finality, cadence, agent_said=said, language=language))

    assert DONE <= wait(finality, cadence) <= wait(finality * less, cadence * less) <= UNFINISHED


@pytest.mark.parametrize(
    ("language", "goes_on", "ends"),
    [
        (
            "en",
            ["Mm-hmm.", "Oh, okay.", "Yeah, I see!", "All right"],
            ["No.", "Stop.", "Uh-uh.", "Yeah, but", "I", "All"],
        ),
        ("fr", ["Oui, d’accord.", "OK"], ["Non.", "Arrête."]),
        ("de", ["Ja, genau.", "Mhm."], ["Nein.", "Stopp."]),
        ("zh", ["嗯嗯，好的。", "對"], ["不对。", "停。"]),
        ("fi", ["Okay.", "Mm."], ["Ei."]),
    ],
)
def test_acknowledgements(language, goes_on, ends):
    assert list(filter(wording(language).is_acknowledgement, goes_on + ends)) == goes_on


def test_only_the_whole_of_a_long_text_can_be_a_noise():
    assert not wording("en").is_noise("That is funny." + " Ha" * 100)


@pytest.mark.parametrize(
    ("heard", "unheard", "expected"),
    [
        ("Shall I book", " it for you?", True),
        ("Shall I book it? It is", " at seven.", True),
        ("Shall I book it? It is at seven, by the window", ".", False),
        ("It is", " at seven. Shall I book it?", False),
    ],
)
def test_a_question_is_open_around_its_end(heard, unheard, expected):
    assert is_at_a_question(heard, unheard) == expected


def test_an_allowance_lasts_while_it_is_needed():
    allowance = Allowance()
    allowance.cut_into(600)
    for _ in range(3):
        allowance.speech(after_pause_ms=500)
        allowance.turn_ended()
    assert allowance.ms == 700
    for _ in range(7):
        allowance.turn_ended()
    assert allowance.ms < DONE


def test_it_takes_two_very_long_pauses_to_earn_a_very_long_wait():
    allowance = Allowance()
    allowance.cut_into(1200)
    assert allowance.ms == 500
    allowance.cut_into(1200)
    assert allowance.ms == 1300


def test_long_fluent_speech_sets_an_allowance_aside_until_the_next_long_pause():
    allowance = Allowance()
    allowance.cut_into(600)
    for _ in range(400):
        assert allowance.ms == 700
        allowance.speech(after_pause_ms=0)
    assert allowance.ms == 0
    allowance.speech(after_pause_ms=400)
    assert allowance.ms == 700
