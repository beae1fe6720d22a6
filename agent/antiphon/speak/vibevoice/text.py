"""Text that is still arriving, as the token ids that the whole of it would give."""

import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable

import regex
from tokenizers import Tokenizer

from antiphon.speak.reader import Reader
from antiphon.speak.words import WIDE_MARKS, Splitter, closing_mark, ends_sentence, has_sound

WINDOW = 5  # tokens
FEWEST_WORDS = 4  # the model is unsteady on fewer, so no cut leaves them alone
PATIENCE_SECONDS = 1.5  # after which a sentence that nothing follows is spoken to its end

# No token spans the end of a word that a space follows. But the last punctuation of a text merges with the
# newline that closes it, so a word with any waits for the next. Scripts without spaces are cut at marks.
_WORD = regex.compile(
    rf"(?s).{{0,59}}?(?:[\p{{L}}\p{{N}}](?=[\s{WIDE_MARKS}])|\S(?= \s*\S))|.{{60}}(?=\s*\S)"
)
_STRAIGHT_QUOTES = str.maketrans("’“”", '\'""')


class Words:
    """Reads no further than it is asked to. A word with a newline at its end closes a passage."""

    def __init__(self, text: AsyncIterator[str], tidy: Callable[[str], str] = str) -> None:
        self.waiting: deque[str] = deque()
        self._reader = Reader(text)
        self._tidy = tidy
        self._splitter = Splitter(_WORD)
        self._begun = self._ended = False

    async def has(self, count: int) -> bool:
        while len(self.waiting) < count and not self._ended:
            piece = await self._reader.read(PATIENCE_SECONDS if ends_sentence(self._splitter.rest) else None)
            if not piece:
                self.waiting.append(self._tidy("".join(self._splitter.flush())).rstrip() + "\n")
                self._ended = piece is None
            elif piece := piece if self._begun else piece.lstrip():
                self.waiting += map(self._tidy, self._splitter.push(piece.translate(_STRAIGHT_QUOTES)))
                self._begun = True
        return len(self.waiting) >= count

    async def skip_to_sound(self) -> bool:
        """False if there is nothing more to say."""
        while await self.has(1) and not has_sound(self.waiting[0]):
            self.waiting.popleft()
        return bool(self.waiting)

    async def aclose(self) -> None:
        await self._reader.aclose()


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

    def return_unsaid(self, tokens_said: float) -> None:
        """If the model ended with words unread, the next passage takes over from about `tokens_said`.

        The first word never returns, so there is always progress.
        """
        if not self._closed or any(end > self.tokens_read and has_sound(word) for word, end in self._taken):
            unsaid = [word for word, end in self._taken[1:] if end > min(tokens_said, self.tokens_read)]
            self._words.waiting.extendleft(reversed(unsaid))

    async def _take_word(self) -> None:
        word = self._words.waiting.popleft()
        text = word if self._taken else word.lstrip()
        ending = "" if word.endswith("\n") else await self._ending_after(text)
        self._closed = (word + ending).endswith("\n")
        self._tokens += self._encode(text + ending)
        self._taken.append((word + ending.rstrip(), len(self._tokens)))

    async def _ending_after(self, word: str) -> str:
        """What closes the passage, if it ends here. The fuller it is, the lesser the pause that ends it."""
        length, waiting = len(self._tokens) + len(self._encode(word)), self._words.waiting
        if length < self._most_tokens / 2 or not await self._words.has(FEWEST_WORDS + 1):
            return ""
        after = waiting[0].lstrip(WIDE_MARKS)
        marks = waiting[0].removesuffix(after)  # they begin the next word's tokens, and end this word
        coming = self._encode("".join(itertools.islice(waiting, FEWEST_WORDS + 1)))
        if (
            ends_sentence(word + marks)
            or (closing_mark(word + marks) and length >= self._most_tokens * 3 / 4)
            or length + len(coming) >= self._most_tokens
        ):
            waiting[0] = after
            return marks + "\n"
        return ""

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
