"""The models, loaded once and shared by every call."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass, field
from typing import Self

from antiphon.errors import loading
from antiphon.inference.device import find_device
from antiphon.inference.scheduler import Scheduler
from antiphon.listen.silero import Silero
from antiphon.listen.stt import STT
from antiphon.listen.whisper import Whisper
from antiphon.settings import Settings
from antiphon.speak.catalogue import load_chosen_voice, load_voice
from antiphon.speak.voice import Voice, VoiceOptions
from antiphon.think.llm import LLM
from antiphon.think.load import is_local_model, load_llm

log = logging.getLogger(__name__)


@dataclass
class Models:
    stt: STT
    llm: LLM
    voice: Voice
    voice_options: VoiceOptions = field(default_factory=VoiceOptions)
    vad: Silero = field(default_factory=Silero)
    scheduler: Scheduler = field(default_factory=Scheduler)
    _other_voices: dict[str, Voice] = field(default_factory=dict)
    _loads: dict[str, asyncio.Future[Voice]] = field(default_factory=dict)

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Download, convert and warm up whatever needs it."""
        stt, voice = load_speech_models(settings)
        return cls(stt, load_language_model(settings), voice, settings.voice_options)

    def loaded_voice(self, name: str) -> Voice | None:
        return self.voice if name == self.voice.name else self._other_voices.get(name)

    async def load_voice(self, name: str) -> Voice:
        """A thread can't be cancelled, so a load outlives whoever asked, and the next to ask joins it."""

        def on_done(load: asyncio.Future[Voice]) -> None:
            del self._loads[name]
            if not load.exception():
                self._other_voices[name] = load.result()

        if voice := self.loaded_voice(name):
            return voice
        if name not in self._loads:
            loop = asyncio.get_running_loop()
            self._loads[name] = loop.run_in_executor(None, load_voice, name, self.voice_options)
            self._loads[name].add_done_callback(on_done)
        return await asyncio.shield(self._loads[name])

    async def close(self) -> None:
        await self.llm.close()
        self.scheduler.close()
        self.vad.close()


def load_speech_models(settings: Settings) -> tuple[STT, Voice]:
    voice = load_chosen_voice(settings.voice, settings.language, settings.voice_options)
    with loading(settings.stt):
        stt = Whisper(settings.stt, settings.language, _cuda_or_cpu(settings))
    if voice.language != settings.language:
        log.warning(
            "The voice %s is not made for %r. Choose one with --voice.", voice.name, settings.language
        )
    return stt, voice


def load_language_model(settings: Settings) -> LLM:
    # A plug-in's traceback is its author's best help.
    with loading(settings.llm) if is_local_model(settings.llm) else contextlib.nullcontext():
        return load_llm(
            settings.llm,
            model=settings.llm_model,
            instructions=settings.instructions,
            kept_tokens=settings.context_tokens,
            device=_cuda_or_cpu(settings),
            calls=settings.max_calls,
        )


def _cuda_or_cpu(settings: Settings) -> str:
    """On a Mac, Whisper and the LLM keep their 8-bit CPU path."""
    return "cuda" if find_device(settings.device) == "cuda" else "cpu"
