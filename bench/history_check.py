"""Is all of a turn in the history, once and in order? Misheard words are another matter."""

import difflib
import functools
import re

# A stretch of the history that is this many letters shorter or longer than the label's was not just misheard.
LETTERS = 6
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def faults(label, history):
    """What is missing or added. A part that is out of order is both."""
    said, kept = _words(label), _words(history)
    found = []
    for _, start, end, first, last in difflib.SequenceMatcher(None, said, kept, autojunk=False).get_opcodes():
        shorter_by = len("".join(said[start:end])) - len("".join(kept[first:last]))
        lost_an_end = first == last and (start == 0 or end == len(said))
        if shorter_by >= LETTERS or lost_an_end:
            found.append(f"missing: {' '.join(said[start:end])}")
        elif -shorter_by >= LETTERS:
            found.append(f"added: {' '.join(kept[first:last])}")
    return found


def _words(text):
    """Numbers are spelt digit by digit, however they were said or written. Fillers go.

    The normaliser would drop the leading zeros of a figure, and keeps those of words.
    """
    text = re.sub(r"\b0\d+", lambda zeros: " ".join(_DIGITS[int(digit)] for digit in zeros[0]), text)
    words = re.findall(r"\d|[a-z]+", _normaliser()(text))
    return [_DIGITS[int(word)] if word.isdigit() else word for word in words]


@functools.cache
def _normaliser():
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer  # slow to import

    return EnglishTextNormalizer({})
