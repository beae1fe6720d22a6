"""What a text-to-speech engine has to do."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from antiphon.audio.pcm import Samples
from antiphon.inference.scheduler import Lane


@dataclass(frozen=True)
class Word:
    """A piece of text and when it sounds, in seconds from the start of the utterance.

    An utterance's words, joined as they are, give back its text: each carries the space before it.
    """

    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Speech:
    """The next stretch of an utterance. A word comes no later than the samples in which it starts."""

    samples: Samples
    words: tuple[Word, ...] = ()


class Voice(Protocol):
    name: str
    language: str  # "en"
    rate: int

    def speak(self, text: AsyncIterator[str], lane: Lane) -> AsyncGenerator[Speech, None]:
        """Speak text that is still arriving. Text is read and spoken only as stretches are asked for."""
        ...
