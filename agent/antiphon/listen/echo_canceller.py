"""Taking an echo out, given what was played at the right delay.

Subtraction gains only about 12 dB, since codecs and a loudspeaker that clips add what was never played. So
the power of the residue is predicted too, and only what stands above it is kept.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
OVER, ENOUGH = 4.0, 8.0
FAINT = 0.1  # in all bins together, about -60 dBFS; it may be noise that isn't known yet
# Of the echo's own power. Towards 8 kHz a codec keeps only the level of a hiss, and not its waveform.
LEAST_RESIDUE = 0.01 + np.linspace(0, 1, BINS, dtype=np.float32) ** 2
FADED = 0.05  # of the most power that the path has had
HANGOVER = 160 // FRAME_MS
SAME_PHASES, TURNED_UP = 0.55, 1.5  # a mean cosine; a gain


class Canceller:
    def __init__(self, coupling: float) -> None:
        """`coupling` is a first guess at the power of the echo over that of what was played."""
        self.sound_frames = 0  # of the present sound that is more than residue
        self._hangover = 0
        self._strongest = 0.0
        self._path = _Path(coupling)
        self._leak = _Leak(coupling)

    @property
    def hears_more(self) -> bool:
        return self._hangover > 0

    @property
    def has_lost_the_echo(self) -> bool:
        """As after a mute, or with headphones. What it has unlearnt, it would take long to learn again."""
        return self._path.strength < FADED * self._strongest

    def unsettle(self) -> None:
        """The lag has moved."""
        self._path.unsettle()
        self._hangover = 0

    def clean(self, heard: Spectrum, played: Samples, noise: Background) -> Spectrum:
        """`played` is SPAN long, and ends AHEAD of what was heard."""
        taps = np.ascontiguousarray(spectrum_of(sliding_window_view(played, WINDOW)[::-HOP]).T)
        leak = self._leak.predict(taps, played)
        echo, unsure = self._path.follow(heard, taps, leak + noise.power)
        self._strongest = max(self._strongest, self._path.strength)
        left = heard - echo
        self._leak.learn(power_of(left), leak + unsure + noise.power, slowly=self.hears_more)
        # A peak that clips for the first time has taught nothing yet.
        distortion = LEAST_RESIDUE * blurred(power_of(echo), 21) + 0.002 * power_of(echo).mean()
        residue = leak + unsure + distortion

        power = np.minimum(power_of(left), power_of(heard))
        noise.hear(power)
        self._note_sound(power, residue + noise.power)
        if self.hears_more:
            self._follow_volume(heard, echo, noise.is_exceeded(echo))
            kept = np.sqrt(np.maximum(1 - residue / (power + NO_POWER), 0))
        else:
            kept = noise.power / (noise.power + 10 * residue)
        # Holes in the noise would lower the gate's floor, and the noise would then pass for a sound.
        cleaned: Spectrum = left * kept + noise.imitation() * np.sqrt(1 - kept**2)
        return cleaned

    def _note_sound(self, power: Power, predicted: Power) -> None:
        is_more = bool(np.log(np.maximum(blurred(power / predicted, 5) / OVER, 1))[4:].sum() > ENOUGH)
        self._hangover = HANGOVER if is_more else max(self._hangover - 1, 0)
        counts = is_more and bool(power.sum() > FAINT)
        self.sound_frames = self.sound_frames + counts if self.hears_more else 0

    def _follow_volume(self, heard: Spectrum, echo: Spectrum, where: NDArray[np.bool_]) -> None:
        """The echo's own phases at a higher level mean that the loudspeaker has been turned up."""
        heard, echo = heard[where], echo[where]
        if phase_of(heard * echo.conj()).sum().real > SAME_PHASES * (len(echo) + 20):
            gain = float(np.median(np.abs(heard / echo)))
            if gain > TURNED_UP:
                self._path.scale(gain)
                self._leak.scale(gain)
                self.sound_frames = 0


class _Path:
    """From loudspeaker to microphone: a Kalman filter for each bin, which settles within a few words."""

    DRIFT = 0.002  # of a weight's power, in a frame

    def __init__(self, coupling: float) -> None:
        self._weights = np.zeros((BINS, TAPS), np.complex64)
        self._covariance = np.zeros((BINS, TAPS, TAPS), np.complex64)
        self._variances = self._covariance.reshape(BINS, -1)[:, :: TAPS + 1]  # a view of the diagonals
        self._variances += 3 * coupling * np.r_[0.02, 1, 0.2 * 0.5 ** np.arange(TAPS - 2)]

    @property
    def strength(self) -> float:
        return float(power_of(self._weights).sum())

    def unsettle(self) -> None:
        self._variances += power_of(self._weights)

    def scale(self, gain: float) -> None:
        self._weights *= gain
        self._covariance *= gain**2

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
    """The echo that no linear filter follows, as learnt shares of several views of what was played."""

    CLIPPING_LEVELS = np.array([0, 0.1, 0.2, 0.3, 0.4], np.float32)[:, None]
    FIRST_SHARES = np.array([0.3, 0.1, 0.03, 0.003, 0.006, 0.015, 0.03, 0.06], np.float32)[:, None]
    FADING = 0.65  # in a frame, as in a room that rings for 0.6 s

    def __init__(self, coupling: float) -> None:
        self._shares = coupling * self.FIRST_SHARES.repeat(BINS, 1)
        self._parts = np.zeros_like(self._shares)
        self._ringing = np.zeros(BINS, np.float32)
        self._distortion = np.zeros_like(self.CLIPPING_LEVELS)

    def scale(self, gain: float) -> None:
        self._shares *= gain**2

    def predict(self, taps: Spectrum, played: Samples) -> Power:
        now, before = power_of(taps[:, 1:3]).T
        self._ringing += (1 - self.FADING) * (before - self._ringing)
        direct = now + 0.3 * before
        beyond = np.maximum(np.abs(played[-AHEAD - WINDOW : -AHEAD]) - self.CLIPPING_LEVELS, 0)
        self._distortion = np.maximum(
            np.square(beyond).sum(1, keepdims=True) / 2, self.FADING * self._distortion
        )
        self._parts[:3] = direct, blurred(direct, 15), blurred(self._ringing, 5)
        self._parts[3:] = self._distortion
        self._parts *= self._shares
        leak: Power = self._parts.sum(0)
        return leak

    def learn(self, found: Power, predicted: Power, *, slowly: bool) -> None:
        """Each share answers for its part of the surprise. The aim is twice what is found."""
        surprise = (np.minimum(2 * found / predicted, 8) - 1) * (0.03 if slowly else 0.15)
        for shares, part in zip(self._shares, self._parts, strict=True):
            shares *= np.exp(blurred(surprise * part / predicted, 11))
        self._shares.clip(self.FIRST_SHARES / 3e4, self.FIRST_SHARES * 10, out=self._shares)
