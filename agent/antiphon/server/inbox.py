"""Text that a client of /stream sends in messages: `{"text": "..."}` for each piece, then `{"end": true}`."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator

from pydantic import BaseModel, ValidationError

from antiphon.server import studio
from antiphon.server.studio import BadText, check_length

MOST_WAITING = 1_000_000  # characters: a long book


class _Message(BaseModel, extra="forbid"):
    text: str = ""
    end: bool = False


class Inbox:
    """It never makes the client wait, since its pings and its goodbye would wait behind the text."""

    def __init__(self) -> None:
        self._pieces: deque[str] = deque()
        self._characters = 0
        self._ended = False
        self._fault: BadText | None = None
        self._arrived = asyncio.Event()

    def put(self, content: str | bytes) -> None:
        """What follows the end, or a bad message, is ignored."""
        if self._ended:
            return
        try:
            message = _parse(content)
            self._add(message.text)
            self._ended = message.end
        except BadText as fault:
            self._ended, self._fault = True, fault
        self._arrived.set()

    async def text(self) -> AsyncGenerator[str, None]:
        while self._pieces or not self._ended:
            if self._pieces:
                self._characters -= len(self._pieces[0])
                yield self._pieces.popleft()
            else:
                await self._wait()
        if self._fault:
            yield " "  # the last word is whole
            raise self._fault

    def _add(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > MOST_WAITING:
            self._pieces.clear()  # or the refusal would come a day later
            raise BadText(f"Over {MOST_WAITING:,} characters are waiting. Send more as the speech goes on.")
        if text:
            self._pieces.append(text)

    async def _wait(self) -> None:
        self._arrived.clear()
        try:
            async with asyncio.timeout(studio.PATIENCE_SECONDS):
                await self._arrived.wait()
        except TimeoutError:
            raise BadText(
                f'Nothing came for {studio.PATIENCE_SECONDS:g} s. Send {{"end": true}} after the text.'
            ) from None


def _parse(content: str | bytes) -> _Message:
    try:
        message = _Message.model_validate_json(content)
    except ValidationError:
        raise BadText('A message must be JSON: {"text": "..."} or {"end": true}.') from None
    check_length(message.text)
    return message
