"""The models, loaded once and shared by every call."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from antiphon.errors import AntiphonError, first_line
from antiphon.inference.scheduler import Scheduler
from antiphon.listen.silero import Silero
from antiphon.listen.stt import STT
from antiphon.listen.whisper import Whisper
from antiphon.paths import cache_folder
from antiphon.settings import Settings
from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice
from antiphon.speak.voice import Voice
from antiphon.think.llm import LLM
from antiphon.think.load import is_local_model, load_llm

log = logging.getLogger(__name__)


@dataclass
class Models:
    stt: STT
    llm: LLM
    voice: Voice
    vad: Silero = field(default_factory=Silero)
    scheduler: Scheduler = field(default_factory=Scheduler)
    _other_voices: dict[str, Voice] = field(default_factory=dict)
    _loading: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Download, convert and warm up whatever needs it."""
        stt, voice = load_speech_models(settings)
        return cls(stt, load_language_model(settings), voice)

    def loaded_voice(self, name: str) -> Voice | None:
        return self.voice if name == self.voice.name else self._other_voices.get(name)

    async def load_voice(self, name: str) -> Voice:
        async with self._loading:
            if name not in self._other_voices:
                self._other_voices[name] = await asyncio.to_thread(load_voice, name)
        return self._other_voices[name]

    async def close(self) -> None:
        await self.llm.close()
        self.scheduler.close()
        self.vad.close()


def load_speech_models(settings: Settings) -> tuple[STT, Voice]:
    voice = load_voice(settings.voice or DEFAULT_VOICE)
    with _loading(settings.stt):
        stt = Whisper(settings.stt, settings.language)
    if voice.language != settings.language:
        log.warning(
            "The voice %s is not made for %r. Choose one with --voice.", voice.name, settings.language
        )
    return stt, voice


def load_language_model(settings: Settings) -> LLM:
    # A plug-in's traceback is its author's best help.
    with _loading(settings.llm) if is_local_model(settings.llm) else contextlib.nullcontext():
        return load_llm(
            settings.llm,
            model=settings.llm_model,
            instructions=settings.instructions,
            kept_tokens=settings.context_tokens,
        )


@contextlib.contextmanager
def _loading(name: object) -> Iterator[None]:
    """A model's files can be wrong in more ways than its loader foresees."""
    try:
        yield
    except AntiphonError:
        raise
    except Exception as error:
        raise AntiphonError(
            f"Can't load {name} ({type(error).__name__}: {first_line(error)}). "
            f"Choose another model, or if it has worked before, delete {cache_folder()}."
        ) from error
