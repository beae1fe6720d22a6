"""Joining windows into one stretch of speech.

Windows are joined before they are sound. Each is encoded within its sentence, and only its own frames
are added to those already spoken. The decoder then runs across the join as across any other place.
"""

import numpy as np

from antiphon.audio.pcm import Samples, crossfade, ramp, samples_in, silence
from antiphon.speak.piper.model import CONTEXT, Frames, PiperModel
from antiphon.speak.piper.phonemes import phonemize
from antiphon.speak.piper.polish import GapCutter, from_onset, limit
from antiphon.speak.voice import Speech, Word
from antiphon.speak.windows import Window
from antiphon.speak.words import closing_mark, has_sound

CROSSFADE_MS = 10
SENTENCE_PAUSE_MS = 120  # on top of the silence with which a voice ends a sentence
FEWEST_OPENING_FRAMES = 4  # they last until the next step is done

# Stands in for the rest of an unfinished sentence, so that the last word known gets no closing melody.
# It is never heard. It is a number because espeak reads those in every language.
SEQUEL = " 21."


class Utterance:
    """Takes turns: `add` a window, then `render` while it is unfinished. Both run the model."""

    def __init__(self, model: PiperModel, gain: float) -> None:
        self._model = model
        self._gain = gain
        self._rate = model.config.sample_rate
        self._hop = model.config.hop_length
        self._gaps = GapCutter(self._hop, self._rate)
        self._overlap = silence(0)  # how the last stretch would have gone on
        self._spoken = 0  # in samples
        self._timed = 0.0  # when the last word handed out ends

        self._frames: Frames | None = None  # a few already spoken, the window's own, then its look-ahead
        self._next = self._end = 0  # those still to speak
        self._pauses: set[int] = set()  # those at punctuation
        self._words: list[tuple[str, int, int]] = []  # not yet handed out, with their frames
        self._ends_sentence = False

    @property
    def unfinished(self) -> bool:
        return self._next < self._end or bool(self._words)

    def add(self, window: Window) -> None:
        self._ends_sentence = window.ends_sentence
        if not any(map(has_sound, window.words)):
            self._words = [(word, self._end, self._end) for word in window.words]
            return
        sentence = [*window.before, *window.words, *window.after, *[SEQUEL] * window.unfinished]
        encoding = self._model.encode(phonemize(sentence, self._model.config.espeak_voice))
        first, last = len(window.before), len(window.before) + len(window.words)
        shift = self._splice(encoding.frames, encoding.cuts[first])
        end = encoding.frames.shape[1] + shift
        self._end = end if window.ends_sentence else encoding.cuts[last] + shift

        timed = [(word, a + shift, b + shift) for word, (a, b) in zip(sentence, encoding.spans, strict=True)]
        self._words = timed[first:last]
        resumptions = [*(start for _, start, _ in timed[1:]), end]
        self._pauses = {
            frame
            for (word, _, stop), resumption in zip(timed, resumptions, strict=True)
            for frame in range(stop, resumption + 1)
            if closing_mark(word)
        }

    def render(self, most_frames: int) -> Speech:
        """The window's next stretch. The first that has any sound carries its words."""
        samples = self._advance(most_frames) if self._spoken else self._open(most_frames)
        self._spoken += len(samples)
        done = self._next == self._end
        words = self._time_words() if self._spoken or done else ()
        if done and self._ends_sentence:
            samples = np.concatenate([samples, self.close_sentence()])
        return Speech(samples, words)

    def close_sentence(self) -> Samples:
        """Fade out whatever was cut short, and pause."""
        if self._frames is None:
            return silence(0)
        fade = self._overlap * ramp(1, 0, len(self._overlap))
        samples = np.concatenate([fade, silence(samples_in(SENTENCE_PAUSE_MS, self._rate))])
        self._frames, self._overlap = None, silence(0)
        self._gaps = GapCutter(self._hop, self._rate)
        self._spoken += len(samples)
        return samples

    def _splice(self, frames: Frames, cut: int) -> int:
        """Go on with `frames` from `cut`, in place of the old look-ahead. Returns how far they moved."""
        if self._frames is None:
            self._frames, self._next = frames, 0
            return 0
        spoken = self._frames[:, : self._end][:, -CONTEXT:]
        self._frames, self._next = np.concatenate([spoken, frames[:, cut:]], axis=1), spoken.shape[1]
        return int(self._next - cut)

    def _open(self, most_frames: int) -> Samples:
        """The start of the utterance, from its first sound."""
        _, first_word_start, _ = self._words[0]
        samples = from_onset(self._advance(max(first_word_start - self._next, 0) + most_frames), self._rate)
        if 0 < len(samples) < FEWEST_OPENING_FRAMES * self._hop:
            return np.concatenate([samples, self._advance(FEWEST_OPENING_FRAMES)])
        return samples

    def _advance(self, most_frames: int) -> Samples:
        start, end = self._next, min(self._next + most_frames, self._end)
        if self._frames is None or start == end:
            return silence(0)
        samples = limit(self._model.decode(self._frames, start, end + 1) * self._gain)
        samples[: len(self._overlap)] = crossfade(self._overlap, samples[: len(self._overlap)])
        samples, beyond = np.split(samples, [(end - start) * self._hop])
        self._next, self._overlap = end, beyond[: samples_in(CROSSFADE_MS, self._rate)]
        return self._gaps.cut(samples, start, self._pauses)

    def _time_words(self) -> tuple[Word, ...]:
        def seconds(frame: int) -> float:
            self._timed = max((self._spoken + (frame - self._next) * self._hop) / self._rate, self._timed)
            return self._timed

        words, self._words = self._words, []
        return tuple(Word(text, seconds(start), seconds(end)) for text, start, end in words)
