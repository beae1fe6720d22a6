"""What a local model remembers of a call."""

from collections.abc import Callable, Sequence
from typing import Protocol, Self

from antiphon.inference.checkpoint import Tensor
from antiphon.inference.decoder import shared_length

WORTH_MOVING = 256  # tokens; fewer are read again, which is exact


class Context(Protocol):
    """The tokens that a model has read, and its cache of them."""

    tokens: list[int]
    room: int

    def feed(self, tokens: Sequence[int], scored: int = 1) -> Tensor: ...

    def reuse(self, tokens: Sequence[int]) -> None:
        """Keep what can be kept of the cache. Afterwards it holds the start of `tokens`, and nothing else."""

    def fork(self) -> Self: ...


def keep_reusable(cached: list[int], wanted: Sequence[int], slide: Callable[[slice, slice], None]) -> None:
    """Cut `cached` down to the start of `wanted`. `slide` moves a stretch of the cache to a new place."""
    if wanted[: len(cached)] == cached:  # nearly every step, and far quicker than finding a difference
        return
    if move := find_move(cached, wanted):
        old, new = move
        slide(old, new)
        cached[new.start :] = cached[old]
    del cached[shared_length(cached, wanted) :]


def find_move(cached: Sequence[int], wanted: Sequence[int]) -> tuple[slice, slice] | None:
    """Where the tokens after some dropped messages are, and where they belong now.

    Moving them in the cache takes milliseconds, and reading them again would take seconds.
    """
    start = shared_length(cached, wanted)
    rest = wanted[start:]
    if len(rest) < WORTH_MOVING:
        return None
    places = (at for at in range(start, len(cached)) if cached[at] == rest[0])
    length, source = max(((shared_length(cached[at:], rest), at) for at in places), default=(0, start))
    return (slice(source, source + length), slice(start, start + length)) if length >= WORTH_MOVING else None
