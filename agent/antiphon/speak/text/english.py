"""English as it is said: abbreviations, addresses and signs. Figures have a file of their own."""

import regex

from antiphon.speak.text import english_figures as figures
from antiphon.speak.text.language import Language
from antiphon.speak.words import MARKS

# These stand before a name, so their dot never ends a sentence.
_TITLES = {
    "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor", "St": "Saint",
    "Mt": "Mount", "Ft": "Fort", "Gen": "General", "Capt": "Captain", "Lt": "Lieutenant", "Col": "Colonel",
    "Sgt": "Sergeant", "Rev": "Reverend", "Sen": "Senator", "Rep": "Representative", "Gov": "Governor",
}  # fmt: skip
_STREETS = {"St": "Street", "Dr": "Drive"}
_LINKS = {"e.g": "for example", "i.e": "that is", "vs": "versus", "cf": "compare", "approx": "approximately"}
_BEFORE_A_NUMBER = {
    "no": "number", "fig": "figure", "vol": "volume", "ch": "chapter", "p": "page", "pp": "pages",
    "ext": "extension", "apt": "apartment", "ste": "suite", "tel": "telephone",
}  # fmt: skip
# These may end a sentence.
_SHORT_FORMS = {
    "etc": "et cetera", "Jr": "Junior", "Sr": "Senior", "Inc": "Incorporated", "Ltd": "Limited",
    "Corp": "Corporation", "Dept": "Department", "Ave": "Avenue", "Blvd": "Boulevard", "Rd": "Road",
    "Hwy": "Highway", "Ln": "Lane", "Ph.D": "PhD", "Tue": "Tuesday", "Tues": "Tuesday", "Thu": "Thursday",
    "Thurs": "Thursday", "Fri": "Friday", "w/": "with", "w/o": "without", "and/or": "and or",
}  # fmt: skip
# These are also words or names, so they are short forms only with their dot.
_DOTTED_FORMS = {"Co": "Company", "Mon": "Monday", "Wed": "Wednesday", "Sat": "Saturday", "al": "al"}
_SIGNS = {
    "&": "and", "@": "at", "+": "plus", "=": "equals", "%": "percent", "×": "times", "÷": "divided by",
    "±": "plus or minus", "≈": "about", "≠": "is not", "≤": "at most", "≥": "at least", "→": "to",
    "°": "degrees", "√": "the square root of", "π": "pi", "²": "squared", "³": "cubed", "§": "section",
}  # fmt: skip
_AFTER_A_NUMBER = {"*": "times", "x": "times", "/": "divided by", "<": "is less than", ">": "is more than"}
_BETWEEN_NUMBERS = {**_AFTER_A_NUMBER, "-": "minus", "−": "minus", "–": "to"}
_ADDRESS_SIGNS = {
    ".": "dot", "@": "at", "/": "slash", "-": "dash", "_": "underscore", ":": "colon", "+": "plus",
    "?": "question mark", "=": "equals", "&": "and", "#": "hash", "~": "tilde", "%": "percent",
}  # fmt: skip

_PARTS = regex.compile(rf"\(?(.*?)([{MARKS})]*)", regex.DOTALL)
_INITIALS = regex.compile(r"\p{Lu}|\p{L}(?:\.\p{L})+")
_SCHEME = regex.compile(r"^(?:https?://|mailto:)|/$")
_ADDRESS = regex.compile(
    r"""(?: [\w.+-]+@\w[\w.-]*                                # mail
          | [a-z]+://\S+
          | (?=.*\p{L}.*\.)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?::\d+)?(?:[/?]\S*)?  # a host or a file
          | \d{1,3}(?:\.\d{1,3}){3}(?::\d+)?(?:/\S*)?
          | [~.]?(?:/[\w.-]+){2,}/? )""",
    regex.VERBOSE,
)
_SIGN = regex.compile(f"[{regex.escape(''.join(_SIGNS))}]")
_UNSAYABLE = regex.compile(rf"[^\p{{L}}\p{{M}}\p{{N}}{MARKS}'-]|(?<!\w)-|-(?!\w)")
_SENTENCE_STARTERS = regex.compile(
    r"(?:A|An|And|Are|But|Can|Do|He|Here|How|I|If|In|Is|It|Let|Please|See|She|So|That|The|Then|There|These"
    r"|They|This|We|What|When|Would|You|Your)\b(?!\.)"
)


class English(Language):
    openers = (
        "Absolutely", "Alright", "Certainly", "Correct", "Done", "Exactly", "Good", "Goodbye", "Great",
        "Hello", "Hi", "OK", "Okay", "Right", "Sorry", "Sure", "Thanks", "Understood", "Yeah", "Yes",
    )  # fmt: skip

    def looks_ahead(self, word: str) -> bool:
        body, marks = _split(word)
        if marks == ".":
            return body.lower() in _BEFORE_A_NUMBER or body in _STREETS or bool(_short_form("", body, marks))
        return not marks and (body in _BETWEEN_NUMBERS or figures.looks_ahead(body))

    def say(self, before: str, word: str, after: str) -> str:
        body, marks = _split(word)
        dotted = marks.startswith(".") and not marks.startswith("..")
        if link := _leading_form(before, body, after, dotted):
            return link + marks[dotted:]
        if short := _short_form(before, body, marks):
            goes_on = dotted and (len(marks) > 1 or not _starts_sentence(after))
            return short + marks[goes_on:]
        if word in _BETWEEN_NUMBERS:
            return _lone_sign(before, word, after)
        if _ADDRESS.fullmatch(body):
            return _say_address(body) + marks
        text = figures.say(before, body, after if not marks else "")
        return _UNSAYABLE.sub(" ", _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", text)) + marks


def _split(word: str) -> tuple[str, str]:
    """A word's body and the marks after it, without the brackets around them."""
    if figures.AREA_CODE.fullmatch(word):
        return word, ""
    match = _PARTS.fullmatch(word)
    assert match
    return match[1], match[2].replace(")", "")


def _leading_form(before: str, body: str, after: str, dotted: bool) -> str:
    """The long form of an abbreviation that leads on to the next word."""
    if body in _TITLES and not _is_street(before, body, after) and (dotted or body in ("Mr", "Mrs", "Dr")):
        return _TITLES[body]
    if dotted and after[:1].isdigit() and body.lower() in _BEFORE_A_NUMBER:
        return _BEFORE_A_NUMBER[body.lower()]
    return _LINKS.get(body.lower(), "")


def _is_street(before: str, body: str, after: str) -> bool:
    """Tells "Main St. is" from "Visit St. Louis"."""
    named = before[:1].isupper() or before[:1].isdigit()
    return (
        body in _STREETS
        and named
        and before[-1].isalpha()
        and (not after[:1].isupper() or _starts_sentence(after))
    )


def _short_form(before: str, body: str, marks: str) -> str:
    """The long form of an abbreviation whose dot may also be the sentence's."""
    dotted = marks.startswith(".")
    if spoken := _SHORT_FORMS.get(body) or _STREETS.get(body) or figures.short_form(before, body, dotted):
        return spoken
    if _INITIALS.fullmatch(body) and (dotted or len(body) > 1):
        return body.upper()
    return _DOTTED_FORMS.get(body, "") if dotted else ""


def _starts_sentence(word: str) -> bool:
    """A capital is no proof: "9 a.m. Monday", "the U.S. Army"."""
    return not word or bool(_SENTENCE_STARTERS.match(word))


def _lone_sign(before: str, sign: str, after: str) -> str:
    if any(map(str.isdigit, before)) and any(map(str.isdigit, after)):
        is_range = sign == "-" and not (before + after).strip(MARKS).replace(".", "").isdigit()
        return "to" if is_range else _BETWEEN_NUMBERS[sign]
    return {"-": ",", "–": ",", "x": "x"}.get(sign, "")


def _say_address(address: str) -> str:
    parts = regex.findall(r"\p{L}+|\d|\S", _SCHEME.sub("", address))
    return " ".join(
        _ADDRESS_SIGNS.get(part) or (figures.digits(part) if part.isdecimal() else part * part.isalpha())
        for part in parts
    )
