"""Taking Markdown, HTML and emoji out of a reply, a word at a time."""

import html

import regex

_FENCE = regex.compile(r"`{3,}|~{3,}")
_BLOCK_MARKER = regex.compile(r"#{1,6}|>+|[-*+•‣◦▪–—]|\[[xX]\]|\[|\]")
_ITEM_NUMBER = regex.compile(r"\**(\d{1,2})[.)]\**")
_TAG = r"</?(?:a|b|i|u|p|br|hr|em|strong|code|pre|span|div|img|ul|ol|li|h[1-6]|su[bp]|table|t[rdh])"
# Text that is hidden from its opener to its closer, which may be words away.
_HIDDEN = regex.compile(rf"(?P<target>\]\()|{_TAG}(?=[/>]|$)", regex.IGNORECASE)
_TARGET_END = regex.compile(r"(?:[^()]|\([^()]*\))*+\)")
_TAG_END = regex.compile(r"[^>]*>")
_PICTURE = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]"
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"(?:{_PICTURE}[\u200d\ufe0f]*)+|^[:;]-?[()DP]$|^<3$", " "),
        (r"[\p{Cc}\p{Cs}\p{Co}\ufe0f\u20e3\ufeff\u200b\xad\U000e0020-\U000e007f]", ""),
        (r"\[\^?\d+\]|!(?=\[)|^<(?=\w.*>)|(?<=[@/].*)>", ""),  # footnotes, images, <addresses>
        (r"^[-=_*:|+]{3,}$", ""),  # rules, and the line under a table's head
        (r"(?<!^|\d)\*|\*(?!$|\d)|(?<=^|\W)_+|_+(?=$|\W)|^\*(?=\d)|(?<=\d)\*$|~~|`|\\", ""),  # emphasis
        (r"[‘’]", "'"),
        (r"(?<!\w)'|'(?!\w)|[\"“”„«»「」『』\[\]{}]", ""),
        (r"\s*(?:\||—|(?<=\w)--(?=\w)|^--$)\s*", ", "),
    ]
]


class Markup:
    def __init__(self) -> None:
        self._fence = ""  # what opened the code block that we are in
        self.unclosed: list[str] = []  # the words of that block so far
        self._hidden_until: regex.Pattern[str] | None = None
        self._after_tag_name = self._line_begun = False
        self.in_block = False  # this line is a heading, a list item or a table's row

    def strip(self, written: str, *, ends_line: bool) -> str:
        """What is left to say of a word. A table's bars and long dashes become commas."""
        if self._fence:
            self.unclosed.append(written)
        word = self._outside_code(written.strip())
        if word and not self._line_begun:
            self.in_block |= word.startswith("|")
            if _BLOCK_MARKER.fullmatch(word):
                self.in_block = True
                return ""
            self._line_begun = True
            if (number := _ITEM_NUMBER.fullmatch(word)) and not ends_line:
                self.in_block = True
                return f"{number[1]},"
        word = html.unescape(self._visible(word)) if ";" in word else self._visible(word)
        for pattern, replacement in _REWRITES:
            word = pattern.sub(replacement, word)
        return word.strip()

    def end_line(self) -> None:
        self._line_begun = self.in_block = False
        self._hidden_until = None

    def _outside_code(self, word: str) -> str:
        outside, position = "", 0
        for fence in _FENCE.finditer(word):
            if not self._fence:
                if fence[0][0] == "~" and fence.end() == len(word):
                    continue  # tildes that name no language are more often a flourish or a scene break
                outside += word[position : fence.start()]
                self._fence = fence[0]
            elif fence[0].startswith(self._fence):
                self._fence, position = "", fence.end()
                self.unclosed.clear()
        return outside if self._fence else outside + word[position:]

    def _visible(self, word: str) -> str:
        visible = ""
        if self._hidden_until is _TAG_END and self._after_tag_name and not regex.search("[=>]", word):
            self._hidden_until = None  # "a <b then" has no attribute, and was no tag
        self._after_tag_name = False
        while word:
            if self._hidden_until:
                if not (closer := self._hidden_until.match(word)):
                    break
                self._hidden_until, word = None, word[closer.end() :]
            elif opener := _HIDDEN.search(word):
                self._hidden_until = _TARGET_END if opener["target"] else _TAG_END
                visible += word[: opener.start()] + (" " if opener[0].lower() == "<br" else "")
                word = word[opener.end() :]
                self._after_tag_name = not word
            else:
                return visible + word
        return visible
