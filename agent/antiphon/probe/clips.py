"""What the probe says: recordings from a folder, or questions in its own synthesised voice."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE, Samples
from antiphon.audio.resample import resample
from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane, Scheduler, Urgency
from antiphon.probe.measures import find_speech
from antiphon.speak.voice import Voice

AUDIO_SUFFIXES = {".aac", ".aif", ".aiff", ".au", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".oga", ".ogg"}
AUDIO_SUFFIXES |= {".opus", ".wav", ".webm", ".wma"}

QUESTIONS = (
    "What is the capital of France?",
    "How many legs does a spider have?",
    "Can you name a fruit that is yellow?",
    "Which planet is closest to the sun?",
    "What should I have for breakfast?",
    "Tell me the name of a large animal.",
    "How do you say thank you in Spanish?",
    "What do bees make?",
    "Is a tomato a fruit or a vegetable?",
    "Give me one tip for sleeping better.",
    "What colour do you get from blue and yellow?",
    "How many days are there in a week?",
    "Who wrote Romeo and Juliet?",
    "What is the largest ocean on Earth?",
    "Suggest a name for a small black cat.",
    "Which season comes after winter?",
    "What is the opposite of cold?",
    "Where do penguins live?",
    "Name an instrument that has strings.",
    "What is a good drink for a hot day?",
)


@dataclass(frozen=True)
class Clip:
    name: str
    samples: Samples  # at SPEAK_RATE


def read_corpus(folder: Path, pattern: str = "*", limit: int | None = None) -> list[Clip]:
    """The audio files in a folder, or below it, that match a glob, in the order of their names."""
    if not folder.is_dir():
        raise AntiphonError(f"{folder} is not a folder. Give --corpus a folder of audio files.")
    try:
        paths = sorted(path for path in folder.rglob(pattern) if _is_audio(path))
    except (ValueError, NotImplementedError) as error:
        raise AntiphonError(f"Can't use the glob {pattern!r}. Give one such as 'home-*'.") from error
    if not paths:
        raise AntiphonError(f"No audio file in {folder} matches {pattern!r}. Check --corpus and --glob.")
    return [_read_clip(path, str(path.relative_to(folder))) for path in paths[:limit]]


async def synthesise(voice: Voice, texts: Sequence[str] = QUESTIONS) -> list[Clip]:
    """All before the first call, so that the probe's own voice takes no time from the agent."""
    scheduler = Scheduler()
    try:
        return [await _speak(voice, text, scheduler.lane(Urgency.IDLE)) for text in texts]
    finally:
        scheduler.close()


def _is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".") and path.is_file()


def _read_clip(path: Path, name: str) -> Clip:
    samples = read_audio(path, SPEAK_RATE)
    if find_speech(samples, SPEAK_RATE) is None:
        raise AntiphonError(f"{path} is silent. Remove it, or leave it out with --glob.")
    return Clip(name, samples)


async def _speak(voice: Voice, text: str, lane: Lane) -> Clip:
    async def whole_text() -> AsyncIterator[str]:
        yield text

    samples = np.concatenate([speech.samples async for speech in voice.speak(whole_text(), lane)])
    return Clip(text, resample(samples, voice.rate, SPEAK_RATE))
