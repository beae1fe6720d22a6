"""Audio files."""

from contextlib import closing
from pathlib import Path

import av
import numpy as np

from antiphon.audio.encode import Encoder
from antiphon.audio.formats import FORMATS
from antiphon.audio.pcm import Samples, silence
from antiphon.errors import AntiphonError


def read_audio(path: Path, rate: int) -> Samples:
    """Any file that FFmpeg decodes, mixed down to mono at `rate`."""
    resampler = av.AudioResampler(format="fltp", rate=rate)
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            frames = [*container.decode(audio=0), None]
            pieces = [piece.to_ndarray().mean(0) for frame in frames for piece in resampler.resample(frame)]
    except (av.FFmpegError, OSError, IndexError) as error:
        cause = getattr(error, "strerror", None) or "it has no audio"
        raise AntiphonError(f"Can't read {path} as audio ({cause}). Save it as WAV or FLAC.") from error
    return np.concatenate([silence(0), *pieces])


def write_wav(path: Path, samples: Samples, rate: int) -> None:
    with path.open("wb") as file, closing(Encoder(file, FORMATS["wav"], rate)) as encoder:
        encoder.write(samples)
