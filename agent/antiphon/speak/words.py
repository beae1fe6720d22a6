"""Words and the marks that end them, in any script."""

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # each of these characters counts as a word
WIDE_MARKS = "。！？，、；："  # no space follows these

# Each mark that ends a phrase, and the plain mark that sounds the same.
_MARKS = {
    mark: plain
    for plain, marks in {
        ".": ".。।॥۔…",
        "!": "!！",
        "?": "?？؟",
        ",": ",，、،",
        ";": ";；؛",
        ":": ":：",
    }.items()
    for mark in marks
}
MARKS = "".join(_MARKS)
_CLOSERS = "\"'”’»)]」』） \n"


def closing_mark(word: str) -> str:
    """One of `.!?,;:`, or nothing if the phrase goes on."""
    return _MARKS.get(word.rstrip(_CLOSERS)[-1:], "")


def ends_sentence(word: str) -> bool:
    return closing_mark(word) in (".", "!", "?")


def has_sound(text: str) -> bool:
    return any(map(str.isalnum, text))


class Splitter:
    """Cuts a stream into matches of `word`, which must match only what no later text can change."""

    def __init__(self, word: regex.Pattern[str]) -> None:
        self._word = word
        self.rest = ""

    def push(self, text: str) -> list[str]:
        text, position, words = self.rest + text, 0, []
        while match := self._word.match(text, position):
            words.append(match[0])
            position = match.end()
        self.rest = text[position:]
        return words

    def flush(self) -> list[str]:
        rest, self.rest = self.rest, ""
        return [rest] if rest else []
