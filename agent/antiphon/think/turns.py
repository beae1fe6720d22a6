"""Calls that take turns at the model, each with a cache of its own."""

from antiphon.inference.checkpoint import Tensor
from antiphon.inference.scheduler import Lane
from antiphon.think.context import Context


class InTurns:
    def __init__(self, context: Context, tokens_per_step: int) -> None:
        self.primed = context  # every call starts from a copy
        self.room = context.room
        self._tokens_per_step = tokens_per_step

    def prime(self, tokens: list[int]) -> None:
        self.primed.feed(tokens)

    def cursor(self) -> "_Cursor":
        return _Cursor(self.primed, self._tokens_per_step)


class _Cursor:
    def __init__(self, primed: Context, tokens_per_step: int) -> None:
        self._primed = primed
        self._tokens_per_step = tokens_per_step
        self._context: Context | None = None

    async def read(self, tokens: list[int], lane: Lane) -> None:
        await self._catch_up(tokens, lane, scored=0)

    async def choose(self, tokens: list[int], lane: Lane) -> int:
        logits = await self._catch_up(tokens, lane, scored=1)
        return int(logits[-1].argmax())

    async def _catch_up(self, tokens: list[int], lane: Lane, scored: int) -> Tensor:
        while (logits := await lane.run(self._step, tokens, scored)) is None:
            pass
        return logits

    def _step(self, tokens: list[int], scored: int) -> Tensor | None:
        """Read the next few tokens. Gives logits once all are read."""
        context = self._context = self._context or self._primed.fork()
        context.reuse(tokens[:-1])
        unread = tokens[len(context.tokens) :]
        if len(unread) > self._tokens_per_step * 3 // 2:
            context.feed(unread[: self._tokens_per_step], scored=0)
            return None
        return context.feed(unread, scored)
