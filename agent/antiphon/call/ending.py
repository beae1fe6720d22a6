"""How long to wait at a pause before taking it for the end of the turn. See docs/turn-taking.md."""

from dataclasses import dataclass, field

from antiphon.audio.pcm import Samples, silence
from antiphon.call.wording import wording, words_in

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
    """The fitted numbers, in milliseconds: `python -m bench.endings fit`."""

    shortest: float = 240
    open_sentence: float = 600
    level_voice: float = 40


class Allowance:
    """The least wait for a caller who has been cut into."""

    MARGIN_MS = 100
    SLOW_SPEAKER_MS = 500
    KEPT = 0.85

    def __init__(self) -> None:
        self.ms = 0.0

    def cut_into(self, pause_ms: int) -> None:
        """The same pause is safe from now on, unless it was too long to wait out at every turn."""
        enough = pause_ms + self.MARGIN_MS
        self.ms = max(self.ms, enough if enough <= UNFINISHED_MS else self.SLOW_SPEAKER_MS)

    def turn_ended(self, longest_pause_ms: int) -> None:
        """It wears off while it isn't needed, so one slip doesn't slow the whole call."""
        if longest_pause_ms < self.ms / 2:
            self.ms *= self.KEPT


def wait_ms(pause: Pause) -> float:
    return max(graded_wait_ms(pause, Weights()), least_wait_ms(pause))


def graded_wait_ms(pause: Pause, weights: Weights) -> float:
    """Each doubt adds to the wait. None of them needs a word list."""
    return (
        weights.shortest
        + weights.open_sentence * max(0, 1 - pause.finality / SURE)
        + weights.level_voice * (1 - pause.cadence)
    )


def least_wait_ms(pause: Pause) -> int:
    language, text = wording(pause.language), pause.text
    if language.is_unfinished(text, pause.finality) or language.is_opening(text, pause.agent_said):
        return UNFINISHED_MS
    if language.ends_in_digits(text) or language.asks_for_dictation(pause.agent_said):
        return DICTATION_MS
    return FEW_WORDS_MS if len(words_in(text)) <= FEW_WORDS else 0
