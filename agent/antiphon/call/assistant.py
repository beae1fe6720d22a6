"""A conversation with the assistant. It carries out what the turn taker decides."""

import asyncio
import logging
import time
from dataclasses import replace

from antiphon.audio.pcm import FRAME_MS, Samples
from antiphon.call.announcer import Announcer
from antiphon.call.detector import consult
from antiphon.call.models import Models
from antiphon.call.responder import Responder
from antiphon.call.session import Session
from antiphon.call.silence import Silence
from antiphon.call.timing import Timing
from antiphon.call.turns import Action, TurnTaker
from antiphon.call.wording import has_a_question
from antiphon.inference.scheduler import Urgency
from antiphon.listen.gate import Activity
from antiphon.listen.listener import Listener
from antiphon.listen.segmenter import PRE_ROLL
from antiphon.listen.stt import Transcript
from antiphon.settings import Settings
from antiphon.tasks import Tasks
from antiphon.think.history import History, Item
from antiphon.wire.events import ResponseOptions, new_id

log = logging.getLogger(__name__)


class _Turn:
    """The caller's turn that is under way, or yet to begin."""

    def __init__(self) -> None:
        self.item_id = new_id("item")
        self.start_ms: int | None = None  # on the clock of the caller's audio
        self.earlier_words = ""  # of a first part that was answered too early
        self.speech_end = time.monotonic()
        self.stt_seconds = 0.0

    def text(self, words: Transcript | None) -> str:
        return (self.earlier_words + (words.text if words else "")).strip()

    def timing(self) -> Timing:
        return Timing(self.speech_end, self.stt_seconds)


class Assistant:
    def __init__(self, models: Models, settings: Settings, session: Session, announcer: Announcer) -> None:
        self.history = History(settings.context_tokens)
        self.responder = Responder(models, session, self.history, announcer)
        self.silence = Silence(settings.silence_limit, session, self.responder, announcer)
        self._session = session
        self._detector = settings.turn_detector
        self._advice = Tasks()
        self._announcer = announcer
        self._drafts = models.llm.takes_drafts if settings.drafts is None else settings.drafts
        self._listener = Listener(
            models.vad.stream(),
            models.stt,
            models.scheduler,
            self._urgency,
            self._caption,
            self._report_failure,
        )
        self._turns = TurnTaker(session.policy)
        self._turn = _Turn()
        self._clock_ms = 0
        self._awaited: asyncio.Task[Transcript] | None = None
        self._unanswered: _Turn | None = None

    async def hear(self, frame: Samples, may_be_echo: bool = False, follows_echo: bool = False) -> None:
        """Take the caller's next 20 ms, as `Listener.hear` does."""
        arrived = time.monotonic()
        self._listener.gate.speech_on = self._session.speech_threshold
        activity = await self._listener.hear(frame, may_be_echo, follows_echo)
        self._clock_ms += FRAME_MS
        if activity is Activity.SPEECH:
            self._turn.speech_end = arrived
            if self._turn.start_ms is None:
                self._turn.start_ms = max(0, self._clock_ms - PRE_ROLL * FRAME_MS)
        self._act(self._turn_taker().hear(activity))

    def next_frame(self) -> Samples:
        """The next 20 ms for the caller. Silence is timed by these, which flow even without a microphone."""
        may_be_words = self._turns.speaking or (self._turns.paused and self._turns.policy.automatic)
        self.silence.tick(may_be_words, self._turn.item_id, self._clock_ms)
        return self.responder.next_frame()

    def respond(self, options: ResponseOptions) -> None:
        turn, self._unanswered = self._unanswered, None
        is_last = turn and self.history.index_of(turn.item_id) == len(self.history.items) - 1
        self.responder.respond(options, turn.timing() if turn and is_last else Timing())

    async def commit(self) -> bool:
        """End the turn now, as the client asks. False if there were no words in it."""
        transcript, asked = self._listener.transcript(), time.monotonic()
        turn = self._next_turn()
        words = await transcript
        turn.stt_seconds += time.monotonic() - asked
        return self._record(turn, words)

    def clear(self) -> None:
        """Drop the speech so far. A first part that was taken back returns to the history."""
        self.responder.discard_draft()
        self._record(self._next_turn(), None)

    async def close(self) -> None:
        self._awaited = None
        await self._advice.close()
        await self._listener.close()
        await self.responder.close()

    def _turn_taker(self) -> TurnTaker:
        self._turns.policy = self._session.policy
        self._turns.replying = self.responder.response is not None
        return self._turns

    def _act(self, actions: list[Action]) -> None:
        words = self._turns.words
        for action in actions:
            match action:
                case Action.OPEN:
                    self._announce_speech("started", audio_start_ms=self._turn.start_ms or 0)
                case Action.INTERRUPT:
                    self._interrupt()
                case Action.TRANSCRIBE:
                    self._transcribe()
                case Action.DRAFT if self._drafts:
                    self.responder.draft(self._turn.text(words), self._turn.timing())
                case Action.CONSULT:
                    self._advice.start(self._consult(self._awaited))
                case Action.DISCARD:
                    self._awaited, self._turn.stt_seconds = None, 0.0
                    self.responder.discard_draft()
                case Action.END:
                    self._end_turn(words)
                case Action.DISMISS:
                    self._next_turn()
        self.responder.hold(self._turn_taker().hold)

    def _transcribe(self) -> None:
        asked = time.monotonic()

        def on_done(transcript: asyncio.Task[Transcript]) -> None:
            if transcript is self._awaited and not transcript.cancelled():
                self._turn.stt_seconds = time.monotonic() - asked
                self._note_context()
                self._act(self._turn_taker().transcribed(transcript.result()))

        self._awaited = self._listener.transcript()
        self._awaited.add_done_callback(on_done)

    async def _consult(self, transcript: asyncio.Task[Transcript] | None) -> None:
        if self._detector and transcript is self._awaited:
            wait_ms = await consult(
                self._detector, replace(self._turns.pause, audio=self._listener.recent_audio())
            )
            if transcript is self._awaited:
                self._act(self._turn_taker().advised(wait_ms))

    def _note_context(self) -> None:
        """Tell the turn taker what the agent has said, against which it weighs the caller's words."""
        replies = (item.text for item in reversed(self.history.items) if item.role == "assistant")
        self._turns.agent_said = said = next(replies, "")
        unheard = bool(self._false_start()) and not said  # nobody nods before the first word
        self._turns.expects_answer = unheard or self.responder.at_a_question

    def _false_start(self) -> list[Item]:
        """A spoken turn and its reply, if that has barely begun."""
        response, last_two = self.responder.response, self.history.items[-2:]
        is_one = (
            response is not None
            and self.responder.barely_begun
            and not has_a_question(response.item.text)  # or this may be its answer
            and last_two[-1:] == [response.item]
            and (last_two[0].role, last_two[0].spoken) == ("user", True)
        )
        return last_two if is_one else []

    def _interrupt(self) -> None:
        """If the agent has barely begun, it was wrong about the end of the turn: take the turn back."""
        stale = self._false_start()
        self.responder.end("turn_detected")
        if stale:
            self._turn.earlier_words = stale[0].text
            for item in reversed(stale):
                self.history.remove(item.id)
                self._announcer.send("conversation.item.deleted", item_id=item.id)
            self._turns.started_too_early(stale[0].text)
            self._note_context()
            self._caption(self._turns.words.text if self._turns.words else "")

    def _end_turn(self, words: Transcript | None) -> None:
        self._announce_speech("stopped", audio_end_ms=self._clock_ms)
        detection = self._session.turn_detection
        if self._record(self._next_turn(), words) and detection and detection.create_response:
            self.respond(ResponseOptions())

    def _next_turn(self) -> _Turn:
        """Gives the turn that has ended."""
        ended, self._turn, self._awaited = self._turn, _Turn(), None
        self._listener.next_turn()
        self._turns.reset()
        return ended

    def _record(self, turn: _Turn, words: Transcript | None) -> bool:
        item = Item(turn.item_id, "user", turn.text(words), spoken=True)
        if not item.text:
            self._announcer.send("antiphon.caption", item_id=item.id, text="")
            return False
        previous = self.history.add(item)
        self._announcer.send("input_audio_buffer.committed", item_id=item.id, previous_item_id=previous)
        self._announcer.item_added(item, previous)
        if self._session.sends_transcripts:
            self._announcer.transcript(item, (self._clock_ms - (turn.start_ms or 0)) / 1000)
        self._unanswered = turn
        self.silence.broken()
        return True

    def _announce_speech(self, change: str, **when: int) -> None:
        if self._turns.policy.automatic:
            self._announcer.send(f"input_audio_buffer.speech_{change}", item_id=self._turn.item_id, **when)

    def _caption(self, words_so_far: str) -> None:
        self._note_context()
        self._turns.captioned(words_so_far)
        if words_so_far and not self._turns.policy.automatic:  # the client may hold the turn open for long
            self.silence.broken()
        if self._turns.is_open:
            text = self._turn.text(Transcript(words_so_far))
            self._announcer.send("antiphon.caption", item_id=self._turn.item_id, text=text)
            if self._turns.speaking:
                self.responder.prepare(text)

    def _report_failure(self, error: Exception) -> None:
        log.error("Transcription failed", exc_info=error)
        self._announcer.fault(
            "transcription_failed", "Some of that could not be transcribed. Please repeat it."
        )

    def _urgency(self) -> Urgency:
        turns = self._turns
        if turns.replying and not turns.is_open:
            return Urgency.INTERRUPTION
        if turns.speaking:
            return Urgency.CAPTION
        return Urgency.DRAFT if turns.paused and not turns.overdue else Urgency.FIRST_AUDIO
