"""What the caller's words say about whether they have finished."""

import functools
import re
import tomllib
from importlib import resources

import numpy as np

from antiphon.listen.stt import Transcript

# The wait falls as Whisper grows surer that a sentence has ended.
_FINALITY = (0.05, 0.65, 0.82)
_WAIT_MS = (680, 440, 280)
SHORTEST_WAIT_MS = _WAIT_MS[-1]
UNFINISHED_WAIT_MS = 1200


def wait_ms(words: Transcript, language: str) -> int:
    """How much silence after these words ends the turn."""
    last = _split(words.text)[-1:]
    if last and last[0] in _word_list(language, "unfinished"):
        return UNFINISHED_WAIT_MS
    return round(float(np.interp(words.finality, _FINALITY, _WAIT_MS)))


def is_acknowledgement(text: str, language: str) -> bool:
    """Whether this is only what listeners say to show that they are listening, or nothing at all."""
    return set(_split(text)) <= _word_list(language, "acknowledgements")


def _split(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


@functools.cache
def _word_list(language: str, name: str) -> frozenset[str]:
    lists = tomllib.loads(resources.files(__package__).joinpath("words.toml").read_text("utf-8"))
    return frozenset(lists.get(language, {}).get(name, "").split())
