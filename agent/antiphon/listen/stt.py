"""What a speech-to-text engine has to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from antiphon.audio.pcm import Samples
from antiphon.inference.scheduler import Lane

Span = tuple[float, float]  # a start and an end, in seconds


@dataclass(frozen=True)
class Transcript:
    text: str  # with a space in front, in languages that have spaces, so that transcripts join as they are
    finality: float = 0.0  # the probability that a sentence ends after the last word
    doubt: float = 0.0  # that these words were said: mostly under 1 for speech, and over 1 for a noise
    cadence: float = 0.0  # how far the voice has sunk and faded, which the listener adds

    def __add__(self, later: "Transcript") -> "Transcript":
        return replace(later, text=self.text + later.text) if later.text else self


class STT(Protocol):
    name: str

    async def transcribe(
        self, audio: Samples, lane: Lane, *, before: str = "", guess: str = ""
    ) -> Transcript:
        """Transcribe at most 30 s at 16 kHz.

        `before` is what the caller said up to this audio. A `guess` at its own text may only save time.
        """
        ...

    async def align(self, words: Sequence[str], audio: Samples, lane: Lane) -> list[Span]:
        """When each word sounds, as far as the audio gets with them: at most 7 s at 16 kHz.

        Gives nothing if it can't tell, as when the audio does not say these words.
        """
        ...
