"""Whisper's input features. transformers has the same, but imports torch and always pads to 30 s."""

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Samples
from antiphon.inference.checkpoint import Tensor

FRAMES_PER_SECOND = 100
HOP = LISTEN_RATE // FRAMES_PER_SECOND
_FFT = 400
_FLOOR = 1e-10


class LogMel:
    def __init__(self, bands: int) -> None:
        self.window = np.hanning(_FFT + 1)[:-1].astype(np.float32)
        self.filters = _slaney_filters(bands)

    def __call__(self, audio: Samples, frames: int) -> Tensor:
        """The features of `audio` followed by silence, `frames` by bands."""
        padded = np.pad(np.pad(audio, (0, _FFT)), (_FFT // 2, 0), mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::HOP][:frames]
        spectrum = np.fft.rfft(windows * self.window)
        power = np.square(spectrum.real) + np.square(spectrum.imag)
        mel = np.full((frames, len(self.filters)), _FLOOR, np.float32)
        # einsum stays out of BLAS, whose threads would spin on the cores that the encoder needs next.
        mel[: len(power)] = np.einsum("tf,bf->tb", power, self.filters)
        logs = np.log10(np.maximum(mel, _FLOOR))
        features: Tensor = (np.maximum(logs, logs.max() - 8) + 4) / 4
        return features


def _slaney_filters(bands: int) -> Tensor:
    """Triangles of equal area, evenly spaced on a scale that is linear up to 1 kHz and logarithmic above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(LISTEN_RATE / 2 / 1000) / growth, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * growth))
    hertz = np.fft.rfftfreq(_FFT, 1 / LISTEN_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], np.float32)
