"""A Piper model as a Voice."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import Self

import numpy as np

from antiphon.audio.pcm import FRAME_MS, Framer, level_db, samples_in
from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane
from antiphon.speak.piper.model import PiperModel
from antiphon.speak.piper.phonemes import phonemize
from antiphon.speak.piper.utterance import Utterance
from antiphon.speak.voice import Sampling, Speech
from antiphon.speak.windows import Windows

LEVEL_DB = -19.0  # of the louder half of any voice's speech
FEWEST_FRAMES = 8


class PiperVoice:
    times_words = True

    def __init__(self, name: str, language: str, model_file: Path) -> None:
        self.name = name
        self.language = language
        self.model = PiperModel(model_file)
        self.rate = self.model.config.sample_rate
        self.gain = self._measure_gain()

    def sampled(self, sampling: Sampling) -> Self:
        return self

    async def speak(self, text: AsyncIterator[str], lane: Lane) -> AsyncGenerator[Speech, None]:
        utterance = Utterance(self.model, self.gain)
        async with aclosing(Windows(text)) as windows:
            while window := await windows.next():
                await lane.run(utterance.add, window)
                while utterance.unfinished:
                    speech = await lane.run(utterance.render, self._step(windows.seconds_in_hand))
                    if len(speech.samples) or speech.words:
                        windows.add_audio(len(speech.samples) / self.rate)
                        yield speech
        if len(rest := utterance.close_sentence()):
            yield Speech(rest)

    def _step(self, seconds_in_hand: float) -> int:
        """Short steps are quick and long ones waste less on context: at most double the audio in hand."""
        frames_in_hand = seconds_in_hand * self.rate / self.model.config.hop_length
        return min(FEWEST_FRAMES + round(2 * frames_in_hand), self.model.frames_per_step)

    def _measure_gain(self) -> float:
        """One gain for all that is said, since a stream has no peak to scale by. Also the warm-up."""
        accent = self.model.config.espeak_voice
        try:
            phonemes = phonemize(["1984."], accent)
        except RuntimeError as error:
            raise AntiphonError(f"espeak has no language {accent!r}. Mend {self.name}.onnx.json.") from error
        frames = self.model.encode(phonemes, noise=0).frames
        step = self.model.frames_per_step  # the runtime keeps the memory of its largest run
        starts = range(0, frames.shape[1], step)
        samples = np.concatenate([self.model.decode(frames, start, start + step) for start in starts])
        pieces = sorted(Framer(samples_in(FRAME_MS, self.rate)).push(samples), key=level_db)
        return float(10 ** ((LEVEL_DB - level_db(np.concatenate(pieces[len(pieces) // 2 :]))) / 20))
