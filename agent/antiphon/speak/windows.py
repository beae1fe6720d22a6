"""Cutting speakable text into windows while it arrives: a small first one, then clauses.

A window comes with the words around it, so that an engine can say it as part of its sentence.
"""

import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass

import regex

from antiphon.speak.reader import Reader
from antiphon.speak.words import UNSPACED, WIDE_MARKS, Splitter, closing_mark, ends_sentence, has_sound

# Sizes are in estimated seconds of speech.
FIRST_SECONDS = 0.32  # lasts until a local LLM has written the next few words
MOST_SECONDS = 4.0  # keeps an engine's step short
BEFORE_SECONDS = 2.0
AFTER_SECONDS = 1.0
LEAD_SECONDS = 0.12  # a window is cut this long before its audio is due

_ALONE = f"[{UNSPACED}{WIDE_MARKS}]"
_LETTER = rf"[^\s{UNSPACED}{WIDE_MARKS}]"
_WORD = regex.compile(
    rf"\s{{0,30}}(?:{_ALONE}[{WIDE_MARKS}]?|{_LETTER}{{1,30}}(?=\s|{_ALONE})|{_LETTER}{{30}})|\s{{30}}(?=\s)"
)
_SAID_AS_A_WORD = regex.compile(rf"[\d{UNSPACED}]")


class Hinted(str):
    """A piece of speakable text, with a guess at the word after it. The guess is never spoken.

    A word is known to be whole only once the next has begun, so this look-ahead costs no token.
    """

    hint: str

    def __new__(cls, text: str, hint: str) -> "Hinted":
        piece = super().__new__(cls, text)
        piece.hint = hint
        return piece


@dataclass(frozen=True)
class Window:
    """Words to say now, between their neighbours in the sentence. Each carries the space before it."""

    before: tuple[str, ...]
    words: tuple[str, ...]
    after: tuple[str, ...]
    unfinished: bool  # the sentence goes on beyond all of these

    @property
    def ends_sentence(self) -> bool:
        return not self.after and not self.unfinished


class Windows:
    """Reads no more text than the next window needs, and waits no longer than the audio in hand lasts."""

    def __init__(self, text: AsyncIterator[str], clock: Callable[[], float] = time.monotonic) -> None:
        self._reader = Reader(text)
        self._clock = clock
        self._splitter = Splitter(_WORD)
        self._before: list[str] = []
        self._waiting: deque[str] = deque()
        self._waiting_since = 0.0
        self._hint = ""
        self._ended = False
        self._silent_at = 0.0

    def add_audio(self, seconds: float) -> None:
        """Count audio that was handed out. At worst it plays at once."""
        self._silent_at = max(self._silent_at, self._clock()) + seconds

    @property
    def seconds_in_hand(self) -> float:
        return max(self._silent_at - self._clock(), 0.0)

    async def next(self) -> Window | None:
        while not (count := self._ready()):
            if self._ended:
                return None
            patience = self.seconds_in_hand - LEAD_SECONDS
            self._add(await self._reader.read(patience if patience > 0 else None))
        return self._cut(count)

    async def aclose(self) -> None:
        await self._reader.aclose()

    def _add(self, piece: str | None) -> None:
        if not self._waiting:
            self._waiting_since = self._clock()
        self._ended = piece is None
        if piece is None:
            self._waiting += self._splitter.flush()
        elif piece:
            self._waiting += self._splitter.push(piece)
            self._hint = piece.hint if isinstance(piece, Hinted) else self._splitter.rest.strip()

    def _ready(self) -> int:
        """How many of the waiting words make a window now."""
        in_hand = self.seconds_in_hand
        size = MOST_SECONDS if in_hand else self._opening_size()
        words = _take(self._waiting, size, stop=closing_mark)
        spare = len(self._waiting) - len(words)
        if not words:
            return 0
        if spare and _is_mark(self._waiting[len(words)]):
            return len(words) + 1
        if closing_mark(words[-1]) or self._ended:
            return len(words)
        if not in_hand:
            return len(words) if _seconds(words) >= size else 0
        if spare >= 2 or in_hand <= LEAD_SECONDS:
            return len(words)
        return 0

    def _opening_size(self) -> float:
        """Text that comes slowly needs a longer start, or the first words would be followed by a stall."""
        waited = self._clock() - self._waiting_since
        return min(max(FIRST_SECONDS, LEAD_SECONDS + 1.25 * waited), MOST_SECONDS)

    def _cut(self, count: int) -> Window:
        words = [self._waiting.popleft() for _ in range(count)]
        after = [] if ends_sentence(words[-1]) else _take(self._waiting, AFTER_SECONDS, stop=ends_sentence)
        sees_all = len(after) == len(self._waiting)
        finished = ends_sentence([*words, *after][-1]) or (sees_all and self._ended)
        if sees_all and self._hint and not finished:
            after.append(f" {self._hint}")
        window = Window(tuple(self._before), tuple(words), tuple(after), unfinished=not finished)
        said = [] if window.ends_sentence else [*self._before, *words]
        self._before = _take(reversed(said), BEFORE_SECONDS)[::-1]
        self._waiting_since = self._clock()
        return window


def _take(words: Iterable[str], seconds: float, stop: Callable[[str], object] | None = None) -> list[str]:
    """The first words, up to the one that reaches `seconds` or is a `stop`."""
    taken = []
    for word in words:
        taken.append(word)
        seconds -= _seconds([word])
        if seconds <= 0 or (stop and stop(word)):
            break
    return taken


def _seconds(words: Iterable[str]) -> float:
    return sum(0.05 + 0.055 * len(word.strip()) + 0.2 * len(_SAID_AS_A_WORD.findall(word)) for word in words)


def _is_mark(word: str) -> bool:
    return bool(closing_mark(word)) and not has_sound(word)
