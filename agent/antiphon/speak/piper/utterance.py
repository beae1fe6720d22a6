"""Joining windows into one stretch of speech.

Windows are joined before they are sound. Each is encoded within its sentence, and only its own frames
are added to those already spoken. The decoder then runs across the join as across any other place.
"""

from itertools import pairwise

import numpy as np

from antiphon.audio.pcm import Samples, crossfade, ramp, samples_in, silence
from antiphon.speak.piper.model import CONTEXT, Frames, PiperModel
from antiphon.speak.piper.phonemes import phonemize
from antiphon.speak.voice import Speech, Word
from antiphon.speak.windows import Window
from antiphon.speak.words import has_sound

CROSSFADE_MS = 10
SENTENCE_PAUSE_MS = 120  # on top of the silence with which a voice ends a sentence
ONSET_LEVEL = 0.004  # the first sample louder than this, about -48 dBFS, starts the utterance
KNEE = 0.8  # louder samples are bent rather than clipped

# Stands in for the rest of an unfinished sentence, so that the last word known gets no closing melody.
# It is never heard. espeak reads digits in every language.
SEQUEL = (" 2", " 7", " 9.")


class Utterance:
    """Takes turns: `add` a window, then `render` until no frames are left. Both run the model."""

    def __init__(self, model: PiperModel, gain: float) -> None:
        self._model = model
        self._gain = gain
        self._rate = model.config.sample_rate
        self._hop = model.config.hop_length
        self._frames: Frames | None = None  # the sentence around the window: spoken, to speak, look-ahead
        self._next = self._end = 0  # the frames still to speak
        self._ends_sentence = False
        self._overlap = silence(0)  # how the last stretch would have gone on
        self._spoken = 0  # in samples
        self._words: list[tuple[str, int, int]] = []  # not yet handed out, with their frames

    @property
    def unfinished(self) -> bool:
        return self._next < self._end or bool(self._words)

    def add(self, window: Window) -> None:
        self._ends_sentence = window.ends_sentence
        if not any(map(has_sound, window.words)):
            self._words = [(word, self._end, self._end) for word in window.words]
            return
        sentence = [*window.before, *window.words, *window.after, *(SEQUEL if window.unfinished else ())]
        encoding = self._model.encode(phonemize(sentence, self._model.config.espeak_voice))
        bounds = encoding.bounds[len(window.before) :][: len(window.words) + 1]
        if self._frames is None:
            self._frames, self._next = encoding.frames, 0
            shift = 0
        else:
            spoken = self._frames[:, : self._end][:, -CONTEXT:]
            self._frames = np.concatenate([spoken, encoding.frames[:, bounds[0] :]], axis=1)
            self._next = spoken.shape[1]
            shift = self._next - bounds[0]
        self._end = self._frames.shape[1] if window.ends_sentence else bounds[-1] + shift
        spans = pairwise(bound + shift for bound in bounds)
        self._words = [(word, *span) for word, span in zip(window.words, spans, strict=True)]

    def render(self, most_frames: int) -> Speech:
        start, self._next = self._next, min(self._next + most_frames, self._end)
        samples = self._decode(start, self._next)
        if not self._spoken:
            samples = _from_onset(samples, self._rate)
        self._spoken += len(samples)
        words = self._time_words() if self._spoken or self._next == self._end else ()
        if self._ends_sentence and self._next == self._end:
            samples = np.concatenate([samples, self.close_sentence()])
        return Speech(samples, words)

    def close_sentence(self) -> Samples:
        """Fade out whatever was cut short, and pause."""
        if self._frames is None:
            return silence(0)
        fade = self._overlap * ramp(1, 0, len(self._overlap))
        samples = np.concatenate([fade, silence(samples_in(SENTENCE_PAUSE_MS, self._rate))])
        self._frames, self._overlap = None, silence(0)
        self._spoken += len(samples)
        return samples

    def _decode(self, start: int, end: int) -> Samples:
        if self._frames is None or start == end:
            return silence(0)
        samples = _limit(self._model.decode(self._frames, start, end + 1) * self._gain)
        samples[: len(self._overlap)] = crossfade(self._overlap, samples[: len(self._overlap)])
        length = (end - start) * self._hop
        self._overlap = samples[length:][: samples_in(CROSSFADE_MS, self._rate)]
        return samples[:length]

    def _time_words(self) -> tuple[Word, ...]:
        def seconds(frame: int) -> float:
            return max(self._spoken + (frame - self._next) * self._hop, 0) / self._rate

        words, self._words = self._words, []
        return tuple(Word(text, seconds(start), seconds(end)) for text, start, end in words)


def _from_onset(samples: Samples, rate: int) -> Samples:
    loud = np.flatnonzero(np.abs(samples) > ONSET_LEVEL)
    if not len(loud):
        return silence(0)
    first = max(loud[0] - samples_in(2, rate), 0)
    samples[first : loud[0]] *= ramp(0, 1, loud[0] - first)
    return samples[first:]


def _limit(samples: Samples) -> Samples:
    within = samples.clip(-KNEE, KNEE)
    room = 0.99 - KNEE
    limited: Samples = within + room * np.tanh((samples - within) / room)
    return limited
