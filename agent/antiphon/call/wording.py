"""What words say about whose turn it is. The lists are in words.toml."""

import functools
import tomllib
from importlib import resources

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"  # each counts as a word
_WORD = regex.compile(rf"{_UNSPACED}|[[\w']--{_UNSPACED}]+", regex.V1)
_SENTENCE = regex.compile(r"[^.!?。！？؟]+[.!?。！？؟]?")
_QUESTION_MARK = regex.compile("[?？؟]")
_GRUNTED_NO = regex.compile(r"\b(?:n?uh-uh|mm-mm)\b")  # only the hyphen tells it from "uh, uh"
_NOT_DICTATED = regex.compile(r"(?:\p{Sc}[\d.,]+|\d:\d\d|[%°?？\p{Sc}])[\s.。]*$")
_RECENT_CHARACTERS = 200
# A listener answers a question from about this many words before its end, to that many after.
_ANSWERS_EARLY, _ANSWERS_LATE = 6, 5


def words_in(text: str) -> list[str]:
    return _WORD.findall(_GRUNTED_NO.sub("no", text.lower().replace("’", "'")))


def has_a_question(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


def is_at_a_question(heard: str, unheard: str) -> bool:
    """Whether a reply that has got this far is just asking something, or just has."""
    before = _QUESTION_MARK.split(heard)
    just_asked = len(before) > 1 and len(words_in(before[-1])) <= _ANSWERS_LATE
    sentence = next(iter(_SENTENCE.findall(unheard)), unheard)
    return just_asked or (has_a_question(sentence) and len(words_in(sentence)) <= _ANSWERS_EARLY)


class Wording:
    """One language's lists, as patterns for text in which every word has one space after it."""

    def __init__(self, language: str) -> None:
        languages = tomllib.loads(resources.files(__package__).joinpath("words.toml").read_text("utf-8"))
        self._lists: list[dict[str, str]] = [languages["any"], languages.get(language, {})]
        self.idle_prompt = (self._lists[0] | self._lists[1])["idle_prompt"]
        digit = rf"(?:\d+ |{self._any('digits')})"
        self._noise = regex.compile(f"{self._any('noises')}*")
        self._hesitation = regex.compile(f"{self._any('noises', 'hesitations')}*")
        self._acknowledgement = regex.compile(f"{self._any('noises', 'hesitations', 'acknowledgements')}*")
        hesitation = rf"{self._any('hesitations')}(?<!\b{self._any('acknowledgements')})"  # not "uh-huh"
        self._unfinished = regex.compile(rf"(?<!\S)(?:{self._any('unfinished')}|{hesitation})$")
        self._linking = regex.compile(rf"(?<!\S){self._any('linking')}$")
        self._closing = regex.compile(rf"(?<!\S){self._any('closings')}$")
        self._number = regex.compile(rf"(?<!\S){digit}$")
        self._amount = regex.compile(rf"(?<!\S){self._any('before_amounts')}(?!\d{{3}}|0){digit}$")
        self._introduction = regex.compile(rf"(?<!\S){self._any('introductions')}(?:\S+ ){{0,3}}$")
        self._name = regex.compile(rf"(?<!\S){self._any('name')}")
        self._request = regex.compile(rf"(?<!\S){self._any('requests')}")
        self._nod = regex.compile(rf"(?<!\S){self._any('acknowledgements')}")
        self._dictation = regex.compile(rf"(?<!\S){self._any('dictation')}")

    def is_noise(self, text: str) -> bool:
        return bool(self._noise.fullmatch(_spaced(text)))

    def is_hesitation(self, text: str) -> bool:
        """The halves of "uh-huh" are hesitations, but the whole is an answer."""
        words = _spaced(text)
        return bool(self._hesitation.fullmatch(words)) and not self._nod.search(words)

    def is_acknowledgement(self, text: str) -> bool:
        """Only what listeners say to show that they are listening, or even less."""
        return bool(self._acknowledgement.fullmatch(_spaced(text)))

    def is_unfinished(self, text: str, finality: float) -> bool:
        if text.rstrip().endswith(("...", "…")):
            return True
        words = _spaced(text[-_RECENT_CHARACTERS:])
        return bool(self._unfinished.search(words) or (finality < 0.5 and self._linking.search(words)))

    def is_closing(self, text: str) -> bool:
        return bool(self._closing.search(_spaced(text[-_RECENT_CHARACTERS:])))

    def ends_in_digits(self, text: str) -> bool:
        """As a part of a phone number does, and a price or "for two" doesn't."""
        words = _spaced(text := text[-_RECENT_CHARACTERS:])
        return bool(
            self._number.search(words) and not self._amount.search(words)
        ) and not _NOT_DICTATED.search(text)

    def is_opening(self, text: str, agent_said: str) -> bool:
        return bool(
            self._introduction.search(_spaced(text[-_RECENT_CHARACTERS:]))
            and not self._name.search(self._asked(agent_said))
        )

    def asks_for_dictation(self, agent_said: str) -> bool:
        return bool(self._dictation.search(self._asked(agent_said)))

    def _asked(self, agent_said: str) -> str:
        sentences = _SENTENCE.findall(agent_said[-_RECENT_CHARACTERS:])
        return "".join(
            _spaced(each) for each in sentences if has_a_question(each) or self._request.search(_spaced(each))
        )

    def _any(self, *names: str) -> str:
        listed = (
            phrase for lists in self._lists for name in names for phrase in lists.get(name, "").split(",")
        )
        phrases = {regex.escape(spaced) for phrase in listed if (spaced := _spaced(phrase))}
        return f"(?:{'|'.join(sorted(phrases)) or '(?!)'})"


wording = functools.cache(Wording)


def _spaced(text: str) -> str:
    return "".join(f"{word} " for word in words_in(text))
