"""Taking an echo out, given what was played at the right delay.

Subtraction gains only about 12 dB, since codecs and a loudspeaker that clips add what was never played. So
the power of the residue is predicted too, and only what stands above it is kept.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon.audio.pcm import FRAME_MS, Samples
from antiphon.listen.echo_spectra import (
    BINS,
    HOP,
    NO_POWER,
    WINDOW,
    Background,
    Power,
    Spectrum,
    blurred,
    phase_of,
    power_of,
    spectrum_of,
)

TAPS = 10  # a frame apart
AHEAD = HOP  # the first tap is early, in case the lag is that of a reflection
SPAN = WINDOW + (TAPS - 1) * HOP

# A sound is more than residue if it exceeds four times the prediction, by this sum of logarithms over bins.
OVER, ENOUGH = 4.0, 6.0
HANGOVER = 160 // FRAME_MS
CUT = 1.5  # times the predicted residue
LIKE_THE_ECHO = 0.4
RATE = 0.15


class Canceller:
    def __init__(self) -> None:
        self.residue = np.zeros(BINS, np.float32)  # the power of echo that the last frame may have kept
        self.sound_frames = 0  # of the present sound that is more than residue
        self._hangover = 0
        self._likeness = 0j
        self._path = _Path()
        self._leak = _Leak()

    @property
    def hears_more(self) -> bool:
        return self._hangover > 0

    @property
    def path_changed(self) -> bool:
        """What is left has the phases of the echo itself, as when the volume is turned up."""
        return self.hears_more and abs(self._likeness) > LIKE_THE_ECHO

    def unsettle(self) -> None:
        """The lag has moved."""
        self._path.unsettle()
        self._hangover = 0

    def clean(self, heard: Spectrum, played: Samples, noise: Background) -> Spectrum:
        """`played` is SPAN long, and ends AHEAD of what was heard."""
        taps = np.ascontiguousarray(spectrum_of(sliding_window_view(played, WINDOW)[::-HOP]).T)
        leak = self._leak.predict(taps)
        echo, unsure = self._path.follow(heard, taps, leak + noise.power)
        left = heard - echo
        self._leak.learn(power_of(left), leak + unsure + noise.power, slowly=self.hears_more)
        # A peak that clips for the first time has taught nothing yet.
        distortion = 0.01 * blurred(power_of(echo), 21) + 0.002 * power_of(echo).mean()
        self.residue = leak + unsure + distortion

        power = np.minimum(power_of(left), power_of(heard))
        noise.hear(power)
        self._note_sound(power / (self.residue + noise.power))
        self._note_likeness((left * echo.conj())[noise.is_exceeded(left) & noise.is_exceeded(echo)])
        if self.hears_more:
            kept = np.maximum(1 - CUT * self.residue / (power + NO_POWER), 0)
        else:
            kept = noise.power / (noise.power + 10 * self.residue)
        # Holes in the noise would lower the gate's floor, and the noise would then pass for a sound.
        cleaned: Spectrum = left * kept + noise.imitation() * np.sqrt(1 - kept**2)
        return cleaned

    def _note_sound(self, excess: Power) -> None:
        is_more = bool(np.log(np.maximum(blurred(excess, 5) / OVER, 1))[4:].sum() > ENOUGH)
        self._hangover = HANGOVER if is_more else max(self._hangover - 1, 0)
        self.sound_frames = self.sound_frames + is_more if self.hears_more else 0

    def _note_likeness(self, cross: Spectrum) -> None:
        self._likeness += 0.4 * (complex(phase_of(cross).sum()) / (len(cross) + 20) - self._likeness)
        if self.path_changed:
            self._path.unsettle()


class _Path:
    """From loudspeaker to microphone: a Kalman filter for each bin, which settles within a few words."""

    DRIFT = 0.002  # of a weight's power, in a frame

    def __init__(self) -> None:
        self._weights = np.zeros((BINS, TAPS), np.complex64)
        self._covariance = np.zeros((BINS, TAPS, TAPS), np.complex64)
        self._variances = self._covariance.reshape(BINS, -1)[:, :: TAPS + 1]  # a view of the diagonals
        self._variances += 0.3 * np.r_[0.02, 1, 0.2 * 0.5 ** np.arange(TAPS - 2)]

    def unsettle(self) -> None:
        self._variances += power_of(self._weights)

    def follow(self, heard: Spectrum, taps: Spectrum, other_sound: Power) -> tuple[Spectrum, Power]:
        """Gives the echo, and the power by which that may be wrong."""
        echo = np.einsum("bt,bt->b", self._weights, taps)
        spread = np.einsum("bst,bt->bs", self._covariance, taps.conj())
        unsure = np.abs(np.einsum("bt,bt->b", taps, spread))
        # A large error is more likely the caller than a new path, so it teaches little.
        error = heard - echo
        gain = spread / (unsure + np.maximum(other_sound, blurred(power_of(error), 3)))[:, None]
        self._weights += gain * error[:, None]
        self._covariance -= gain[:, :, None] * spread.conj()[:, None, :]
        self._variances += self.DRIFT * power_of(self._weights) * (unsure > NO_POWER)[:, None]
        return echo, unsure


class _Leak:
    """The echo that no linear filter follows, as learnt shares of four views of what was played."""

    FIRST_SHARES = np.array([0.1, 0.03, 0.01, 0.001], np.float32)[:, None]
    FADING = 0.65  # in a frame, as in a room that rings for 0.6 s

    def __init__(self) -> None:
        self._shares = self.FIRST_SHARES.repeat(BINS, 1)
        self._parts = np.zeros_like(self._shares)
        self._ringing = np.zeros(BINS, np.float32)

    def predict(self, taps: Spectrum) -> Power:
        now, before = power_of(taps[:, 1:3]).T
        self._ringing += (1 - self.FADING) * (before - self._ringing)
        direct = now + 0.3 * before
        codec_noise = blurred(direct, 15)
        clipping = np.full(BINS, direct.mean() + self._ringing.mean())
        self._parts = self._shares * np.array([direct, codec_noise, blurred(self._ringing, 5), clipping])
        leak: Power = self._parts.sum(0)
        return leak

    def learn(self, found: Power, predicted: Power, *, slowly: bool) -> None:
        """Each share answers for its part of the surprise."""
        surprise = (np.minimum(found / predicted, 8) - 1) * (RATE / 5 if slowly else RATE)
        for shares, part in zip(self._shares, self._parts, strict=True):
            shares *= np.exp(blurred(surprise * part / predicted, 11))
        self._shares.clip(self.FIRST_SHARES / 1e4, self.FIRST_SHARES * 30, out=self._shares)
