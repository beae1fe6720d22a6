import pytest

from antiphon.audio.pcm import SPEAK_RATE, silence
from antiphon.speak.recital import Recital
from antiphon.speak.voice import Speech
from tests.support import words_of


class Silent:
    language, rate, text = "en", SPEAK_RATE, ""

    async def speak(self, text, lane):
        async for piece in text:
            self.text += piece
            yield Speech(silence(0))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("One.\n~~~\nTwo.\n~~~\nThree.", "one two three"),
        ("Use the <think> tag. Then more.", "use the tag then more"),
        ("One\n```\ntwo <think> three", "one two three"),
        ("If a <b then stop.", "if a then stop"),
        ("<think>no</think>One <a href='x' id=y>two</a>\n~~~py\ncode\n~~~\nthree", "one two three"),
    ],
)
async def test_a_stray_opener_silences_nothing(scheduler, text, said):
    voice = Silent()
    async for _ in Recital(voice, scheduler).audio(text):
        pass
    assert words_of(voice.text) == said.split()
