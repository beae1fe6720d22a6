"""The conversation so far, as the caller said and heard it."""

import itertools
from dataclasses import dataclass

import regex

from antiphon.think.llm import Message, Role

# Every tokenizer makes at least about one token of each of these, so we keep at least what was asked for.
_AT_LEAST_A_TOKEN = regex.compile(r"\p{Han}{1,2}|(?:(?!\p{Han})[\w']){1,12}|[^\w\s]+")
_TOKENS_AROUND_A_MESSAGE = 4


@dataclass
class Item:
    id: str
    role: Role
    text: str
    spoken: bool = False  # or typed


class History:
    def __init__(self, kept_tokens: int) -> None:
        self.items: list[Item] = []
        self._kept_tokens = kept_tokens

    def add(self, item: Item, index: int | None = None) -> str | None:
        """Gives the id of the item before it."""
        index = len(self.items) if index is None else index
        previous = self.items[index - 1].id if index else None
        self.items.insert(index, item)
        self._trim(slack=self._kept_tokens)
        return previous

    def remove(self, item_id: str) -> None:
        self.items = [item for item in self.items if item.id != item_id]

    def index_of(self, item_id: str) -> int | None:
        return next((index for index, item in enumerate(self.items) if item.id == item_id), None)

    def tidy(self) -> None:
        """Drop the oldest exchanges, several at once. A model has work to do after that, so call it idle."""
        self._trim(slack=self._kept_tokens // 8)

    def messages(self, instructions: str, next_words: str = "") -> list[Message]:
        """For the LLM, as if the user had gone on to say `next_words`. Roles alternate, as templates need."""
        said: list[tuple[Role, str]] = [(item.role, item.text) for item in self.items]
        said = [("system", instructions), *said, ("user", next_words)]
        by_role = itertools.groupby((pair for pair in said if pair[1].strip()), key=lambda pair: pair[0])
        return [
            Message(role=role, content=" ".join(text.strip() for _, text in run)) for role, run in by_role
        ]

    def _trim(self, slack: int) -> None:
        sizes = [len(_AT_LEAST_A_TOKEN.findall(item.text)) + _TOKENS_AROUND_A_MESSAGE for item in self.items]
        spare = sum(sizes) - self._kept_tokens
        if spare > slack:
            droppable = sum(total <= spare for total in itertools.accumulate(sizes))
            if droppable and self.items[droppable].role != "user":  # keep a reply with its question
                droppable -= 1
            del self.items[:droppable]
