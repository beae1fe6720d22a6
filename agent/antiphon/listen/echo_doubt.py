"""When a sound may be an echo that the canceller doesn't know yet.

Silero takes an echo for speech within 40 ms, and a correlation needs 100 ms to tell it from another voice.
So a new sound is doubted for that long, and for longer if it matches what was played. That would slow down
callers who have no echo, so it ends for them once the agent's first words have failed to come back.
"""

import math
from collections import deque

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Samples, level_db, samples_in
from antiphon.listen.echo_delay import SAME_LAG, Match

NEW_SOUND = 100 // FRAME_MS
RISE_DB, FAINTEST_DB = 12.0, -70.0  # an onset
LIKELY, LIKELY_AGAIN, SURE = 6.0, 4.5, 7.0  # scores: at a new lag, at one that has votes, for the last vote
VOTES_TO_FIND, VOTES_TO_MOVE = 12, 4
TO_DOUBT_AGAIN = 8.0  # the score; a caller's vowel can match one of the agent's by chance
LONGEST_HOLD = 240 // FRAME_MS

# The trial of the line lasts until this much has been played aloud, and has had time to return.
ALOUD_DB = -40.0
FIRST_WORDS = samples_in(300, LISTEN_RATE)
RETURN = samples_in(450, LISTEN_RATE)


class Doubt:
    def __init__(self) -> None:
        self._found = False
        self._held = 0  # frames
        self._new = False
        self._votes: deque[int] = deque(maxlen=40)  # lags
        self._levels: deque[float] = deque(maxlen=NEW_SOUND + 2)
        self._aloud = 0
        self._trial_left = math.inf

    @property
    def stands(self) -> bool:
        return (self._found or self._trial_left > 0) and (self._new or self._held > 0)

    def play(self, samples: Samples) -> None:
        self._trial_left -= len(samples)
        if self._aloud < FIRST_WORDS and level_db(samples) > ALOUD_DB:
            self._aloud += len(samples)
            self._trial_left = RETURN if self._aloud >= FIRST_WORDS else math.inf

    def hear_untreated(self, level: float) -> None:
        self._levels.append(max(level, FAINTEST_DB))
        self._new = self._levels[-1] - min(self._levels) > RISE_DB
        self._held -= 1

    def hear_leftover(self, sound_frames: int) -> None:
        """Take the age of the sound that the canceller let through; zero if there is none."""
        self._new = sound_frames <= NEW_SOUND
        self._held -= 1

    def weigh(self, match: Match) -> bool:
        """True when enough frames have agreed on this lag."""
        votes = 1 + sum(abs(lag - match.lag) <= SAME_LAG for lag in self._votes)
        if match.score < (LIKELY if votes == 1 else LIKELY_AGAIN):
            return False
        self._votes.append(match.lag)
        if self._found and not (self._new or self._held > 0) and match.score < TO_DOUBT_AGAIN:
            return False
        self._held = max(self._held, min(2 + 2 * votes, LONGEST_HOLD))
        if votes > VOTES_TO_MOVE and self._trial_left > 0:
            self._trial_left = max(self._trial_left, RETURN)
        if match.score < SURE or votes < (VOTES_TO_MOVE if self._found else VOTES_TO_FIND):
            return False
        self._found, self._held = True, NEW_SOUND
        self._votes.clear()
        return True
