"""Who has the floor. Frames and transcripts go in, actions come out; the clock is the count of frames."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from antiphon.audio.pcm import FRAME_MS
from antiphon.audio.playout import Hold
from antiphon.call.allowance import Allowance
from antiphon.call.ending import FITTED, Pause, hands_over, wait_ms
from antiphon.call.wording import wording, words_in
from antiphon.listen.gate import Activity
from antiphon.listen.segmenter import PAUSE_MS
from antiphon.listen.stt import Transcript

SOUND_IN_DOUBT_MS = 160  # by then Silero has usually confirmed it, if it is speech
SOUND_HOLDS_TURN_MS = 800  # but in a noisy room it can miss whole words
SOUND_LINGERS_MS = 200  # so a sound counts for as long again as it lasted, up to this
BLIP_MS = 80  # Silero takes a click or a bark for speech this long
CAPTIONS_COUNT_MS = 800  # speech this long is judged by its caption, without waiting for a pause
INSISTENT_MS = 2000  # this much speech ends a reply, whatever the words
RESUME_AFTER_MS = 240
ADVICE_DUE_MS = 1000  # from the start of the pause


class Action(Enum):
    INTERRUPT = auto()  # end the reply
    OPEN = auto()  # the caller has the floor
    TRANSCRIBE = auto()  # answer with `transcribed`
    DRAFT = auto()  # start a reply to `words`, and hold it back
    CONSULT = auto()  # ask the user's detector about `pause`, and answer with `advised`
    DISCARD = auto()  # the caller went on: drop the transcript, the draft and the advice
    END = auto()  # the turn is over, with `words` or none
    DISMISS = auto()  # that sound over a reply was not a turn


@dataclass(frozen=True)
class Policy:
    automatic: bool = True  # or the client ends each turn, as with push to talk
    interruptible: bool = True
    patience: float = 1.0  # scales the wait
    fixed_wait_ms: int | None = None
    consults: bool = False  # a user's detector sets the wait
    language: str = "en"


class TurnTaker:
    def __init__(self, policy: Policy) -> None:
        # The owner keeps these up to date.
        self.policy = policy
        self.replying = False  # from a reply's release to its end
        self.expects_answer = False  # the reply is at a point where "okay" is more than a nod
        self.agent_said = ""

        self.is_open = False
        self.words: Transcript | None = None  # only while they cover all the speech so far
        self.quiet_ms = 0  # since the last speech
        self._speech_ms = 0
        self._sound_ms = 0  # since the onset of an unconfirmed sound
        self._lingering_ms = 0
        self._caption = ""
        self._first_part = ""  # of a turn that was answered too early
        self._gap_ms = 0  # between the last turn and this one
        self._pauses_ms: deque[int] = deque(maxlen=64)
        self._allowance = Allowance()
        self._own_wait_ms: float | None = None  # once these words have been weighed
        self._is_handed_over = False
        self._advice_ms: float | None = None
        self._awaits_advice = False

    @property
    def speaking(self) -> bool:
        return self._speech_ms > 0 and not self.paused

    @property
    def paused(self) -> bool:
        """The caller has spoken, and may have finished."""
        return self._speech_ms > 0 and self.quiet_ms >= PAUSE_MS

    @property
    def overdue(self) -> bool:
        """The turn may be over, and only the words are missing."""
        return self.paused and self.quiet_ms >= FITTED.shortest

    @property
    def pause(self) -> Pause:
        words = self.words or Transcript("")
        text, earlier = (self._first_part + words.text).strip(), tuple(self._pauses_ms)
        return Pause(text, words.finality, words.cadence, earlier, self.agent_said, self.policy.language)

    @property
    def hold(self) -> Hold:
        if not self._yields:
            return Hold.NONE
        if self._speech_ms > BLIP_MS:
            return Hold.PAUSE
        if self._speech_ms:
            return Hold.DUCK if self.quiet_ms else Hold.CATCH
        return Hold.DUCK if 0 < self._sound_ms <= SOUND_IN_DOUBT_MS else Hold.NONE

    def hear(self, activity: Activity) -> list[Action]:
        """Take one frame."""
        self._sound_ms = self._sound_ms + FRAME_MS if activity is Activity.SOUND else 0
        change = FRAME_MS if activity is Activity.SOUND else -FRAME_MS
        self._lingering_ms = min(max(self._lingering_ms + change, 0), SOUND_LINGERS_MS)
        if activity is not Activity.SPEECH:
            self.quiet_ms += FRAME_MS
            just_paused = self.paused and self.quiet_ms == PAUSE_MS
            return [Action.TRANSCRIBE] * just_paused + self._decide()
        if went_on := self.paused:
            self._pauses_ms.append(self.quiet_ms)
        elif not self._speech_ms:
            self._gap_ms = self.quiet_ms
        self._allowance.speech(after_pause_ms=self.quiet_ms if went_on else 0)
        self._speech_ms += FRAME_MS
        self.quiet_ms, self.words, self._own_wait_ms, self._lingering_ms = 0, None, None, 0
        return [Action.DISCARD] * went_on + self._decide()

    def captioned(self, text: str) -> None:
        """Take the words so far of speech that goes on."""
        self._caption = text

    def transcribed(self, words: Transcript) -> list[Action]:
        if self.paused:
            self.words = Transcript("") if wording(self.policy.language).is_noise(words.text) else words
        return self._decide()

    def advised(self, wait_ms: float | None) -> list[Action]:
        """None leaves the wait to us."""
        self._advice_ms, self._awaits_advice = wait_ms, False
        return self._decide()

    def started_too_early(self, first_part: str) -> None:
        """The speech that has just ended a reply is the rest of the last turn."""
        self._first_part = first_part
        self._pauses_ms.appendleft(self._gap_ms)
        self._allowance.cut_into(self._gap_ms)

    def reset(self) -> None:
        """Forget the speech so far. `words` stay for the owner to read."""
        self.is_open, self._speech_ms, self._own_wait_ms = False, 0, None
        self._caption = self._first_part = ""
        self._pauses_ms.clear()

    @property
    def _yields(self) -> bool:
        return self.replying and self.policy.automatic and self.policy.interruptible

    @property
    def _means_it(self) -> bool:
        if self.is_open or self._speech_ms >= INSISTENT_MS:
            return True
        if self.words is None and self._speech_ms < CAPTIONS_COUNT_MS:
            return False
        language = wording(self.policy.language)
        is_no_turn = language.is_hesitation if self.expects_answer else language.is_acknowledgement
        if self.words:
            return not is_no_turn(self.words.text)
        # A caption may break off in the middle of "that's right" or "wonderful".
        return not (is_no_turn(self._caption) or is_no_turn(" ".join(words_in(self._caption)[:-1])))

    def _decide(self) -> list[Action]:
        if not self._speech_ms:
            return []
        if self.replying and self.policy.automatic:
            if not self._means_it:
                return self._close(Action.DISMISS) if self._waited(RESUME_AFTER_MS, SOUND_IN_DOUBT_MS) else []
            if not self.policy.interruptible:  # the turn waits for the end of the reply
                return []
        actions = [] if self.is_open else [Action.OPEN]
        self.is_open = True
        if self._yields:  # the rest waits for the next frame, by when we know whether it was a false start
            self.replying = False
            return [*actions, Action.INTERRUPT]
        if self.words is None or self.replying:
            return actions
        if self._own_wait_ms is None:
            actions += self._weigh(self.words)
        if self.policy.automatic and self._waited(self._wait_ms, SOUND_HOLDS_TURN_MS):
            if self.words.text:
                self._allowance.turn_ended()
            actions += self._close(Action.END)
        return actions

    def _weigh(self, words: Transcript) -> list[Action]:
        policy = self.policy
        self._own_wait_ms, self._advice_ms = wait_ms(self.pause), None
        self._is_handed_over = hands_over(self.pause)
        self._awaits_advice = bool(words.text) and policy.consults
        return [Action.DRAFT] * bool(words.text) + [Action.CONSULT] * self._awaits_advice

    @property
    def _wait_ms(self) -> float:
        if self.policy.fixed_wait_ms is not None:
            return self.policy.fixed_wait_ms
        if self._advice_ms is not None:
            return self._advice_ms
        own = max(
            (self._own_wait_ms or 0) * self.policy.patience, 0 if self._is_handed_over else self._allowance.ms
        )
        return max(own, ADVICE_DUE_MS) if self._awaits_advice else own

    def _waited(self, quiet_ms: float, more_for_a_sound_ms: int) -> bool:
        return self.words is not None and self.quiet_ms >= quiet_ms + more_for_a_sound_ms * bool(
            self._lingering_ms
        )

    def _close(self, action: Action) -> list[Action]:
        self.reset()
        return [action]
