"""What a caller would notice, from the audio alone. docs/probe.md explains each rule.

`sounds` are the stretches in which the agent was audible, in order. Where the audio leaves a doubt, it
counts against the agent.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import FRAME_MS, SILENT_DB, Framer, Samples, level_db, samples_in, silence
from antiphon.probe.timeline import FRAME, Span

BELOW_PEAK_DB, ABOVE_FLOOR_DB = 30.0, 10.0
CLICK = 0.1  # sounds less than this apart are one burst, and a burst shorter than this is no word
STALL = 0.5  # a gap this long...
OPENING = 1.0  # ...this soon after the first sound means that the answer had not really begun
GAVE_WAY = 0.3  # the quiet that ends a reply which began too early
LONGEST_PAUSE = 0.6  # between two sentences of one reply


@dataclass(frozen=True)
class Turn:
    speech: Span  # the caller's
    reply: Span | None  # the agent's final one
    cut_in: bool

    @property
    def latency(self) -> float:
        """Voice to voice, in seconds."""
        return self.reply.start - self.speech.end if self.reply else math.inf


def find_speech(samples: Samples, rate: int) -> Span | None:
    """From the first to the last 20 ms within 30 dB of the peak and 10 dB above the noise floor."""
    length = samples_in(FRAME_MS, rate)
    frames = Framer(length).push(np.concatenate([samples, silence(-len(samples) % length)]))
    levels = np.array([level_db(frame) for frame in frames])
    if not frames or levels.max() == SILENT_DB:
        return None
    # Digital silence is padding, and says nothing of the noise in the recording.
    above_floor = np.percentile(levels[levels > SILENT_DB], 10) + ABOVE_FLOOR_DB
    is_steady = levels.max() < above_floor  # such as a tone, which is its own floor
    threshold = max(levels.max() - BELOW_PEAK_DB, SILENT_DB if is_steady else above_floor)
    spoken = np.flatnonzero(levels >= threshold)
    return Span(int(spoken[0]) * FRAME, (int(spoken[-1]) + 1) * FRAME)


def measure_turn(speech: Span, sounds: Sequence[Span]) -> Turn:
    """`sounds` must stop short of the next turn."""
    early = [sound for sound in sounds if sound.end > speech.start and sound.start < speech.end]
    too_early_until = _end_of_run(early[-1], sounds, GAVE_WAY) if early else speech.end
    bursts = _joined([sound for sound in sounds if sound.start >= too_early_until], CLICK)
    words = [burst for burst in bursts if _lasts(burst, CLICK)]
    phrases = _joined(words, STALL)
    while len(phrases) > 1 and not _lasts(phrases[0], OPENING):
        del phrases[0]
    reply = Span(phrases[0].start, phrases[-1].end) if phrases else None
    return Turn(speech, reply, cut_in=bool(early))


def time_to_silence(
    interruption: Span, sounds: Sequence[Span], longest_pause: float = LONGEST_PAUSE
) -> float | None:
    """From the onset of the interrupting speech to the last audible sound of the reply, in seconds.

    Sound that comes back within `longest_pause`, or before the caller has finished, is the same reply going
    on. None if the agent made no sound after the onset: that shows nothing of how fast it stops.
    """
    begun = [sound for sound in sounds if sound.start < interruption.end]
    silent_from = _end_of_run(begun[-1], sounds, longest_pause) if begun else -math.inf
    return silent_from - interruption.start if silent_from > interruption.start else None


def gaps(reply: Span, sounds: Sequence[Span], at_least: float = FRAME) -> list[Span]:
    """The silences inside a reply."""
    inside = [sound for sound in sounds if sound.end > reply.start and sound.start < reply.end]
    return [Span(a.end, b.start) for a, b in itertools.pairwise(_joined(inside, at_least))]


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank: always a value that was measured, so an infinite one stays infinite."""
    return sorted(values)[max(math.ceil(len(values) * percent / 100), 1) - 1]


def _joined(sounds: Sequence[Span], apart: float) -> list[Span]:
    """Join the sounds that are less than `apart` from each other."""
    runs: list[Span] = []
    for sound in sounds:
        goes_on = runs and not _lasts(Span(runs[-1].end, sound.start), apart)
        runs.append(Span(runs.pop().start, sound.end) if goes_on else sound)
    return runs


def _end_of_run(sound: Span, sounds: Sequence[Span], apart: float) -> float:
    return next(run.end for run in _joined(sounds, apart) if run.end >= sound.end)


def _lasts(span: Span, seconds: float) -> bool:
    return span.seconds > seconds - 1e-6  # five frames are 100 ms however they were rounded
