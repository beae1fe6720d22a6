"""What lies between a caller and the call: a speakerphone in a room, a noise, a telephone line."""

from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import SPEAK_RATE, level_db, samples_in, silence
from antiphon.audio.resample import Resampler

PHONE_RATE = 8000
RESPONSE_LENGTH = 15_000  # with a frame, within one transform of 16,384
LONGEST_DELAY = SPEAK_RATE


@dataclass(frozen=True)
class Acoustics:
    loss_db: float = 15  # from what is played to what returns, for speech
    delay_ms: float = 150
    reverberation_s: float = 0.3  # to fall by 60 dB
    direct_db: float = 5  # the direct sound, over all the reflections
    clip_at: float = 1.0  # the most that the loudspeaker gives
    jump_ms: float = 0  # the delay changes by this much...
    jump_at_s: float = 3  # ...this long after the first sound
    noise_db: float = -70
    mu_law: bool = False
    seed: int = 0

    @classmethod
    def draw(cls, seed):
        """Half of these clip, half have a jump in delay, and a third go through a telephone line."""
        random = np.random.default_rng(seed)
        delay_ms, later_ms = random.uniform(50, 400, 2).round(1).tolist()
        return cls(
            loss_db=round(random.uniform(10, 25), 1),
            delay_ms=delay_ms,
            reverberation_s=round(random.uniform(0.15, 0.5), 2),
            direct_db=round(random.uniform(0, 12), 1),
            clip_at=round(random.uniform(0.2, 0.4), 2) if seed % 2 else 1.0,
            jump_ms=round(later_ms - delay_ms, 1) if seed // 2 % 2 else 0,
            jump_at_s=round(random.uniform(1, 4), 2),
            noise_db=round(random.uniform(-75, -55)),
            mu_law=seed % 3 == 0,
            seed=seed,
        )


class Room:
    """From each 20 ms that the loudspeaker plays and that the caller says, it makes the microphone's."""

    def __init__(self, acoustics):
        self._acoustics = acoustics
        self._random = np.random.default_rng(acoustics.seed)
        self._response = np.fft.rfft(_response(acoustics, self._random), 2**14)
        self._on_its_way = silence(LONGEST_DELAY)
        self._ringing = np.zeros(2**14)
        self._line = PhoneLine() if acoustics.mu_law else lambda samples: samples
        self._since_first_sound = 0

    def __call__(self, played, said):
        acoustics, length = self._acoustics, len(played)
        if self._since_first_sound or np.abs(played).max() > 0.01:
            self._since_first_sound += length
        jumped = self._since_first_sound > acoustics.jump_at_s * SPEAK_RATE
        delay = samples_in(acoustics.delay_ms + jumped * acoustics.jump_ms, SPEAK_RATE)
        self._on_its_way = np.concatenate([self._on_its_way[length:], played])
        sounding = self._on_its_way[-delay - length :][:length].clip(-acoustics.clip_at, acoustics.clip_at)
        self._ringing = np.concatenate([self._ringing[length:], np.zeros(length)])
        self._ringing += np.fft.irfft(np.fft.rfft(sounding, 2**14) * self._response)
        noise = self._random.normal(0, 10 ** (acoustics.noise_db / 20), length)
        return self._line((self._ringing[:length] + noise + said).astype(np.float32))


class Din:
    """A recording, over and over, at a level in dBFS."""

    def __init__(self, recording, level, start=0):
        self._loop = np.roll(recording, -start) * np.float32(10 ** ((level - level_db(recording)) / 20))
        self._position = 0

    def __call__(self, played, said):
        self._position += len(said)
        return said + self._loop.take(range(self._position - len(said), self._position), mode="wrap")


class PhoneLine:
    """A stream through 8 kHz and the 8 bits of mu-law, and back. It comes out 5 ms late."""

    def __init__(self):
        self._down, self._up = Resampler(SPEAK_RATE, PHONE_RATE), Resampler(PHONE_RATE, SPEAK_RATE)
        self._waiting = silence(samples_in(5, SPEAK_RATE))

    def __call__(self, samples):
        narrow = self._down.push(samples).clip(-1, 1)
        codes = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256))
        decoded = (np.sign(narrow) * (256 ** (codes / 127) - 1) / 255).astype(np.float32)
        joined = np.concatenate([self._waiting, self._up.push(decoded)])
        self._waiting = joined[len(samples) :]
        return joined[: len(samples)]


def _response(acoustics, random):
    """The direct sound, a few early reflections and a diffuse tail, from a small loudspeaker."""
    seconds = np.arange(RESPONSE_LENGTH) / SPEAK_RATE
    reflections = random.normal(size=RESPONSE_LENGTH) * (seconds > 0.005)
    reflections[random.integers(48, 600, 6)] += random.normal(0, 10, 6)
    reflections *= 10 ** (-3 * seconds / acoustics.reverberation_s)
    response = reflections / np.linalg.norm(reflections) * 10 ** (-acoustics.direct_db / 20)
    response[0] = 1
    hertz = np.fft.rfftfreq(RESPONSE_LENGTH, 1 / SPEAK_RATE)
    above_resonance = 1j * hertz / random.uniform(100, 300)
    spectrum = np.fft.rfft(response) * above_resonance**2 / (1 + above_resonance + above_resonance**2)
    speech = (hertz > 100) / (1 + (hertz / 500) ** 2)  # roughly its long-term spectrum
    gain = np.sqrt(np.average(np.abs(spectrum) ** 2, weights=speech))
    return np.fft.irfft(spectrum) / gain * 10 ** (-acoustics.loss_db / 20)
