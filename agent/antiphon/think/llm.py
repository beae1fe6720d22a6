"""What a language model has to do."""

from collections.abc import AsyncGenerator, Sequence
from typing import Literal, Protocol, TypedDict

from antiphon.inference.scheduler import Lane

Role = Literal["system", "user", "assistant"]


class Message(TypedDict):
    role: Role
    content: str


class Chat(Protocol):
    """A model's side of one call."""

    def reply(self, messages: Sequence[Message], lane: Lane) -> AsyncGenerator[str, None]:
        """Closing the stream stops the model."""
        ...

    async def prepare(self, messages: Sequence[Message], lane: Lane) -> None:
        """A hint that the next request will begin with these messages."""


class LLM(Protocol):
    name: str
    takes_drafts: bool  # whether a request that is thrown away is free and harmless

    def start_chat(self) -> Chat: ...

    async def close(self) -> None: ...
