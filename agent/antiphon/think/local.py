"""A model on this machine, with a key/value cache for each call."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from tokenizers.decoders import DecodeStream

from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane
from antiphon.think.llm import Message
from antiphon.think.prompt import Prompter

MOST_REPLY_TOKENS = 1024
_LOOP_TOKENS = 16  # a small model that says this many tokens a third time will say them for ever


class Cursor(Protocol):
    """One call's way into the model. Each step finds its own place in the cache, so any may be the last."""

    async def read(self, tokens: list[int], lane: Lane) -> None: ...

    async def choose(self, tokens: list[int], lane: Lane) -> int:
        """The likeliest token after these."""
        ...


class Runner(Protocol):
    """How the calls share the model: in turns, or in batches."""

    room: int

    def prime(self, tokens: list[int]) -> None:
        """Read, once, what every call starts from."""

    def cursor(self) -> Cursor: ...


class LocalLLM:
    takes_drafts = True

    def __init__(self, name: str, prompter: Prompter, runner: Runner, instructions: str) -> None:
        self.name = name
        self.prompter = prompter
        self.runner = runner
        runner.prime(_fit(prompter, opening(instructions), runner.room))

    def start_chat(self) -> "LocalChat":
        return LocalChat(self.prompter, self.runner)

    async def close(self) -> None:
        pass


class LocalChat:
    def __init__(self, prompter: Prompter, runner: Runner) -> None:
        self._prompter = prompter
        self._room = runner.room
        self._cursor = runner.cursor()

    async def prepare(self, messages: Sequence[Message], lane: Lane) -> None:
        await self._cursor.read(await lane.run(_fit, self._prompter, messages, self._room), lane)

    async def reply(self, messages: Sequence[Message], lane: Lane) -> AsyncGenerator[str, None]:
        prompter = self._prompter
        prompt = await lane.run(_fit, prompter, messages, self._room)
        reply: list[int] = []
        characters = DecodeStream(skip_special_tokens=True)
        while (token := await self._cursor.choose(prompt + reply, lane)) not in prompter.end_tokens:
            reply.append(token)
            if text := characters.step(prompter.tokenizer, token):
                yield text
            if len(reply) >= _reply_room(self._room) or _loops(reply):
                return


def opening(instructions: str) -> list[Message]:
    return [Message(role="system", content=instructions), Message(role="user", content="Hello")]


def _reply_room(room: int) -> int:
    return min(MOST_REPLY_TOKENS, room // 4)


def _fit(prompter: Prompter, messages: Sequence[Message], room: int) -> list[int]:
    """The prompt, without as much of the oldest text as the model has no room for."""
    kept, most = list(messages), room - _reply_room(room)
    oldest = 1 if kept and kept[0]["role"] == "system" else 0
    while len(tokens := prompter.encode(kept)) > most:
        if len(kept) > oldest + 1:
            del kept[oldest : min(oldest + 2, len(kept) - 1)]
        elif len(kept) > oldest and (text := kept[-1]["content"]):
            kept[-1] = Message(role=kept[-1]["role"], content=text[len(text) // 8 + 1 :])
        else:
            raise AntiphonError(
                f"The instructions take {len(tokens)} tokens, and this model has room for {most}. "
                "Shorten them, or choose a model with a longer context."
            )
    return tokens


def _loops(reply: list[int]) -> bool:
    tail = reply[-_LOOP_TOKENS:]
    return sum(reply[at : at + _LOOP_TOKENS] == tail for at in range(len(reply) - _LOOP_TOKENS)) >= 2
