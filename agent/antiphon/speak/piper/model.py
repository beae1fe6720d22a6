"""One Piper model: phonemes to frames, and any stretch of frames to samples."""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from piper.config import PhonemeType, PiperConfig
from piper.const import BOS, EOS, PAD

from antiphon.audio.pcm import Samples
from antiphon.errors import AntiphonError
from antiphon.inference.convert import converted
from antiphon.inference.runtime import InferenceSession, open_session
from antiphon.speak.words import MARKS, closing_mark

Frames = NDArray[np.float32]  # the model's prior, channels by frames; a frame is about 12 ms

# How many frames each stage is shown on either side of those that it is asked for.
FLOW_CONTEXT = 10
VOCODER_CONTEXT = 7
CONTEXT = FLOW_CONTEXT + VOCODER_CONTEXT

# Voices trained on audiobooks stop for breath at random, which in a call sounds like a stall.
LONGEST_SOUND = 9  # in frames
LONGEST_SPACE = 3
LONGEST_PAUSE = 20  # for a mark, and for the space after it


@dataclass(frozen=True)
class Encoding:
    frames: Frames
    cuts: list[int]  # the frame at which each word starts, with the space before it, and where the last ends
    spans: list[tuple[int, int]]  # the frames in which each word sounds


def read_config(model_file: Path) -> PiperConfig:
    path = Path(f"{model_file}.json")
    try:
        config = PiperConfig.from_dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise AntiphonError(
            f"Can't read {path}: {error.strerror}. A Piper voice needs both files."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise AntiphonError(f"{path} is not a Piper voice's configuration. Download it again.") from error
    if config.phoneme_type != PhonemeType.ESPEAK:
        raise AntiphonError(f"{model_file} doesn't take espeak's phonemes. Choose a voice that does.")
    return config


class PiperModel:
    def __init__(self, model_file: Path) -> None:
        self.config = config = read_config(model_file)
        speaker = config.default_speaker_id
        folder = converted(model_file, f"piper-1-{speaker}", functools.partial(_convert, model_file, speaker))
        self._encoder = open_session(folder / "encoder.onnx")
        self._flow = open_session(folder / "flow.onnx")
        self._vocoder = open_session(folder / "vocoder.onnx")
        # A "high" voice's vocoder has eight times the weights, and takes six times as long for a frame.
        self.frames_per_step = 48 if (folder / "vocoder.onnx").stat().st_size < 20e6 else 14
        clusters = ["".join(cluster) for cluster in config.vowel_clusters or ()]  # one symbol, as "aɪ" may be
        self._symbol = re.compile("|".join([*sorted(clusters, key=len, reverse=True), "."]))
        self._random = np.random.default_rng()

    def encode(self, words: Sequence[str], *, noise: float = 1.0) -> Encoding:
        """Give each word's phonemes their frames. Without noise, the result is always the same."""
        config = self.config
        groups = [self._ids(word) for word in [BOS, *words]]
        ids = np.array([[*(id_ for group in groups for id_ in group), *config.phoneme_id_map[EOS]]], np.int64)
        scales = np.array([0, config.length_scale, config.noise_w_scale * noise], np.float32)
        means, log_deviations, durations = _run(self._encoder, ids, np.array([ids.size], np.int64), scales)

        firsts = list(accumulate(map(len, groups)))
        sounds = [self._sounding(word, *ends) for word, ends in zip(words, pairwise(firsts), strict=True)]
        lengths = np.minimum(durations.ravel(), self._longest(words, firsts, sounds, ids.size)).astype(int)
        frames = means[0].repeat(lengths, axis=1)
        deviations = np.exp(log_deviations[0]).repeat(lengths, axis=1) * (config.noise_scale * noise)
        frames += deviations * self._random.standard_normal(frames.shape, np.float32)
        at = [0, *lengths.cumsum().tolist()]
        return Encoding(frames, [at[first] for first in firsts], [(at[a], at[b]) for a, b in sounds])

    def decode(self, frames: Frames, start: int, end: int) -> Samples:
        """The sound of `frames[:, start:end]`. Both stages are convolutions, so only near frames count."""
        prior, start, end = _around(frames[np.newaxis], start, end, CONTEXT)
        (latent,) = _run(self._flow, prior, np.ones_like(prior[:, :1]))
        latent, start, end = _around(latent, start, end, VOCODER_CONTEXT)
        (samples,) = _run(self._vocoder, latent)
        return samples.ravel()[start * self.config.hop_length : end * self.config.hop_length]

    def _sounding(self, word: str, first: int, last: int) -> tuple[int, int]:
        """A word's ids without the space before it and the mark after it."""
        if not word.strip(f" {MARKS}"):
            return first, first
        return last - len(self._ids(word.lstrip())), first + len(self._ids(word.rstrip(MARKS)))

    def _longest(
        self, words: Sequence[str], firsts: list[int], sounds: list[tuple[int, int]], count: int
    ) -> NDArray[np.float64]:
        """The most frames that each id may have."""
        longest = np.full(count, LONGEST_SOUND, np.float64)
        for index, (start, end) in enumerate(sounds):
            after_mark = index and closing_mark(words[index - 1])
            longest[firsts[index] : start] = LONGEST_PAUSE if after_mark else LONGEST_SPACE
            longest[end : firsts[index + 1]] = LONGEST_PAUSE
        return (longest * self.config.length_scale).round()

    def _ids(self, phonemes: str) -> list[int]:
        known = self.config.phoneme_id_map
        symbols = [symbol for symbol in self._symbol.findall(phonemes) if symbol in known]
        return [id_ for symbol in symbols for id_ in [*known[symbol], *known[PAD]]]


def _convert(model_file: Path, speaker: int, folder: Path) -> None:
    from antiphon.speak.piper.graphs import split_voice  # a warm start does without importing onnx

    try:
        split_voice(model_file, speaker, folder)
    except OSError:
        raise
    except Exception as error:  # protobuf, onnx and the runtime each have errors of their own
        raise AntiphonError(f"{model_file} is damaged or is not a Piper voice. Download it again.") from error


def _around(frames: Frames, start: int, end: int, context: int) -> tuple[Frames, int, int]:
    """A stretch with its context, and where it lies in that."""
    first = max(start - context, 0)
    return np.ascontiguousarray(frames[..., first : end + context]), start - first, end - first


def _run(session: InferenceSession, *inputs: NDArray[np.generic]) -> list[NDArray[np.float32]]:
    feed = {value.name: array for value, array in zip(session.get_inputs(), inputs, strict=True)}
    return list(session.run(None, feed))
