"""Words to phonemes through espeak-ng, keeping track of which are whose."""

import functools
import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from piper import espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR
from rapidfuzz.distance import Levenshtein

from antiphon.speak.words import MARKS, closing_mark

_ESPEAK = threading.Lock()  # espeak has one current voice for the whole process
_LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")
_LETTER_A = re.compile(r"(?<=\w )A(?= )")  # espeak takes it for the article, even in "plan A is"


def phonemize(words: Sequence[str], accent: str) -> list[str]:
    """The phonemes of each word as it sounds in this sentence. Joined, they are the model's input.

    A word starts with the space before it, unless espeak runs it into its neighbour. A clause ends with
    its mark.
    """
    with _ESPEAK:
        _start_espeak()
        espeakbridge.set_voice(accent)
        sounds = [sound for clause in _clauses(words) for sound in _phonemize_clause(clause, accent)]
    return [sounds[0].lstrip(), *sounds[1:]]


@functools.cache
def _start_espeak() -> None:
    espeakbridge.initialize(str(ESPEAK_DATA_DIR))


def _clauses(words: Sequence[str]) -> Iterator[Sequence[str]]:
    ends = [index for index, word in enumerate(words[:-1], 1) if closing_mark(word)]
    return (words[start:end] for start, end in pairwise([0, *ends, len(words)]))


def _phonemize_clause(words: Sequence[str], accent: str) -> list[str]:
    text = "".join(words)
    together = _espeak(_LETTER_A.sub("eigh", text) if accent.startswith("en") else text)
    sounds = share_out(together, [_espeak(word) for word in words])
    sounds[-1] += closing_mark(words[-1])
    return sounds


def _espeak(text: str) -> str:
    # The bridge takes a C string in UTF-8.
    text = text.rstrip(MARKS).replace("\0", " ").encode(errors="ignore").decode()
    phonemes = "".join(f" {clause}" for clause, _, _ in espeakbridge.get_phonemes(text) if clause)
    return unicodedata.normalize("NFD", _LANGUAGE_SWITCH.sub("", phonemes))


def share_out(together: str, apart: Sequence[str]) -> list[str]:
    """Cut a clause's phonemes where they best match those of its words said one by one.

    Spaces are no guide: espeak merges "in the" and splits "1234".
    """
    places = [
        min(edit.dest_start + offset, edit.dest_end)
        for edit in Levenshtein.opcodes("".join(apart), together)
        for offset in range(edit.src_end - edit.src_start)
    ]
    places.append(len(together))
    cuts = [places[start] if start else 0 for start in accumulate(map(len, apart[:-1]))]
    return [together[start:end] for start, end in pairwise([0, *cuts, len(together)])]
