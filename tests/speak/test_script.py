import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.speak.text.script import Script

MARKUP = [
    ("## Plan\n- **Buy** milk\n- [x] Call Bob\n", "Plan. Buy milk. Call Bob."),
    ("1. Mix\n2) Bake:\n---\n> Enjoy", "one, Mix. two, Bake: Enjoy."),
    ("| Name | Age |\n|---|:-:|\n| Bob | 42 |\n|Al|7|\nDone", "Name, Age. Bob, forty-two. Al, seven. Done."),
    ("Run:\n```python\nprint('hi')  # ~~~\n```\nThen `exit`.", "Run: Then exit."),
    ("Run:\n```\nnever closed", "Run:"),
    ('See [the docs](https://a.io/b_(c) "A title") and ![a cat](x.png)[1].', "See the docs and a cat."),
    ('<b>Bold</b><br>salt &amp; <a href="x y">pepper</a>', "Bold salt and pepper."),
    ("_One_ ~~two~~ snake_case *5*", "One two snake case five."),
    ('Well—maybe - no... (really) "Hello!" she said.', "Well, maybe, no... really Hello! she said."),
    ("It’s ‘fine’", "It's fine."),
    ("\ufeffFirst line\r\n\r\nSecond", "First line. Second."),
    ("word " * 13 + "and\nmore\n\nNext", "word " * 13 + "and more. Next."),
    ("Good 👨‍👩‍👧 day 🇫🇷 :) 👍🏽", "Good day."),
    ("早上好 😀。", "早上好。"),
    ("नमस्ते", "नमस्ते."),
    ("", ""),
    ("*** ... !!! $ % 😀\n---\n", ""),
]
ENGLISH = [
    (
        "Dr. Lee paid $12.75 on 3/4 at 9:05 p.m.",
        "Doctor Lee paid twelve dollars and seventy-five cents on March fourth at nine oh five P.M.",
    ),
    (
        "Write to a.b@example.com or see example.com/help.",
        "Write to A dot B at example dot com or see example dot com slash help.",
    ),
    ("<https://my-site.org/>, main.py", "my dash site dot org, main dot py."),
    ("10.0.0.1:80", "one zero dot zero dot zero dot one colon eight zero."),
    ("$1, €1.01, £0.50, $0.00", "one dollar, one euro and one cent, fifty pence, zero dollars."),
    ("$5 million or $2.5M", "five million dollars or two point five million dollars."),
    ("$1,200.00, -$3", "one thousand two hundred dollars, minus three dollars."),
    ("$5-$10/month", "five dollars to ten dollars per month."),
    ("9:00, 9:00 am, 14:30, 9am-5pm", "nine o'clock, nine A.M, fourteen thirty, nine A.M to five P.M."),
    ("At 9 a.m. Monday or 5 p.m. Then go.", "At nine A.M Monday or five P.M. Then go."),
    ("March 3, 2024 or Jan. 5th", "March third, twenty twenty-four or January fifth."),
    ("3 May 1999", "the third of May nineteen ninety-nine."),
    ("2024-03-04", "March fourth twenty twenty-four."),
    (
        "12/25/2005, 25/12/23",
        "December twenty-fifth two thousand and five, December twenty-fifth twenty-three.",
    ),
    (
        "in 1066, the 1990s, 1914-1918",
        "in ten sixty-six, the nineteen nineties, nineteen fourteen to nineteen eighteen.",
    ),
    ("1200 people", "one thousand two hundred people."),
    ("1st, 22nd, Henry VIII, World War II", "first, twenty-second, Henry the eighth, World War two."),
    (
        "3/4 of it, 1 1/2 tsp, 2½, 24/7",
        "three quarters of it, one and a half teaspoons, two and a half, twenty-four seven.",
    ),
    ("12.5%, 10-20%", "twelve point five percent, ten to twenty percent."),
    (
        "-5°C, 1 kg, 60 mph, 5km",
        "minus five degrees Celsius, one kilogram, sixty miles per hour, five kilometers.",
    ),
    ("6 ft. tall", "six feet tall."),
    ("(555) 123-4567", "five five five, one two three, four five six seven."),
    ("555.123.4567", "five five five, one two three, four five six seven."),
    ("+44 20 7946 0958", "plus four four, two zero, seven nine four six, zero nine five eight."),
    ("Dial 911. Your PIN is 4821.", "Dial nine one one. Your PIN is four eight two one."),
    ("100 200 300", "one hundred two hundred three hundred."),
    (
        "2 + 2 = 4, 5 - 3, 2 * 3, x > 3",
        "two plus two equals four, five minus three, two times three, x is more than three.",
    ),
    ("3.14, .5, 1,000,000, 007", "three point one four, point five, one million, zero zero seven."),
    ("v1.2.3, #1, 50k, MP3", "v one point two point three, number one, fifty thousand, MP three."),
    ("42.", "forty-two."),
    (
        "Mr. Ng, of Main St. in St. Louis, e.g. here",
        "Mister Ng, of Main Street in Saint Louis, for example here.",
    ),
    ("The U.S. Army, etc. It is No. 5. No. Me.", "The U.S Army, et cetera. It is number five. No. Me."),
    ("J. K. Rowling vs. AT&T. So do I. Really.", "J K Rowling versus AT and T. So do I. Really."),
]
REASONING = [
    ("<think>Hm. 2 < 3.</think>Hello.", "Hello."),
    ("Hello. <think>never closed", "Hello. "),
    ("<thinking>a</thinking>\n\nOne <THINK>b</THINK>two", "\n\nOne two"),
    ("a <thin line <thi", "a <thin line <thi"),
]


def cues_of(tokens, language="en"):
    script = Script(language)
    return [cue for token in tokens for cue in script.push(token)] + script.finish()


def spoken(cues):
    return re.sub(r" (?=[,.])", "", "".join(cue.spoken for cue in cues)).strip()


def every_cut(text):
    return [list(text), *([text[:index], text[index:]] for index in range(len(text) + 1))]


@pytest.mark.parametrize(("written", "said"), MARKUP + ENGLISH)
def test_is_said_the_same_at_every_token_boundary(written, said):
    cues = cues_of([written])
    assert spoken(cues) == said
    assert "".join(cue.written for cue in cues) == written
    for tokens in every_cut(written):
        assert cues_of(tokens) == cues


@pytest.mark.parametrize(("written", "answer"), REASONING)
def test_reasoning_is_neither_said_nor_kept(written, answer):
    for tokens in every_cut(written):
        cues = cues_of(tokens)
        assert "".join(cue.written for cue in cues) == answer
        assert spoken(cues) == spoken(cues_of([answer]))


def test_other_languages_keep_their_figures_and_signs():
    written = "**M. Dupont** a payé 12,75 € à 9:05 😀, soit 50 %."
    assert spoken(cues_of(written, "fr")) == "M Dupont a payé 12,75 € à 9:05, soit 50 %."


@pytest.mark.parametrize("text", ["Sure.", "Hello!", "Well,", "今天很好。"])
def test_what_cannot_go_on_is_said_without_another_token(text):
    assert spoken(Script("en").push(text)) == text


@pytest.mark.parametrize("text", ["example.", "Dr.", "$12.", "1,", "Amazon."])
def test_what_may_go_on_waits(text):
    assert Script("en").push(text) == []


def test_what_is_held_back_stays_short():
    script = Script("en")
    cues = [cue for character in "a" * 5000 + " " * 5000 for cue in script.push(character)]
    assert sum(len(cue.written) for cue in cues) >= 10_000 - 400


FRAGMENTS = [
    *"0159.,:;!?$€%/-+*_#|()[]<>@&`'\"\n\r \t。好é😀½²٣\0",
    "Dr", "St", "p.m", "am", "km", "March", "on", "the",
    "million", "1,000", "555", "2024", "```", "](", "<a", "http://", ".com", "Sure", "II", "9" * 40, "  ",
]  # fmt: skip


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25) | st.lists(st.text(max_size=8), max_size=8))
def test_any_text_keeps_its_writing_and_does_not_depend_on_its_tokens(tokens):
    text = "".join(tokens)
    cues = cues_of(tokens)
    assert "".join(cue.written for cue in cues) == text
    assert cues == cues_of([text]) == cues_of(text)
    assert not re.search(r"[0-9*#|`$]", spoken(cues))
