"""The times of a reply's words, for a voice that gives none.

A word is timed only when playout reaches it, by the best that is known then: the STT's alignment of the
audio in hand, or beyond that, the pace of the speech. So no audio waits for a word, and no word is late.
"""

import asyncio
import itertools
import logging
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, silence
from antiphon.audio.playout import Tape
from antiphon.audio.resample import resample
from antiphon.inference.scheduler import Lane
from antiphon.listen.stt import STT, Span
from antiphon.speak.text.script import Cue
from antiphon.speak.voice import Speech, Word
from antiphon.speak.words import closing_mark, ends_sentence

log = logging.getLogger(__name__)

STRIDE_S = 1.0  # of new audio between alignments
OVERLAP_S = 0.6  # the end of a window is aligned again, with what follows it
LONGEST_WINDOW_S = 5.0
LEAST_IN_HAND = SPEAK_RATE // 3  # with less, the voice can't spare the time
DRIFT_WORDS = 6  # how far the estimate may have run ahead, where nothing was aligned
QUICKEST_PACE = 0.025  # seconds a beat, which is about a letter
USUAL_PACE = 0.056
USUAL_PACE_BEATS = 40  # how much of this reply it takes to count as much


@dataclass(frozen=True)
class _Spoken:
    text: str
    earliest: float  # the voice had made this much audio before it got the word

    @property
    def beats(self) -> int:
        return len(self.text) + 1

    @property
    def pause_beats(self) -> int:
        return 6 if ends_sentence(self.text) else 3 if closing_mark(self.text) else 0


class Follower:
    """`narrate` gives it the text and the audio, `due` gives the words, and `run` improves their times."""

    def __init__(self, stt: STT, rate: int, tape: Tape) -> None:
        self._stt = stt
        self._rate = rate
        self._tape = tape
        self._audio = silence(0)  # the last window's worth
        self._made_s = 0.0
        self._finished = False
        self._wanted = asyncio.Event()

        self._cues: deque[tuple[str, int, int]] = deque()  # not yet given: written text, and its spoken words
        self._spoken: list[_Spoken] = []
        self._spans: list[Span] = []  # of the first of them
        self._aligned = 0  # the spans after these are estimates
        self._aligned_s = self._tried_s = self._given_s = 0.0
        self._anchor, self._anchor_s = 0, 0.0  # the word with which the next window begins
        self._paced_s, self._paced_beats = USUAL_PACE * USUAL_PACE_BEATS, USUAL_PACE_BEATS

    @property
    def has_words(self) -> bool:
        return bool(self._cues)

    def expect(self, cues: Iterable[Cue]) -> str:
        text = ""
        for cue in cues:
            first, space = len(self._spoken), " " * cue.spoken.endswith(" ")
            self._spoken += (_Spoken(space + word, self._made_s) for word in cue.spoken.split())
            if cue.written:
                self._cues.append((cue.written, first, len(self._spoken)))
            text += cue.spoken
        return text

    def time(self, speech: Speech) -> tuple[Word, ...]:
        self._audio = np.concatenate([self._audio, speech.samples])[-round(LONGEST_WINDOW_S * self._rate) :]
        self._made_s += len(speech.samples) / self._rate
        return ()

    def rest(self) -> tuple[Word, ...]:
        """The voice has said it all, so what is left of the text must fit what is left of the audio."""
        self._finished = True
        del self._spans[max(self._aligned, self._cues[0][1] if self._cues else 0) :]
        return ()

    def due(self) -> list[Word]:
        """Call after each frame. Gives the words that have now begun."""
        tape = self._tape
        if tape.complete:
            ready = self._made_s > self._tried_s
        else:
            ready = self._made_s >= self._tried_s + STRIDE_S and tape.in_hand >= LEAST_IN_HAND
        if ready and tape.reached:
            self._wanted.set()

        reached_s = math.inf if self._finished and tape.played_out else tape.reached / SPEAK_RATE
        words = []
        while self._cues:
            written, first, after = self._cues[0]
            end = self._span(after - 1)[1] if after else 0.0
            start = max(self._span(first)[0] if first < after else end, self._given_s)
            if start >= reached_s:
                break
            self._cues.popleft()
            self._given_s = start
            words.append(Word(written, start, max(start, end)))
        return words

    async def run(self, lane: Lane) -> None:
        try:
            while not self._tape.complete or self._made_s > self._tried_s:
                await self._wanted.wait()
                await lane.run(lambda: None)  # by the time there is a turn, more audio may be in hand
                await self._align(lane)
                self._wanted.clear()
        except Exception:
            log.exception("Aligning a reply's words failed, so their times are estimated")

    async def _align(self, lane: Lane) -> None:
        first, end_s = self._anchor, self._made_s
        start_s = max(self._anchor_s, end_s - LONGEST_WINDOW_S)
        if start_s > self._anchor_s:  # the trail is lost, so start from the estimate
            while first + DRIFT_WORDS < len(self._spoken) and self._span(first + DRIFT_WORDS)[0] < start_s:
                first += 1
        self._tried_s = end_s
        window = self._audio[max(0, len(self._audio) - round((end_s - start_s) * self._rate)) :]
        words, beats = [], 0
        for word in self._spoken[first:]:
            if beats * QUICKEST_PACE > end_s - start_s:
                break
            words.append(word.text)
            beats += word.beats
        if spans := await self._stt.align(words, resample(window, self._rate, LISTEN_RATE), lane):
            self._adopt(first, [(start_s + start, start_s + end) for start, end in spans], end_s)

    def _adopt(self, first: int, spans: list[Span], end_s: float) -> None:
        if spans[-1][1] > end_s - 0.1 and not (self._finished and end_s == self._made_s):
            end_s, _ = spans.pop()  # that word is cut short
        self._span(first)
        self._spans[first:] = spans
        self._aligned, self._aligned_s = len(self._spans), end_s

        # The next window begins a little back, at the widest gap between words, so as not to cut into one.
        borders = [
            (start - end, index, max(end, start - 0.1))
            for index, ((_, end), (start, _)) in enumerate(itertools.pairwise(spans), first + 1)
            if start < end_s - OVERLAP_S
        ]
        if borders:
            _, anchor, anchor_s = max(borders[-3:])
            self._paced_s += anchor_s - self._anchor_s
            self._paced_beats += _beats(self._spoken[self._anchor : anchor])
            self._anchor, self._anchor_s = anchor, anchor_s

    def _span(self, index: int) -> Span:
        while (count := len(self._spans)) <= index:
            word = self._spoken[count]
            pause = self._spoken[count - 1].pause_beats if count else 0
            after = self._spans[-1][1] if count else 0.0
            pace = self._paced_s / self._paced_beats
            if self._finished:
                pace = max(0, self._made_s - after) / (pause + _beats(self._spoken[count:]))
            start = max(after + pause * pace, word.earliest, self._aligned_s)
            self._spans.append((start, start + word.beats * pace))
        return self._spans[index]


def _beats(words: Iterable[_Spoken]) -> int:
    return sum(word.beats + word.pause_beats for word in words)
