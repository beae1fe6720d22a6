"""A VibeVoice preset as a Voice: text of any length, with guards against the model's known faults."""

import copy
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import Self

import numpy as np
import regex

from antiphon.audio.pcm import Samples, ramp, samples_in
from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane
from antiphon.speak.vibevoice.engine import Noise
from antiphon.speak.vibevoice.load import load_engine
from antiphon.speak.vibevoice.preset import read_preset
from antiphon.speak.vibevoice.text import Passage, Words
from antiphon.speak.voice import Sampling, Speech, VoiceOptions

RATE = 24_000
FADE = samples_in(10, RATE)  # a decoder that starts cold clicks
SLOWEST_FRAMES_A_TOKEN = 2.7  # of the English presets' own prompts
MOST_FRAMES_A_TOKEN = 5  # the model may never find its end
SPARE_FRAMES = 24

_UNREADABLE = regex.compile(r"[^\p{L}\p{M}\p{N}\p{P}\p{Sc}\s+=°]|[\\_*#{}]")
_NEEDLESS_SPACE = regex.compile(r" +(?=[ .,;:!?]|$)")


class VibeVoice:
    rate = RATE
    times_words = False

    def __init__(self, name: str, language: str, preset_file: Path, options: VoiceOptions) -> None:
        self.name = name
        self.language = language
        self.sampling = options.sampling
        preset = read_preset(preset_file)
        self.engine, self._tokenizer = load_engine(options)
        self._preset = preset.to(self.engine.device)
        room = self.engine.limit - max(preset.lengths) - SPARE_FRAMES
        self._most_tokens = room // (1 + MOST_FRAMES_A_TOKEN)
        if not self.engine.model.fits(preset) or self._most_tokens < 1:
            raise AntiphonError(
                f"The voice {name} was not made for {options.vibevoice_model}. Choose another --voice."
            )

    def sampled(self, sampling: Sampling) -> Self:
        voice = copy.copy(self)
        voice.sampling = sampling
        return voice

    async def speak(self, text: AsyncIterator[str], lane: Lane) -> AsyncGenerator[Speech, None]:
        noise = self.engine.noise(self.sampling)
        async with aclosing(Words(text, _readable)) as words:
            while await words.skip_to_sound():
                async with aclosing(self._say(words, noise, lane)) as frames:
                    async for samples in frames:
                        yield Speech(samples)

    async def _say(self, words: Words, noise: Noise, lane: Lane) -> AsyncGenerator[Samples, None]:
        passage, count = Passage(words, self._tokenizer, self._most_tokens), 0
        async with aclosing(
            self.engine.generate(passage.next_window, self._preset, self.sampling, noise, lane)
        ) as frames:
            async for frame in frames:
                count += 1
                samples = frame / max(np.abs(frame).max(), 1)
                if count == 1:
                    samples[:FADE] *= ramp(0, 1, FADE)
                if overran := count >= SPARE_FRAMES + MOST_FRAMES_A_TOKEN * passage.tokens_read:
                    samples[-FADE:] *= ramp(1, 0, FADE)
                yield samples
                if overran:
                    break
        passage.return_unsaid(count / SLOWEST_FRAMES_A_TOKEN)


def _readable(word: str) -> str:
    """The model can't read rare symbols, and has seen few gaps where one was."""
    return _NEEDLESS_SPACE.sub("", _UNREADABLE.sub(" ", word))
