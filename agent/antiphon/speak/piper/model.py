"""One Piper model: phonemes to frames, and any stretch of frames to samples."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray
from piper.config import PhonemeType, PiperConfig
from piper.const import BOS, EOS, PAD

from antiphon.audio.pcm import Samples
from antiphon.errors import AntiphonError
from antiphon.inference.convert import converted
from antiphon.inference.runtime import InferenceSession, open_session

Frames = NDArray[np.float32]  # the model's prior, channels by frames; a frame is about 12 ms

# How many frames each stage is shown on either side of those that it is asked for.
FLOW_CONTEXT = 10
VOCODER_CONTEXT = 6
CONTEXT = FLOW_CONTEXT + VOCODER_CONTEXT


@dataclass(frozen=True)
class Encoding:
    frames: Frames
    bounds: list[int]  # the frame at which each word starts, and the one at which the last ends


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
        # Some voices have one symbol for a diphthong.
        clusters = ["".join(cluster) for cluster in config.vowel_clusters or ()]
        self._symbol = regex.compile(
            r"\L<clusters>|." if clusters else ".", ignore_unused=True, clusters=clusters
        )
        self._random = np.random.default_rng()

    def encode(self, words: Sequence[str], *, noise: float = 1.0) -> Encoding:
        """Give each word's phonemes their frames. Without noise, the result is always the same."""
        config = self.config
        groups = [self._ids(word) for word in [BOS, *words]]
        ids = np.array([[*(id_ for group in groups for id_ in group), *config.phoneme_id_map[EOS]]], np.int64)
        scales = np.array([0, config.length_scale, config.noise_w_scale * noise], np.float32)
        means, log_deviations, durations = _run(self._encoder, ids, np.array([ids.size], np.int64), scales)
        lengths = durations.ravel().astype(int)
        frames = means[0].repeat(lengths, axis=1)
        deviations = np.exp(log_deviations[0]).repeat(lengths, axis=1) * (config.noise_scale * noise)
        frames += deviations * self._random.standard_normal(frames.shape, np.float32)
        ends = lengths.cumsum()
        return Encoding(frames, [int(ends[count - 1]) for count in accumulate(map(len, groups))])

    def decode(self, frames: Frames, start: int, end: int) -> Samples:
        """The sound of `frames[:, start:end]`. Both stages are convolutions, so only near frames count."""
        prior, start, end = _around(frames[np.newaxis], start, end, CONTEXT)
        (latent,) = _run(self._flow, prior, np.ones_like(prior[:, :1]))
        latent, start, end = _around(latent, start, end, VOCODER_CONTEXT)
        (samples,) = _run(self._vocoder, latent)
        return samples.ravel()[start * self.config.hop_length : end * self.config.hop_length]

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
