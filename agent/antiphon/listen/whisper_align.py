"""When known words sound, from where Whisper looks as it reads them."""

import itertools
from collections.abc import Sequence

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Samples
from antiphon.inference.checkpoint import Tensor
from antiphon.listen.stt import Span
from antiphon.listen.whisper_search import SECONDS_PER_TIMESTAMP

_FRAME = round(SECONDS_PER_TIMESTAMP * LISTEN_RATE)
_QUIET = 1e-3  # of the loudest frame's power
_PAUSE_FRAMES = 4
_EARLY_FRAMES = 4  # Whisper looks for a token a little before it sounds
_TOKEN_PRICE = 0.3  # or the last frames would go to any later token that happens to like them
# The attention that a path gathers in a second of sound: about 2 for the right words, and 0.3 for noise.
_LEAST_ATTENTION = 0.6


def find_spans(attention: Tensor, lengths: Sequence[int], audio: Samples) -> list[Span]:
    """For words of `lengths` tokens. `attention` has a row that looks for each token, and one for after."""
    frames = len(audio) // _FRAME
    power = np.square(audio[: frames * _FRAME]).reshape(frames, _FRAME).mean(1)
    sounding = np.flatnonzero(power > _QUIET * power.max(initial=0))
    if not (len(sounding) and lengths):
        return []
    attention = attention[..., sounding]
    edges = _best_path(np.sqrt(attention).mean(0))
    token_at = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    if attention[:, token_at, np.arange(len(sounding))].mean() < _LEAST_ATTENTION * SECONDS_PER_TIMESTAMP:
        return []

    ends = np.take(edges, np.cumsum(lengths), mode="clip")
    borders = ends[ends < len(sounding)] + _EARLY_FRAMES
    # A pause draws the nearest border between words to itself, the longer the further.
    gaps = np.diff(sounding)
    for gap in np.flatnonzero(gaps > _PAUSE_FRAMES) if len(borders) else []:
        if (distances := np.abs(borders - gap - 1)).min() <= 2 * gaps[gap]:
            borders[distances == distances.min()] = gap + 1
    seconds = (sounding * SECONDS_PER_TIMESTAMP).tolist()
    return [
        (seconds[start], seconds[max(start, min(end, len(sounding)) - 1)] + SECONDS_PER_TIMESTAMP)
        for start, end in itertools.pairwise([0, *borders, len(sounding)])
        if start < len(sounding)
    ][: len(lengths)]


def _best_path(scores: Tensor) -> list[int]:
    """Share all frames among the first tokens, in order. Gives the frame at each border of those tokens."""
    totals = np.pad(scores.cumsum(1), [(0, 0), (1, 0)])
    best = np.full((len(scores) + 1, totals.shape[1]), -np.inf)  # by the tokens and the frames used up
    best[0, 0] = 0
    for token, total in enumerate(totals):
        best[token + 1] = total + np.maximum.accumulate(best[token] - total) - _TOKEN_PRICE
    edges = [scores.shape[1]]
    for token in reversed(range(best[:, -1].argmax())):
        edges.append(int((best[token] - totals[token])[: edges[-1] + 1].argmax()))
    return edges[::-1]
