"""What a language's text rules have to do, and those for a language that has none of its own."""

from dataclasses import dataclass

import regex

from antiphon.speak.words import MARKS

_INITIALS = regex.compile(r"\p{Lu}\.|(?:\p{L}\.){2,}")
_UNSAYABLE = regex.compile(rf"[^\p{{L}}\p{{M}}\p{{N}}\p{{Sc}}\u200c\u200d{MARKS}'@%&+=/°¿¡-]")


@dataclass(frozen=True)
class Around:
    """A word's neighbours on its line, without markup."""

    earlier: str = ""  # the word before `before`
    before: str = ""
    after: str = ""  # known only if the language looked ahead


class Language:
    """Leaves numbers and signs to the voice, which reads them in its own language."""

    openers: tuple[str, ...] = ()  # one-word sentences whose dot can't be the start of anything else

    def looks_ahead(self, word: str, around: Around) -> bool:
        """Whether `say` needs the word after this one. Waiting for it delays speech."""
        return False

    def say(self, word: str, around: Around) -> str:
        """The spoken form of a word. It keeps a final dot only where the sentence ends."""
        return word[:-1] if _INITIALS.fullmatch(word) else _UNSAYABLE.sub(" ", word)
