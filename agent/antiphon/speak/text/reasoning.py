"""Taking a model's reasoning out of its reply."""

import regex

_TAG = regex.compile(r"<(/?)(?:think|thinking|thought|reasoning)>", regex.IGNORECASE)


class ReasoningFilter:
    """Drops `<think>…</think>`, and everything after a tag that is never closed."""

    def __init__(self) -> None:
        self.unclosed: list[str] = []  # what has been dropped since a tag that is still open
        self._reasoning = False
        self._held = ""  # may be the start of a tag

    def push(self, text: str) -> str:
        text, self._held = self._held + text, ""
        answer, position = "", 0
        while position < len(text):
            tag = _TAG.search(text, position, partial=True)
            stretch = text[position : tag.start() if tag else None]
            if self._reasoning:
                self.unclosed.append(stretch)
            else:
                answer += stretch
            if not tag or tag.partial:
                self._held = tag[0] if tag else ""
                break
            self._reasoning, position = not tag[1], tag.end()
            if not self._reasoning:
                self.unclosed.clear()
        return answer

    def flush(self) -> str:
        held, self._held = self._held, ""
        return "" if self._reasoning else held
