"""A reply as pairs of what is written and what is said, the same however its tokens were cut."""

import functools
from dataclasses import dataclass, replace

import regex

from antiphon.speak.text.english import English
from antiphon.speak.text.language import Around, Language
from antiphon.speak.text.markup import Markup
from antiphon.speak.text.reasoning import ReasoningFilter
from antiphon.speak.words import MARKS, UNSPACED, WIDE_MARKS, Splitter, closing_mark, has_sound

LANGUAGES: dict[str, Language] = {"en": English()}
WRAPPED_LINE = 60  # prose that breaks off after this many characters was wrapped, and goes on

_ALONE = f"[{UNSPACED}{WIDE_MARKS}]"
_STOPPED = regex.compile(rf"(?:\D|[.:]\d+)[{MARKS}][\"”’)*_]*$")  # but "12." may become "12.75"
_WORD_START = regex.compile(r"[\p{L}\p{M}]{1,20}|\d{1,3}")
_LOOSE_MARKS = regex.compile(rf"^[\s{MARKS}]+(?=\w)|\s+(?=[{MARKS}])")
_NO_SPACE_AFTER = regex.compile(f"{_ALONE}$")


@dataclass(frozen=True)
class Cue:
    written: str  # with the space before it
    spoken: str  # with a space after it, which tells the voice that the word is whole; or empty


@dataclass(frozen=True)
class _Plain:
    written: str
    text: str  # without markup
    ends_phrase: bool


class Script:
    def __init__(self, language: str) -> None:
        self._language = LANGUAGES.get(language, Language())
        self._reasoning = ReasoningFilter()
        self._splitter = Splitter(_word_pattern(self._language.openers))
        self._markup = Markup()
        self._line_length = 0
        self._around = Around()
        self._held: _Plain | None = None  # waits for the word after it
        self._mid_phrase = False

    def push(self, token: str) -> list[Cue]:
        return self._cues(self._splitter.push(self._reasoning.push(token)))

    @property
    def may_have_stopped(self) -> bool:
        """Whether what is held back looks like the end of a sentence."""
        return bool(_STOPPED.search(self._held_back().rstrip()))

    @property
    def upcoming(self) -> str:
        """A guess at the next word to be spoken."""
        start = _WORD_START.search(self._held_back())
        return start[0] if start else ""

    @property
    def unclosed(self) -> str:
        """What went unspoken only because a code block or a reasoning tag has not been closed."""
        return "".join(self._markup.unclosed + self._reasoning.unclosed)

    def settle(self) -> list[Cue]:
        """Take what is held back as whole."""
        return self._cues(self._splitter.flush()) + self._release()

    def finish(self) -> list[Cue]:
        words = self._splitter.push(self._reasoning.flush())
        return self._cues(words) + self._take("".join(self._splitter.flush()), last=True)

    def break_off(self) -> list[Cue]:
        """End without the last word, unless it looks whole."""
        return self.finish() if self.may_have_stopped else self._take("", last=True)

    def _held_back(self) -> str:
        return (self._held.written if self._held else "") + self._splitter.rest

    def _cues(self, words: list[str]) -> list[Cue]:
        return [cue for word in words for cue in self._take(word)]

    def _take(self, written: str, *, last: bool = False) -> list[Cue]:
        text = self._markup.strip(written, ends_line=last or written.endswith("\n"))
        word = _Plain(written, text, self._follow_line(written) or last)
        cues = self._release(text)
        if not word.ends_phrase and self._language.looks_ahead(text, self._around):
            self._held = word
            return cues
        cue = self._cue(word, "")
        return [*cues, cue] if cue.written or cue.spoken else cues

    def _follow_line(self, written: str) -> bool:
        """Whether this word ends a line, and the phrase with it."""
        self._line_length += len(written)
        if not written.endswith("\n"):
            return False
        wrapped = self._line_length > WRAPPED_LINE and not self._markup.in_block
        self._line_length = 0
        self._markup.end_line()
        return not wrapped

    def _release(self, after: str = "") -> list[Cue]:
        held, self._held = self._held, None
        return [self._cue(held, after)] if held else []

    def _cue(self, word: _Plain, after: str) -> Cue:
        spoken = self._say(word.text, after) if word.text else ""
        if word.ends_phrase:
            self._around = Around()
            if word.written.rstrip().endswith("|") and spoken.endswith(","):
                spoken = f"{spoken[:-1]}."  # a table's row is over
            elif self._mid_phrase:
                spoken += "."
            self._mid_phrase = False
        return Cue(word.written, spoken if not spoken or _NO_SPACE_AFTER.search(spoken) else f"{spoken} ")

    def _say(self, text: str, after: str) -> str:
        spoken = self._language.say(text, replace(self._around, after=after))
        spoken = " ".join(_LOOSE_MARKS.sub("", spoken).split())
        spoken = spoken if has_sound(spoken) else self._sign_or_mark(spoken)
        self._around = Around(self._around.before, text)
        if spoken:
            self._mid_phrase = not closing_mark(spoken)
        return spoken

    def _sign_or_mark(self, symbols: str) -> str:
        """Symbols on their own count only after a word: one sign such as %, or the phrase's mark."""
        if not self._mid_phrase:
            return ""
        if len(symbols.rstrip(MARKS)) == 1:
            return symbols
        return symbols[-1] if closing_mark(symbols) else ""


@functools.cache
def _word_pattern(openers: tuple[str, ...]) -> regex.Pattern[str]:
    """A whole word with the space before it. Every repeat is bounded, so no text costs quadratic time."""
    part = rf"(?:[^\s{UNSPACED}{WIDE_MARKS}]|\r)"
    opener = "|".join(openers) or "(?!)"
    return regex.compile(
        rf"""
        [^\S\n]{{0,200}}+
        (?: \n
          | {_ALONE}
          | [*_"“]{{0,3}} (?: [\p{{L}}'’]{{1,40}}[,!?] | (?:{opener})\. )  # whole without waiting for a space
          | {part}{{200}}
          | {part}{{1,199}}+ (?: \n | (?=\s|{_ALONE}) )
        )
        | [^\S\n]{{200}}(?=[^\S\n])
        """,
        regex.VERBOSE,
    )
