"""A model on this machine, with a key/value cache for each call."""

from collections.abc import AsyncGenerator, Sequence

from tokenizers.decoders import DecodeStream

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Tensor
from antiphon.inference.scheduler import Lane
from antiphon.think.context import Context
from antiphon.think.llm import Message
from antiphon.think.prompt import Prompter

MOST_REPLY_TOKENS = 1024
_TOKENS_PER_STEP = 24
_LOOP_TOKENS = 16  # a small model that says this many tokens a third time will say them for ever


class LocalLLM:
    takes_drafts = True

    def __init__(self, name: str, prompter: Prompter, context: Context, instructions: str) -> None:
        self.name = name
        self.prompter = prompter
        self.primed = context  # every call starts from a copy
        opening = [Message(role="system", content=instructions), Message(role="user", content="Hello")]
        context.feed(_fit(prompter, opening, context.room))

    def start_chat(self) -> "LocalChat":
        return LocalChat(self)

    async def close(self) -> None:
        pass


class LocalChat:
    """Decoding is greedy. Each step finds its own place in the cache, so any step may be the last."""

    def __init__(self, llm: LocalLLM) -> None:
        self._llm = llm
        self._context: Context | None = None

    async def prepare(self, messages: Sequence[Message], lane: Lane) -> None:
        await self._read(messages, lane, scored=0)

    async def reply(self, messages: Sequence[Message], lane: Lane) -> AsyncGenerator[str, None]:
        prompter = self._llm.prompter
        prompt, logits = await self._read(messages, lane, scored=1)
        reply: list[int] = []
        characters = DecodeStream(skip_special_tokens=True)
        while (token := int(logits[-1].argmax())) not in prompter.end_tokens:
            reply.append(token)
            if text := characters.step(prompter.tokenizer, token):
                yield text
            if len(reply) >= _reply_room(self._llm.primed.room) or _loops(reply):
                return
            logits = await self._catch_up(prompt + reply, lane, scored=1)

    async def _read(self, messages: Sequence[Message], lane: Lane, scored: int) -> tuple[list[int], Tensor]:
        prompt = await lane.run(_fit, self._llm.prompter, messages, self._llm.primed.room)
        return prompt, await self._catch_up(prompt, lane, scored)

    async def _catch_up(self, tokens: list[int], lane: Lane, scored: int) -> Tensor:
        while (logits := await lane.run(self._step, tokens, scored)) is None:
            pass
        return logits

    def _step(self, tokens: list[int], scored: int) -> Tensor | None:
        """Read the next few tokens. Gives logits once all are read."""
        context = self._context = self._context or self._llm.primed.fork()
        context.reuse(tokens[:-1])
        unread = tokens[len(context.tokens) :]
        if len(unread) > _TOKENS_PER_STEP * 3 // 2:
            context.feed(unread[:_TOKENS_PER_STEP], scored=0)
            return None
        return context.feed(unread, scored)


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
