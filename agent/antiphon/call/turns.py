"""Who has the floor. Frames and transcripts go in, actions come out; the clock is the count of frames."""

from dataclasses import dataclass
from enum import Enum, auto

from antiphon.audio.pcm import FRAME_MS
from antiphon.audio.playout import Hold
from antiphon.call.ending import SHORTEST_WAIT_MS, is_acknowledgement, wait_ms
from antiphon.listen.gate import Activity
from antiphon.listen.stt import Transcript

DRAFT_AFTER_MS = 60
SOUND_IN_DOUBT_MS = 160  # by then Silero has usually confirmed it, if it is speech
SOUND_HOLDS_TURN_MS = 800  # but in a noisy room it can miss whole words
INSISTENT_MS = 800  # this much speech ends a reply, whatever the words
RESUME_AFTER_MS = 240


class Action(Enum):
    INTERRUPT = auto()  # end the reply
    OPEN = auto()  # the caller has the floor
    TRANSCRIBE = auto()  # answer with `transcribed`
    DRAFT = auto()  # start a reply to `words`, and hold it back
    DISCARD = auto()  # the caller went on: drop the transcript and the draft
    END = auto()  # the turn is over, with `words` or none
    DISMISS = auto()  # that sound over a reply was not a turn


@dataclass(frozen=True)
class Policy:
    automatic: bool = True  # or the client ends each turn, as with push to talk
    interruptible: bool = True
    patience: float = 1.0  # scales the wait
    fixed_wait_ms: int | None = None
    language: str = "en"


class TurnTaker:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.replying = False  # the owner keeps this true from a reply's release to its end
        self.is_open = False
        self.words: Transcript | None = None  # only while they cover all the speech so far
        self.quiet_ms = 0  # since the last speech
        self._speech_ms = 0
        self._sound_ms = 0  # since the onset of an unconfirmed sound
        self._drafted = False

    @property
    def speaking(self) -> bool:
        return self._speech_ms > 0 and not self.paused

    @property
    def paused(self) -> bool:
        """The caller has spoken, and may have finished."""
        return self._speech_ms > 0 and self.quiet_ms >= DRAFT_AFTER_MS

    @property
    def overdue(self) -> bool:
        """The turn may be over, and only the words are missing."""
        return self.paused and self.quiet_ms >= SHORTEST_WAIT_MS

    @property
    def hold(self) -> Hold:
        if not self._yields:
            return Hold.NONE
        if self._speech_ms:
            return Hold.PAUSE
        return Hold.DUCK if 0 < self._sound_ms <= SOUND_IN_DOUBT_MS else Hold.NONE

    def hear(self, activity: Activity) -> list[Action]:
        """Take one frame."""
        self._sound_ms = self._sound_ms + FRAME_MS if activity is Activity.SOUND else 0
        if activity is Activity.SPEECH:
            went_on = [Action.DISCARD] if self.paused else []
            self._speech_ms += FRAME_MS
            self.quiet_ms, self.words, self._drafted = 0, None, False
            return went_on + self._decide()
        self.quiet_ms += FRAME_MS
        just_paused = self.paused and self.quiet_ms == DRAFT_AFTER_MS
        return [Action.TRANSCRIBE] * just_paused + self._decide()

    def transcribed(self, words: Transcript) -> list[Action]:
        if self.paused:
            self.words = words
        return self._decide()

    def reset(self) -> None:
        """Forget the speech so far. `words` stay for the owner to read."""
        self.is_open, self._speech_ms, self._drafted = False, 0, False

    @property
    def _yields(self) -> bool:
        return self.replying and self.policy.automatic and self.policy.interruptible

    @property
    def _means_it(self) -> bool:
        if self.is_open or self._speech_ms >= INSISTENT_MS:
            return True
        return self.words is not None and not is_acknowledgement(self.words.text, self.policy.language)

    def _decide(self) -> list[Action]:
        if not self._speech_ms:
            return []
        if self.replying and self.policy.automatic:
            if not self._means_it:
                return self._close(Action.DISMISS, RESUME_AFTER_MS, SOUND_IN_DOUBT_MS)
            if not self.policy.interruptible:  # the turn waits for the end of the reply
                return []
        actions = [] if self.is_open else [Action.OPEN]
        self.is_open = True
        if self._yields:
            self.replying = False
            actions.append(Action.INTERRUPT)
        if self.words is None or self.replying:
            return actions
        if self.words.text and not self._drafted:
            self._drafted = True
            actions.append(Action.DRAFT)
        if self.policy.automatic:
            actions += self._close(Action.END, self._wait_ms(self.words), SOUND_HOLDS_TURN_MS)
        return actions

    def _wait_ms(self, words: Transcript) -> float:
        if self.policy.fixed_wait_ms is not None:
            return self.policy.fixed_wait_ms
        return wait_ms(words, self.policy.language) * self.policy.patience

    def _close(self, action: Action, after_ms: float, longest_sound_ms: int) -> list[Action]:
        if self.words is None or self.quiet_ms < after_ms or 0 < self._sound_ms <= longest_sound_ms:
            return []
        self.reset()
        return [action]
