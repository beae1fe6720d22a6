"""Text that is still arriving, as the token ids that the whole of it would give."""

from collections import deque
from collections.abc import AsyncIterator, Callable

import regex
from tokenizers import Tokenizer

from antiphon.speak.words import WIDE_MARKS, Splitter, closing_mark, ends_sentence, has_sound

WINDOW = 5  # tokens
FEWEST_WORDS = 4  # the model is unsteady on fewer, so no cut leaves them alone

# No token spans the end of a word that a space follows. But the last punctuation of a text merges with the
# newline that closes it, so a word with any waits for the next. Scripts without spaces are cut after marks.
_WORD = regex.compile(
    rf"(?s).{{0,59}}?(?:[\p{{L}}\p{{N}}](?=\s)|\S(?= \s*\S)|[{WIDE_MARKS}](?=\p{{L}}))|.{{60}}(?=\s*\S)"
)
_STRAIGHT_QUOTES = str.maketrans("’“”", '\'""')


class Words:
    """Reads no further than it is asked to. The last word ends with a newline."""

    def __init__(self, text: AsyncIterator[str], tidy: Callable[[str], str] = str) -> None:
        self.waiting: deque[str] = deque()
        self._text = text
        self._tidy = tidy
        self._splitter = Splitter(_WORD)
        self._begun = self._ended = False

    async def has(self, count: int) -> bool:
        while len(self.waiting) < count and not self._ended:
            piece = await anext(self._text, None)
            if piece is None:
                self.waiting.append(self._tidy(self._splitter.rest).rstrip() + "\n")
                self._ended = True
            elif piece := piece if self._begun else piece.lstrip():
                self.waiting += map(self._tidy, self._splitter.push(piece.translate(_STRAIGHT_QUOTES)))
                self._begun = True
        return len(self.waiting) >= count

    async def skip_to_sound(self) -> bool:
        """False if there is nothing more to say."""
        while await self.has(1) and not has_sound(self.waiting[0]):
            self.waiting.popleft()
        return bool(self.waiting)


class Passage:
    """As much of the text as one run of the model says. Where it ends depends only on the text."""

    def __init__(self, words: Words, tokenizer: Tokenizer, most_tokens: int) -> None:
        self.tokens_read = 0
        self._words = words
        self._tokenizer = tokenizer
        self._most_tokens = most_tokens
        self._tokens: list[int] = []
        self._taken: list[tuple[str, int]] = []  # each word, and how many tokens there are up to its end
        self._closed = False

    async def next_window(self) -> list[int]:
        """Waits for a whole window, since a short one tells the model that the text is over."""
        while len(self._tokens) < self.tokens_read + WINDOW and not self._closed and await self._words.has(1):
            await self._take_word()
        window = self._tokens[self.tokens_read : self.tokens_read + WINDOW]
        self.tokens_read += len(window)
        return window

    def return_unread(self) -> None:
        """If the model stopped early, leave the rest to the next passage. The first word never returns."""
        unread = [word for word, end in self._taken[1:] if end > self.tokens_read]
        self._words.waiting.extendleft(reversed(unread))

    async def _take_word(self) -> None:
        word = self._words.waiting.popleft()
        text = word if self._taken else word.lstrip()
        self._closed = await self._ends_with(text)
        self._tokens += self._encode(text + "\n" * self._closed)
        self._taken.append((word, len(self._tokens)))

    async def _ends_with(self, word: str) -> bool:
        """The fuller the passage, the lesser the pause that ends it."""
        length = len(self._tokens) + len(self._encode(word))
        if length < self._most_tokens / 2 or not await self._words.has(FEWEST_WORDS + 1):
            return False
        if ends_sentence(word) or (closing_mark(word) and length >= self._most_tokens * 3 / 4):
            return True
        return (
            length + len(self._encode("".join(list(self._words.waiting)[: FEWEST_WORDS + 1])))
            >= self._most_tokens
        )

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
