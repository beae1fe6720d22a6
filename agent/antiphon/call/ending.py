"""How long to wait at a pause before taking it for the end of the turn. See docs/turn-taking.md."""

from dataclasses import dataclass, field

from antiphon.audio.pcm import Samples, silence
from antiphon.call.wording import has_a_question, wording, words_in

# Where the words say that more is coming, the wait is at least:
UNFINISHED_MS = 1200
DICTATION_MS = 1000
FEW_WORDS_MS, FEW_WORDS = 700, 2
SURE = 0.8  # above this, Whisper's finality no longer tells an ending from a pause


@dataclass(frozen=True)
class Pause:
    """What is known when the caller falls silent."""

    text: str  # all of the turn so far
    finality: float = 0.0  # Whisper's probability that a sentence ends here
    cadence: float = 0.0  # from 0 for a level voice, to 1 for one that has sunk and faded
    earlier_pauses_ms: tuple[int, ...] = ()  # in this turn
    agent_said: str = ""  # its last message
    language: str = "en"
    audio: Samples = field(default_factory=lambda: silence(0), repr=False)  # the last 8 s at most, at 16 kHz


@dataclass(frozen=True)
class Weights:
    """In milliseconds."""

    shortest: float
    open_sentence: float
    level_voice: float


FITTED = Weights(shortest=240, open_sentence=600, level_voice=40)  # by `python -m bench.endings fit`


def wait_ms(pause: Pause, weights: Weights = FITTED) -> float:
    """Each doubt adds to the wait, in any language. The words can then overrule it."""
    language = wording(pause.language)
    if language.is_closing(pause.text) and not language.is_unfinished(pause.text, pause.finality):
        return weights.shortest
    graded = (
        weights.shortest
        + weights.open_sentence * max(0, 1 - pause.finality / SURE)
        + weights.level_voice * (1 - pause.cadence)
    )
    return max(graded, _least_wait_ms(pause))


def hands_over(pause: Pause) -> bool:
    """After a question or a farewell, even a slow speaker expects an answer."""
    return has_a_question(pause.text[-1:]) or wording(pause.language).is_closing(pause.text)


def _least_wait_ms(pause: Pause) -> int:
    language, text = wording(pause.language), pause.text
    if language.is_unfinished(text, pause.finality) or language.is_opening(text, pause.agent_said):
        return UNFINISHED_MS
    if language.ends_in_digits(text) or language.asks_for_dictation(pause.agent_said):
        return DICTATION_MS
    is_few = len(words_in(text)) <= FEW_WORDS
    return FEW_WORDS_MS if is_few and not has_a_question(pause.agent_said.rstrip()[-1:]) else 0
