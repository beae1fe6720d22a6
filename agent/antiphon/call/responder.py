"""The agent's side of a call: the draft, the reply that is playing, and what they leave in the history."""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from antiphon.audio.pcm import SPEAK_RATE, Samples
from antiphon.audio.playout import Hold, Playout
from antiphon.call.announcer import Announcer, CancelReason, Response
from antiphon.call.models import Models
from antiphon.call.reply import Reply, Source
from antiphon.call.session import Session
from antiphon.call.timing import Timing
from antiphon.call.wording import is_at_a_question
from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane, Urgency
from antiphon.speak.voice import Voice
from antiphon.tasks import Tasks
from antiphon.think.history import History
from antiphon.think.llm import Message
from antiphon.wire.events import ResponseOptions

log = logging.getLogger(__name__)

FALSE_START = SPEAK_RATE  # a reply cut off before this much has played began too early


@dataclass
class _Work:
    reply: Reply
    task: asyncio.Task[None]
    request: tuple[list[Message], Voice]


class Responder:
    def __init__(self, models: Models, session: Session, history: History, announcer: Announcer) -> None:
        self.response: Response | None = None
        self._session = session
        self._history = history
        self._announcer = announcer
        self._scheduler = models.scheduler
        self._stt = models.stt
        self._chat = models.llm.start_chat()
        self._playout = Playout()
        self._tasks = Tasks()
        self._work: _Work | None = None  # on the response if there is one, otherwise on a draft
        self._preparing: asyncio.Task[None] | None = None

    @property
    def barely_begun(self) -> bool:
        return self._work is not None and self._work.reply.tape.reached < FALSE_START

    @property
    def at_a_question(self) -> bool:
        if not self.response or not self._work or not (heard := self.response.item.text.strip()):
            return False
        return is_at_a_question(heard, "".join(self._work.reply.written).partition(heard)[2])

    def prepare(self, words_so_far: str = "") -> None:
        """Let the LLM read, in idle time, what the next request will begin with."""
        if not self._work:
            self._stop_work()
            messages = self._history.messages(self._session.instructions, words_so_far)
            self._preparing = self._tasks.start(self._prepare(messages))

    def draft(self, words: str, timing: Timing) -> None:
        self._answer(self._history.messages(self._session.instructions, words), timing)

    def discard_draft(self) -> None:
        if self._work and not self.response:
            self._stop_work()

    def respond(self, options: ResponseOptions, timing: Timing) -> None:
        """Answer the conversation as it stands: with the draft, if that answers just the same."""
        instructions = self._session.instructions if options.instructions is None else options.instructions
        messages = self._history.messages(instructions)
        work = self._work
        if not work or work.request != (messages, self._session.voice):
            work = self._answer(messages, timing)
        self._release(work, Response(options.metadata))

    def say(self, text: str) -> None:
        async def source(lane: Lane) -> AsyncGenerator[str, None]:
            yield text

        self._release(self._start(source, [], Timing()), Response(None))

    def hold(self, hold: Hold) -> None:
        if self.response and (hold is Hold.PAUSE) != (self._playout.hold is Hold.PAUSE):
            state = "paused" if hold is Hold.PAUSE else "resumed"
            self._announcer.send("antiphon.playback", response_id=self.response.id, state=state)
        self._playout.hold = hold

    def next_frame(self) -> Samples:
        frame = self._playout.next_frame()
        if self.response and self._work:
            self._follow(self.response, self._work.reply)
        return frame

    def end(self, cancelled: CancelReason | None) -> None:
        """End the response, if there is one. The history keeps the words that were heard."""
        if not self.response or not self._work:
            return
        response, reply = self.response, self._work.reply
        self.response = None
        self._playout.stop()
        self._stop_work()
        failure = None
        if reply.error:
            log.error("A reply failed: %s", reply.error, exc_info=_worth_a_traceback(reply.error))
            failure = "The reply failed. The server's log has the cause."
        if underruns := reply.tape.underruns:
            self._announcer.send("antiphon.underruns", response_id=response.id, count=underruns)
        self._announcer.response_ended(response, cancelled, failure)
        self._history.tidy()
        self.prepare()

    async def close(self) -> None:
        await self._tasks.close()
        self._work = self._preparing = None
        del self._chat  # its cache is large, and would wait for the collector of cycles

    def _answer(self, messages: list[Message], timing: Timing) -> _Work:
        return self._start(functools.partial(self._chat.reply, messages), messages, timing)

    def _start(self, source: Source, messages: list[Message], timing: Timing) -> _Work:
        self._stop_work()
        reply = Reply(source, self._session.voice, timing, self._stt)
        task = self._tasks.start(reply.produce(self._scheduler))
        self._work = _Work(reply, task, (messages, self._session.voice))
        return self._work

    def _stop_work(self) -> None:
        for task in (self._work.task if self._work else None, self._preparing):
            if task:
                task.cancel()
        self._work = self._preparing = None

    def _release(self, work: _Work, response: Response) -> None:
        self.response = response
        response.previous_item_id = self._history.add(response.item)
        work.reply.release()
        self._playout.hold = Hold.NONE
        self._playout.play(work.reply.tape)
        self._announcer.response_began(response)

    def _follow(self, response: Response, reply: Reply) -> None:
        if reply.tape.reached and not response.audible:
            response.audible = True
            self._announcer.send("output_audio_buffer.started", response_id=response.id)
            stages = reply.timing.stages_ms(time.monotonic())
            self._announcer.send(
                "antiphon.timing",
                response_id=response.id,
                spoken=reply.timing.speech_end is not None,
                stages_ms=stages,
                total_ms=round(sum(stages.values()), 1),
            )
        if text := reply.newly_heard():
            response.item.text += text
            self._announcer.words_heard(response, text)
        # Speech over the very end is no interruption: it is the next turn, even if it is only "yeah".
        if reply.tape.played_out or (reply.all_heard and self._playout.hold is Hold.PAUSE):
            self.end(cancelled=None)

    async def _prepare(self, messages: list[Message]) -> None:
        try:
            await self._chat.prepare(messages, self._scheduler.lane(Urgency.IDLE))
        except Exception:  # the reply will meet the same fault, and report it
            log.debug("Reading ahead failed", exc_info=True)


def _worth_a_traceback(error: Exception) -> Exception | None:
    return None if isinstance(error, AntiphonError) else error
