"""Keeping the agent from hearing itself. The clocks are the counts of samples played and heard.

Until an echo has been found, and while the agent is silent, the caller's frames pass as they are.
"""

from typing import NamedTuple

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Samples, level_db, samples_in, silence
from antiphon.listen.echo_canceller import AHEAD, SPAN, Canceller
from antiphon.listen.echo_delay import LONGEST_DELAY, DelayFinder
from antiphon.listen.echo_doubt import Doubt
from antiphon.listen.echo_spectra import HOP, WINDOW, Background, Synthesis, power_of, spectrum_of

KEPT = LONGEST_DELAY + samples_in(600, LISTEN_RATE)  # by then a room has fallen silent too
GAIN_MARGIN_DB = 12  # over the echo as it was found


class Cleaned(NamedTuple):
    frame: Samples
    may_be_echo: bool = False  # what is left of it
    follows_echo: bool = False  # the frames just before it were echo, and passed before that was known


class EchoFilter:
    def __init__(self) -> None:
        self.lag = 0  # as in `echo_delay`
        self._played = silence(KEPT)
        self._played_count = self._heard_count = 0
        self._heard = silence(SPAN - AHEAD)
        self._background = Background()
        self._finder = DelayFinder()
        self._canceller: Canceller | None = None  # once an echo has been found
        self._doubt = Doubt()
        self._most_gain = 1.0  # a sound louder than this, in power over what was played, is no echo
        self._synthesis: Synthesis | None = None  # while the canceller is in the way

    def play(self, samples: Samples) -> None:
        """Take what goes out to the caller, silence included, at LISTEN_RATE."""
        self._played = np.concatenate([self._played, samples])[-KEPT:]
        self._played_count += len(samples)
        self._finder.play(samples)
        self._doubt.play(samples)

    def clean(self, frame: Samples) -> Cleaned:
        """Take the caller's next 20 ms, and give 20 ms without the echo."""
        self._heard_count += HOP
        self._heard = np.concatenate([self._heard[HOP:], frame])
        heard, noise = spectrum_of(self._heard[-WINDOW:]), self._background
        self._finder.hear(heard * noise.is_exceeded(heard))
        if self._canceller and self._canceller.has_lost_the_echo and not self._canceller.hears_more:
            self._canceller = None
        # Stepping out of the way skips a frame, so it waits for quiet.
        if self._canceller and (self._played.any() or (self._synthesis and self._canceller.hears_more)):
            self._synthesis = self._synthesis or Synthesis()
            cleaned = self._synthesis.push(self._canceller.clean(heard, self._played_at_lag(), noise))
            unexplained = self._canceller.hears_more
            self._doubt.hear_leftover(self._canceller.sound_frames)
        else:
            self._synthesis, cleaned = None, frame
            unexplained = power_of(heard).sum() > 2 * noise.power.sum()
            noise.hear(power_of(heard))
            self._doubt.hear_untreated(level_db(frame))
        loudest = np.square(self._played[-LONGEST_DELAY:]).reshape(-1, HOP).mean(1).max()
        was_unknown = not self._canceller
        if loudest and unexplained:
            self._look_for_echo()
        may_be_echo = self._doubt.stands and bool(np.square(frame).mean() < loudest * self._most_gain)
        return Cleaned(cleaned, may_be_echo, follows_echo=was_unknown and bool(self._canceller))

    def _look_for_echo(self) -> None:
        match = self._finder.best_match(self.lag if self._canceller else None)
        if not match or not self._doubt.weigh(match):
            return
        self.lag = match.lag
        gain_db = level_db(self._heard) - level_db(self._played_at_lag()[:-AHEAD])
        if self._canceller:
            self._canceller.unsettle()
        else:
            self._canceller = Canceller(coupling=10 ** (min(gain_db, 0) / 10))
            self._most_gain = 10 ** (min(gain_db + GAIN_MARGIN_DB, 0) / 10)

    def _played_at_lag(self) -> Samples:
        """What the canceller needs for this frame. A stall can put it outside what is kept."""
        end = self._heard_count - self.lag + AHEAD - (self._played_count - KEPT)
        kept = self._played[max(end - SPAN, 0) : max(end, 0)]
        before = min(max(SPAN - end, 0), SPAN)
        return np.concatenate([silence(before), kept, silence(SPAN - before - len(kept))])
