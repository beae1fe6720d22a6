"""Is this frame speech? Energy knows at once when a sound starts and stops; Silero knows what it was."""

from collections import deque
from enum import Enum, auto

from antiphon.audio.pcm import FRAME_MS, SILENT_DB, Samples, level_db

SPEECH_ON, SPEECH_SURE = 0.5, 0.8  # Silero's probabilities
SPEECH_STAYS = 0.7  # of the probability that turned it on
SILERO_LAG_MS = 240  # its probability falls about 100 ms after speech ends, and seldom this late
# How far above the noise a frame must be, and how far below the voice's peak it may be, in dB.
FOR_A_SOUND = (10.0, 30.0)
WITHIN_SPEECH = (7.0, 37.0)  # a final "s" is that soft
NO_SIGNAL_DB = -90.0
ENOUGH_ROOM = 300 // FRAME_MS


class Activity(Enum):
    QUIET = auto()
    SOUND = auto()  # loud enough to be speech, and not confirmed
    SPEECH = auto()


class Gate:
    """Every threshold is relative to this caller's own voice and room, so gain doesn't matter."""

    def __init__(self) -> None:
        self.speech_on = SPEECH_ON
        self._confirmed = False
        self._faint_ms = 0
        self._room: deque[float] = deque(maxlen=1500 // FRAME_MS)
        self._levels: deque[float] = deque(maxlen=3000 // FRAME_MS)
        self._voice = deque([SILENT_DB], maxlen=3000 // FRAME_MS)

    def classify(self, frame: Samples, speech_probability: float) -> Activity:
        level = level_db(frame - frame.mean())
        self._confirmed = speech_probability >= self.speech_on * (SPEECH_STAYS if self._confirmed else 1)
        self._levels.append(level)
        self._voice.append(level if self._confirmed else SILENT_DB)
        if speech_probability < SPEECH_SURE:
            self._room.append(level)
        if level >= self._threshold():
            self._faint_ms = 0
            return Activity.SPEECH if self._confirmed else Activity.SOUND
        # Speech can sink into the noise. Silero shows it by staying sure for longer than its lag explains.
        self._faint_ms = self._faint_ms + FRAME_MS if speech_probability >= SPEECH_SURE else 0
        return Activity.SPEECH if self._faint_ms > SILERO_LAG_MS else Activity.QUIET

    def _threshold(self) -> float:
        # Digital silence, as from a muted microphone, says nothing of the room. Nor do a word's first frames.
        room = sorted(level for level in self._room if level > NO_SIGNAL_DB)
        noise = room[len(room) // 5] if len(room) >= ENOUGH_ROOM else NO_SIGNAL_DB
        noise = max(noise, min(self._levels))  # noise that Silero takes for speech never reaches `_room`
        above_noise, below_peak = WITHIN_SPEECH if self._confirmed else FOR_A_SOUND
        return max(noise + above_noise, max(self._voice) - below_peak)
