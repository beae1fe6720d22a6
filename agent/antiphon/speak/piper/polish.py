"""Tidying what the vocoder gives: no silence at the start, no dead air, no clipping."""

from collections.abc import Container

import numpy as np

from antiphon.audio.pcm import Framer, Samples, level_db, ramp, samples_in, silence

ONSET_DB = -48.0
QUIET_DB = -44.0
LONGEST_GAP_MS = 110  # a plosive's closure is shorter
KNEE = 0.8
CEILING = 0.98


def from_onset(samples: Samples, rate: int) -> Samples:
    """What follows the leading silence, with 5 ms of that to fade in."""
    length = samples_in(5, rate)
    for index, piece in enumerate(Framer(length).push(samples)):
        if level_db(piece) > ONSET_DB:
            samples = samples[max(index - 1, 0) * length :].copy()
            samples[:length] *= ramp(0, 1, length)
            return samples
    return silence(0)


def limit(samples: Samples) -> Samples:
    """Bend the rare peaks above the knee, and leave all else as it is."""
    within = samples.clip(-KNEE, KNEE)
    limited: Samples = within + (CEILING - KNEE) * np.tanh((samples - within) / (CEILING - KNEE))
    return limited


class GapCutter:
    """Shortens any silence that would sound like a stall."""

    def __init__(self, frame_length: int, rate: int) -> None:
        self._frame_length = frame_length
        self._longest = samples_in(LONGEST_GAP_MS, rate)
        self._quiet = 0
        self._pausing = True

    def cut(self, samples: Samples, first_frame: int, pauses: Container[int]) -> Samples:
        """A silence that reaches one of the frames in `pauses` is meant, and stays."""
        frames = samples.reshape(-1, self._frame_length)
        kept = [self._keeps(frame, index in pauses) for index, frame in enumerate(frames, first_frame)]
        return frames[kept].ravel()

    def _keeps(self, frame: Samples, is_pause: bool) -> bool:
        if level_db(frame) > QUIET_DB:
            self._quiet, self._pausing = 0, False
        else:
            self._quiet, self._pausing = self._quiet + len(frame), self._pausing or is_pause
        return self._pausing or self._quiet <= self._longest
