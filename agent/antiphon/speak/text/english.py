"""English as it is said: abbreviations, addresses and signs. Figures have a file of their own."""

import regex

from antiphon.speak.text import english_figures as figures
from antiphon.speak.text.language import Around, Language
from antiphon.speak.words import MARKS, has_sound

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
    "Thurs": "Thursday", "Fri": "Friday", "w/": "with", "C#": "C sharp", "w/o": "without",
}  # fmt: skip
# These are also words or names, so they are short forms only with their dot.
_DOTTED_FORMS = {
    "Co": "Company",
    "Mon": "Monday",
    "Wed": "Wednesday",
    "Sat": "Saturday",
    "al": "al",
} | figures.SHORT_MONTHS
_SIGNS = {
    "&": "and", "@": "at", "+": "plus", "=": "equals", "%": "percent", "×": "times", "÷": "divided by",
    "±": "plus or minus", "≈": "about", "≠": "is not", "≤": "at most", "≥": "at least", "→": "to",
    "°": "degrees", "√": "the square root of", "π": "pi", "²": "squared", "³": "cubed", "§": "section",
}  # fmt: skip
_BETWEEN_NUMBERS = {
    "*": "times", "x": "times", "/": "divided by", "-": "minus", "−": "minus", "–": "to",
    "<": "is less than", ">": "is more than",
}  # fmt: skip
_ADDRESS_SIGNS = {
    ".": "dot", "@": "at", "/": "slash", "-": "dash", "_": "underscore", ":": "colon", "+": "plus",
    "?": "question mark", "=": "equals", "&": "and", "#": "hash", "~": "tilde", "%": "percent",
}  # fmt: skip

_PARTS = regex.compile(rf"\(?(.*?)([{MARKS})]*)", regex.DOTALL)
_INITIALS = regex.compile(r"(?!I$)\p{Lu}|\p{L}(?:\.\p{L})+")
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

    def looks_ahead(self, word: str, around: Around) -> bool:
        body, marks = _split(word)
        if marks == ".":
            return body.lower() in _BEFORE_A_NUMBER or bool(_short_form(body, around, dotted=True))
        return not marks and (body in _BETWEEN_NUMBERS or body in _STREETS or body[-1:].isdigit())

    def say(self, word: str, around: Around) -> str:
        body, marks = _split(word)
        dotted = marks.startswith(".") and not marks.startswith("..")
        if leading := _leading_form(body, around, dotted=dotted):
            return leading + marks[dotted:]
        if short := _short_form(body, around, dotted=dotted):
            goes_on = dotted and (len(marks) > 1 or not _starts_sentence(around.after))
            return short + marks[goes_on:]
        if word in _BETWEEN_NUMBERS:
            return _lone_sign(word, around)
        if _ADDRESS.fullmatch(body):
            return _say_address(body) + marks
        if not has_sound(body) and (len(body) > 2 or not has_sound(around.before)):
            return marks  # decoration
        text = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", figures.say(body, around))
        return _UNSAYABLE.sub(" ", text) + marks


def _split(word: str) -> tuple[str, str]:
    """A word's body and the marks after it, without the brackets around them."""
    if figures.AREA_CODE.fullmatch(word):
        return word, ""
    match = _PARTS.fullmatch(word)
    assert match
    return match[1], match[2].replace(")", "")


def _leading_form(body: str, around: Around, *, dotted: bool) -> str:
    """The long form of an abbreviation that leads on to the next word."""
    if body in _TITLES and not _is_street(body, around) and (dotted or body in ("Mr", "Mrs", "Dr", "St")):
        return _TITLES[body]
    if dotted and around.after[:1].isdigit() and body.lower() in _BEFORE_A_NUMBER:
        return _BEFORE_A_NUMBER[body.lower()]
    return _LINKS.get(body.lower(), "")


def _is_street(body: str, around: Around) -> bool:
    """Tells "Main St. is" from "Visit St. Louis"."""
    follows_name = regex.fullmatch(r"[\p{Lu}\d]\w*\p{L}", around.before)
    leads_name = around.after[:1].isupper() and not _starts_sentence(around.after)
    return body in _STREETS and bool(follows_name) and not leads_name


def _short_form(body: str, around: Around, *, dotted: bool) -> str:
    """The long form of an abbreviation whose dot may also be the sentence's."""
    if spoken := _SHORT_FORMS.get(body) or _STREETS.get(body) or figures.short_form(body, around):
        return spoken
    if _INITIALS.fullmatch(body) and (dotted or len(body) > 1):
        return body.upper()
    return _DOTTED_FORMS.get(body, "") if dotted else ""


def _starts_sentence(word: str) -> bool:
    """A capital is no proof: "9 a.m. Monday", "the U.S. Army"."""
    return not word or bool(_SENTENCE_STARTERS.match(word))


def _lone_sign(sign: str, around: Around) -> str:
    operands = [around.before, around.after.rstrip(MARKS)]
    if all(regex.search(r"\d|^[b-z]$", operand) for operand in operands):
        is_range = sign == "-" and not all(regex.fullmatch(r"[\d.]{1,3}|\w", side) for side in operands)
        return "to" if is_range else _BETWEEN_NUMBERS[sign]
    return {"-": ",", "–": ",", "x": "x"}.get(sign, "")


def _say_address(address: str) -> str:
    return " ".join(map(_say_address_part, regex.findall(r"\p{L}+|\S", _SCHEME.sub("", address))))


def _say_address_part(part: str) -> str:
    if part.isalpha():
        return part.upper() if len(part) == 1 else part
    return _ADDRESS_SIGNS.get(part) or figures.digits(part)
