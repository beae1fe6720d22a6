"""What a text-to-speech engine has to do."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Literal, Protocol, Self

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


@dataclass(frozen=True)
class Sampling:
    """How a diffusion model draws its audio. An engine of another kind takes no notice."""

    solver: Literal["sde", "ode"] = "sde"
    steps: int = 5
    guidance: float = 1.5
    seed: int | None = None


MOST_STEPS = 50
MOST_GUIDANCE = 10.0


@dataclass(frozen=True)
class VoiceOptions:
    """What a VibeVoice preset needs besides itself."""

    vibevoice_model: str = "microsoft/VibeVoice-Realtime-0.5B"
    device: str = "auto"
    streams: int = 1  # at once; any more wait
    sampling: Sampling = Sampling()


class Voice(Protocol):
    name: str
    language: str  # "en"
    rate: int
    times_words: bool  # or its speech comes without words

    def sampled(self, sampling: Sampling) -> Self:
        """The same voice, drawn another way."""
        ...

    def speak(self, text: AsyncIterator[str], lane: Lane) -> AsyncGenerator[Speech, None]:
        """Speak text that is still arriving. Text is read and spoken only as stretches are asked for."""
        ...
