"""Figures in English words: money, times, dates, telephone numbers, measures and plain numbers."""

import functools
import unicodedata
from collections.abc import Callable

import regex
from num2words import num2words

from antiphon.speak.text.language import Around
from antiphon.speak.words import MARKS

AREA_CODE = regex.compile(r"\([0-9]{3}\)")

_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
SHORT_MONTHS = {month[:3]: month for month in _MONTHS if month != "May"} | {"Sept": "September"}
# The unit and its hundredth.
_CURRENCIES = {
    "$": ("dollar", "cent"), "€": ("euro", "cent"), "£": ("pound", "penny"),
    "¥": ("yen", ""), "₹": ("rupee", "paisa"),
}  # fmt: skip
_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "m": "million", "B": "billion", "bn": "billion"}
_SCALE_WORDS = ("thousand", "million", "billion", "trillion")
_UNITS = {
    "mm": "millimeter", "cm": "centimeter", "m": "meter", "km": "kilometer", "ft": "foot", "mi": "mile",
    "mg": "milligram", "g": "gram", "kg": "kilogram", "oz": "ounce", "lb": "pound", "lbs": "pound",
    "ml": "milliliter", "mL": "milliliter", "L": "liter", "tsp": "teaspoon", "tbsp": "tablespoon",
    "ms": "millisecond", "sec": "second", "min": "minute", "mins": "minute", "h": "hour", "hr": "hour",
    "hrs": "hour", "mph": "mile per hour", "km/h": "kilometer per hour", "kph": "kilometer per hour",
    "m/s": "meter per second", "km/s": "kilometer per second",
    "m²": "square meter", "km²": "square kilometer",
    "KB": "kilobyte", "kB": "kilobyte", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte",
    "Mbps": "megabit per second", "Hz": "hertz", "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz",
    "W": "watt", "kW": "kilowatt", "kWh": "kilowatt-hour", "V": "volt", "kcal": "kilocalorie",
    "°": "degree", "°C": "degree Celsius", "°F": "degree Fahrenheit", "%": "percent", "¢": "cent",
    "$": "dollar", "USD": "dollar", "€": "euro", "EUR": "euro", "GBP": "pound",
}  # fmt: skip
_PLURALS = {
    "foot": "feet",
    "penny": "pence",
    "paisa": "paise",
    "half": "halves",
    "yen": "yen",
    "percent": "percent",
}
_PREFIXES = {"#": "number", "~": "about", "<": "under", ">": "over"}
_BEFORE_A_DATE = {"on", "by", "until", "till", "from", "since", "before", "after", "due", "dated", "date"}
_BEFORE_A_YEAR = {*_BEFORE_A_DATE, "in", "year", "around"} - {"on"}
_BEFORE_A_CODE = {"code", "pin", "zip", "extension", "ext", "call", "dial"}
_BEFORE_A_SEQUEL = {"war", "part", "chapter", "volume", "act", "type", "phase", "stage", "class", "level"}
_ROMAN = {
    "II": 2, "III": 3, "IV": 4, "VI": 6, "VII": 7, "VIII": 8, "IX": 9,
    "XI": 11, "XII": 12, "XIII": 13, "XIV": 14, "XV": 15, "XVI": 16,
}  # fmt: skip

_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<!\w)\.[0-9]+"
_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_UNIT = "|".join(map(regex.escape, sorted(_UNITS, key=len, reverse=True)))
_HALF_DAY = r"[aApP]\.?[mM]"
_PRICE = regex.compile(rf"\(?({_CURRENCY})(?:{_NUMBER})")
# Two neighbours that are parts of one telephone or card number, rather than two quantities.
_DIGIT_GROUPS = regex.compile(
    r"(?:\+\d{1,3}|\(\d{3}\)|0\d+) \(?\d[\d)-]+|(?!\d00)\d{3} \d{3}[\d-]*|\d\d(?:\d\d)? (?!19|20)\d{4}"
)

_Rule = Callable[[regex.Match[str], Around], str]


def say(word: str, around: Around) -> str:
    """The word with its figures spelled out."""
    if word in _SCALE_WORDS and (price := _PRICE.fullmatch(around.before)):
        return f"{word} {_plural(_CURRENCIES[price[1]][0])}"
    if word in _ROMAN and around.before.istitle():
        return _say_roman(_ROMAN[word], around)
    if any(map(str.isnumeric, word)):
        around = Around(around.earlier, around.before, around.after.rstrip(f"{MARKS})"))
        for pattern, rule in _RULES:
            word = pattern.sub(functools.partial(_apply, rule, around), word)
    return word


def short_form(word: str, around: Around) -> str:
    """The long form of a unit that follows a figure."""
    if not around.before[-1:].isnumeric():
        return ""
    if regex.fullmatch(_HALF_DAY, word):
        return _half_day(word)
    whole = around.earlier if around.earlier.isdecimal() else ""  # of "1 1/2"
    return _counted(_UNITS[word], whole + around.before) if word in _UNITS else ""


def digits(text: str) -> str:
    return " ".join(_cardinal(digit) for digit in text if digit.isdecimal())


def _cardinal(number: int | str, kind: str = "cardinal") -> str:
    return str(num2words(int(number), to=kind)).replace(",", "")


def _ordinal(number: int | str) -> str:
    return _cardinal(number, "ordinal")


def _year(number: str) -> str:
    return _cardinal(number, "year") if int(number) > 9 else f"oh {_cardinal(number)}"


def _number(text: str) -> str:
    whole, _, decimals = text.replace(",", "").partition(".")
    is_code = len(whole) > (15 if "," in text else 9) or whole.startswith("0")
    words = digits(whole) if is_code or not whole else _cardinal(whole)
    return f"{words} point {digits(decimals)}".strip() if decimals else words


def _plural(unit: str) -> str:
    noun, space, rest = (unit, "", "") if unit.startswith("square") else unit.partition(" ")
    return _PLURALS.get(noun, noun if noun.endswith("hertz") else f"{noun}s") + space + rest


def _counted(unit: str, amount: str) -> str:
    return unit if regex.fullmatch(r"-?1|[1-9]/[0-9]|\p{No}", amount) else _plural(unit)


def _half_day(text: str) -> str:
    return f"{text[0].upper()}.M"


def _is_month(word: str) -> bool:
    return word in _MONTHS or word.removesuffix(".") in SHORT_MONTHS


def _follows(around: Around, words: set[str]) -> bool:
    """Whether one of `words` introduces the figure, as in "code 42" and "code is 42"."""
    word = around.earlier if around.before in ("is", "was") else around.before
    return word.lower().rstrip(".:") in words


def _apply(rule: _Rule, around: Around, match: regex.Match[str]) -> str:
    said = rule(match, around)
    return said if said == match[0] else f" {said} "


def _say_roman(number: int, around: Around) -> str:
    return _cardinal(number) if _follows(around, _BEFORE_A_SEQUEL) else f"the {_ordinal(number)}"


def _say_telephone(match: regex.Match[str], _: Around) -> str:
    groups = ", ".join(map(digits, regex.findall("[0-9]+", match[0])))
    return f"plus {groups}" if match[0].startswith("+") else groups


def _say_digit_group(match: regex.Match[str], around: Around) -> str:
    """A part of a telephone number that is written with spaces, or a code."""
    if AREA_CODE.fullmatch(match[0]) or _DIGIT_GROUPS.fullmatch(f"{match[0]} {around.after}"):
        return f"{_say_telephone(match, around)},"
    is_code = _DIGIT_GROUPS.fullmatch(f"{around.before} {match[0]}") or _follows(around, _BEFORE_A_CODE)
    return digits(match[0]) if is_code and len(match[0]) > 2 else match[0]


def _say_date(match: regex.Match[str], around: Around) -> str:
    month, day, year = int(match["month"]), int(match["day"]), match["year"]
    if not year and not _follows(around, _BEFORE_A_DATE) and not match[0].startswith("0"):
        return match[0]
    if month > 12:
        month, day = day, month
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return match[0]
    return f"{_MONTHS[month - 1]} {_ordinal(day)} {_year(year) if year else ''}"


def _say_time(match: regex.Match[str], around: Around) -> str:
    hour, minute, half = int(match["hour"]), match["minute"], match["half"]
    words = [_cardinal(hour)]
    if minute and minute != "00":
        words.append(_year(minute))
    elif not half and not regex.fullmatch(_HALF_DAY, around.after):
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if match["second"]:
        words.append(f"and {_cardinal(match['second'])} {_counted('second', match['second'].lstrip('0'))}")
    return " ".join([*words, _half_day(half)] if half else words)


def _say_money(match: regex.Match[str], around: Around) -> str:
    (unit, hundredth), amount = _CURRENCIES[match["currency"]], match["amount"]
    if match["scale"]:
        return f"{_number(amount)} {_SCALES[match['scale']]} {_plural(unit)}"
    if around.after in _SCALE_WORDS:
        return _number(amount)  # the unit follows that word
    whole, _, cents = amount.partition(".")
    if len(cents) != 2 or not hundredth:
        return f"{_number(amount)} {_counted(unit, amount)}"
    parts = [(whole.lstrip("0"), unit), (cents.lstrip("0"), hundredth)]
    said = [f"{_number(count)} {_counted(name, count)}" for count, name in parts if count]
    return " and ".join(said) or f"zero {_plural(unit)}"


def _say_fraction(match: regex.Match[str], around: Around) -> str:
    top, bottom = map(int, regex.split("[/⁄]", unicodedata.normalize("NFKC", match[0])))
    if not 0 < top < bottom or (bottom > 10 and bottom not in (16, 32, 100)):
        between = " " if (top, bottom) in ((24, 7), (50, 50), (9, 11)) else " over "
        return _cardinal(top) + between + _cardinal(bottom)
    part = {2: "half", 4: "quarter"}.get(bottom) or _ordinal(bottom).removeprefix("one ")
    mixed = around.before.isdecimal() or match.string[: match.start()][-1:].isdecimal()
    count = "a" if mixed and top == 1 and bottom != 8 else _cardinal(top)
    return f"{'and ' * mixed}{count} {_counted(part, str(top))}"


def _say_measure(match: regex.Match[str], _: Around) -> str:
    return f"{_number(match[1])} {_counted(_UNITS[match[2]], match[1])}"


def _say_decade(match: regex.Match[str], _: Around) -> str:
    return str(regex.sub("y$", "ie", _year(match[1]))) + "s"


def _say_number(match: regex.Match[str], around: Around) -> str:
    text = match[0]
    if regex.fullmatch("[0-3]?[0-9]", text) and 1 <= int(text) <= 31:
        if _is_month(around.before):
            return _ordinal(text)
        if _is_month(around.after):
            return f"{'the ' * (around.before.lower() != 'the')}{_ordinal(text)} of"
    years = "1[0-9]{3}|20[0-9]{2}" if _follows(around, _BEFORE_A_YEAR) else "(?:1[7-9]|20)[0-9]{2}"
    is_year = regex.fullmatch(years, text) and around.after not in _UNITS
    return _year(text) if is_year else _number(text)


# In order: each rule spells out what it knows, and leaves the rest to those below.
_RULES: list[tuple[regex.Pattern[str], _Rule]] = [
    (regex.compile(pattern, regex.ASCII), rule)
    for pattern, rule in list[tuple[str, _Rule]]([
        (r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b", _say_date),
        (r"^(?:\+?\d{1,3}[-.]?)?\(?\d{3}[-.)]-?\d{3}[-.]\d{4}$", _say_telephone),
        (r"^(?:\+\d{7,}|\d{3}-(?!\d000)\d{4}|\+?\d+(?:-\d{2,}){2,})$", _say_telephone),
        (r"^(?:\+?\d+|\(\d{3}\))$", _say_digit_group),
        (r"(?<![\d/])(?P<month>\d\d?)/(?P<day>\d\d?)(?:/(?P<year>\d{4}|\d\d))?(?![\d/])", _say_date),
        (rf"(?<=\d(?:%|{_HALF_DAY}\.?)?)[-–](?={_CURRENCY}?\d)", lambda *_: "to"),
        (rf"(?<![^ ])[-−](?={_CURRENCY}?\.?\d)", lambda *_: "minus"),
        (r"^[#~<>](?=\W?\d)", lambda sign, _: _PREFIXES[sign[0]]),
        (r"(?<=\d)[x*](?=\d|$)", lambda *_: "times"),
        (r"(?<=\w)\^(?=\d)", lambda *_: "to the power of"),
        (
            rf"(?<![\d:.])(?P<hour>[01]?\d|2[0-4])(?=:|{_HALF_DAY}\b)"
            r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
            rf"(?P<half>{_HALF_DAY}\b\.?)?(?![\d:])",
            _say_time,
        ),
        (r"(?<=\d):(?=\d)", lambda *_: "to"),
        (rf"(?<={_CURRENCY}[\d.,]+)/(?=[a-z])", lambda *_: "per"),
        (rf"(?P<currency>{_CURRENCY})(?P<amount>{_NUMBER})(?:(?P<scale>{'|'.join(_SCALES)})\b)?", _say_money),
        (r"(?<![\d/.])\d{1,3}/\d{1,3}(?![\d/])|[¼-¾⅐-⅞]", _say_fraction),
        (r"\b(\d{1,9})(?:st|nd|rd|th)\b", lambda match, _: _ordinal(match[1])),
        (r"\b([12]\d\d0|[1-9]0)'?s\b", _say_decade),
        (r"\d+(?:\.\d+){2,}", lambda match, _: " point ".join(map(_number, match[0].split(".")))),
        (rf"(?<![A-Za-z])({_NUMBER})({_UNIT})(?!\w)", _say_measure),
        (r"(?<=\d)[kK]\b(?<!\b[48]K|401k)", lambda *_: "thousand"),
        (_NUMBER, _say_number),
    ])
]  # fmt: skip
