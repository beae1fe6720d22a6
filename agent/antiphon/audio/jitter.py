"""RTP packets in, one continuous stream out. There is no I/O here: times are arguments, in seconds.

The reader listens and doesn't play, so nothing is paced: a packet that is next in line goes out at once,
and only the packets behind a missing one wait.

When packets stop, nothing says whether the sender fell silent or the network stalled. Senders fall silent
in quiet, so there the clock fills in almost at once. In the middle of a sound it waits out a likely stall
rather than split a word. Where it guessed wrong, the late packets still go out, and the stream is brought
back to the length of the call during the next long quiet.
"""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from antiphon.audio.pcm import FRAME_MS, Samples, level_db, ramp, samples_in, silence

FRAME = FRAME_MS / 1000
MIN_HOLD, MAX_HOLD = 0.010, 0.080  # the wait for a missing packet
MAX_CONCEALED = 0.100  # a longer guess sounds worse than silence
LONGEST_STALL = 0.600
SOUND_TAIL = 0.100  # quiet shorter than this may be part of a word
LONG_QUIET = 1.0  # by now the turn has ended, so cutting or adding quiet changes no decision
CLOCK_TOLERANCE = 0.100
MAX_LEAD = 10.0  # audio that would take the stream further ahead of the clock is dropped
MAX_HELD = 64  # packets; one more gives up on the missing one
MAX_MISORDER, MAX_DROPOUT = 100, 3000  # beyond these the sender has renumbered (RFC 3550, A.1)


class Decoder(Protocol):
    rate: int  # of its samples, and of the timestamps

    def decode(self, payload: bytes) -> Samples | None:
        """None if the packet can't be decoded."""

    def conceal(self) -> Samples | None:
        """A guess at the next frame, if the codec can make one."""


@dataclass(frozen=True)
class Packet:
    sequence: int  # 16 bits
    timestamp: int  # 32 bits
    payload: bytes


@dataclass
class JitterStats:
    packets_received: int = 0
    packets_lost: int = 0  # given up on, or undecodable
    packets_late: int = 0  # dropped: a copy, or one that came after it was given up on
    concealed_ms: float = 0.0
    filled_ms: float = 0.0  # silence where the sender sent nothing
    jitter_ms: float = 0.0  # as in RFC 3550


class JitterBuffer:
    """Call `push` for each packet, and `poll` at `due`. Both return what the stream gains, often nothing."""

    def __init__(self, decoder: Decoder, now: float) -> None:
        self.stats = JitterStats()
        self._decoder = decoder
        self._rate = decoder.rate
        self._frame_length = samples_in(FRAME_MS, decoder.rate)
        self._quiet = _Quiet()
        self._held: dict[int, tuple[Packet, float]] = {}  # by sequence number, with the time of arrival
        self._last_arrival: tuple[Packet, float] | None = None
        self._next_sequence = 0
        self._next_timestamp: int | None = None
        self._previous = silence(self._frame_length)  # the last packet's audio
        self._started_at = self._released_at = self._grown_at = now
        self._length = 0  # of the stream
        self._filled = 0  # samples that the clock has added since the last packet

    @property
    def due(self) -> float:
        """When `poll` next has something to do."""
        if self._held:
            return min(arrival for _, arrival in self._held.values()) + self._hold
        next_frame = self._fill_from + (self._filled + self._frame_length) / self._rate
        in_sound = self._quiet.seconds < SOUND_TAIL
        return max(next_frame, self._released_at + LONGEST_STALL) if in_sound else next_frame

    def push(self, packet: Packet, now: float) -> Samples:
        if self._last_arrival is None:
            self._next_sequence = packet.sequence
        self._note_arrival(packet, now)
        is_behind = -MAX_MISORDER <= _signed(packet.sequence - self._next_sequence, 16) < 0
        if is_behind or packet.sequence in self._held:
            self.stats.packets_late += 1
        else:
            self._held[packet.sequence] = packet, now
        return self._release_ready(now)

    def poll(self, now: float) -> Samples:
        released = self._release_ready(now)
        if now < self.due:
            return released
        frames = (round((now - self._fill_from) * self._rate) - self._filled) // self._frame_length
        length = max(frames, 1) * self._frame_length
        self._filled += length
        return np.concatenate([released, self._grow(self._silence(length), now)])

    @property
    def _hold(self) -> float:
        """Delays spread over about four times the jitter, and the missing packet had a frame's start."""
        return min(max(4 * self.stats.jitter_ms / 1000 - FRAME, MIN_HOLD), MAX_HOLD)

    @property
    def _fill_from(self) -> float:
        """The clock fills a packet's place only when that packet is well overdue."""
        return self._released_at + len(self._previous) / self._rate + self._hold

    def _lead(self, now: float) -> float:
        """How far the stream is ahead of the clock."""
        return self._length / self._rate - (now - self._started_at)

    def _note_arrival(self, packet: Packet, now: float) -> None:
        self.stats.packets_received += 1
        if self._last_arrival:
            last, then = self._last_arrival
            sent_apart = _signed(packet.timestamp - last.timestamp, 32) / self._rate
            deviation = min(abs(now - then - sent_apart), LONGEST_STALL)
            self.stats.jitter_ms += (1000 * deviation - self.stats.jitter_ms) / 16
        self._last_arrival = packet, now

    def _release_ready(self, now: float) -> Samples:
        pieces = [silence(0)]
        while self._held:
            skipped = min((sequence - self._next_sequence) % 2**16 for sequence in self._held)
            if skipped and now < self.due and len(self._held) <= MAX_HELD:
                break
            packet, arrival = self._held.pop((self._next_sequence + skipped) % 2**16)
            self._next_sequence = (packet.sequence + 1) % 2**16
            lost = skipped if skipped <= MAX_DROPOUT else 0
            self.stats.packets_lost += lost
            if packet.payload and self._lead(now) < MAX_LEAD:  # padding has a number, but no audio
                pieces.append(self._grow(self._bridge(packet.timestamp, lost, arrival), now))
                pieces.append(self._grow(self._keep_time(self._decode(packet, now), now), now))
        return np.concatenate(pieces)

    def _decode(self, packet: Packet, now: float) -> Samples:
        audio = self._decoder.decode(packet.payload)
        if audio is None:
            self.stats.packets_lost += 1
            audio = self._conceal(len(self._previous))
        self._previous = audio
        self._quiet.hear(level_db(audio), len(audio) / self._rate)
        self._next_timestamp = packet.timestamp + len(audio)
        self._released_at, self._filled = now, 0
        return audio

    def _bridge(self, timestamp: int, lost: int, arrival: float) -> Samples:
        """What lies between the last packet and this one, less what the clock has filled already."""
        if self._next_timestamp is None:
            return silence(0)
        gap = max(_signed(timestamp - self._next_timestamp, 32) - self._filled, 0)
        guessed = 0 if self._filled else min(gap, lost * len(self._previous), int(MAX_CONCEALED * self._rate))
        # Only time that has really passed is filled, whatever a timestamp claims.
        passed = max(round((FRAME - self._lead(arrival)) * self._rate) - guessed, 0)
        return np.concatenate([self._conceal(guessed), self._silence(min(gap - guessed, passed))])

    def _conceal(self, length: int) -> Samples:
        self.stats.concealed_ms += 1000 * length / self._rate
        guess = silence(0)
        while len(guess) < length:
            frame = self._decoder.conceal()
            if frame is None:
                # Played backwards, the last frame starts where it ended, so there is no click.
                fading = self._previous[::-1] * ramp(1, 0, len(self._previous))
                frame = np.concatenate([fading, silence(length)])
            guess = np.concatenate([guess, frame])
        return guess[:length]

    def _keep_time(self, audio: Samples, now: float) -> Samples:
        """In a long quiet, drop or stretch a packet to make the stream as long as the call."""
        if self._quiet.seconds < LONG_QUIET:
            return audio
        just_grown = now - self._grown_at < 1.5 * FRAME  # dropping every packet would stop the stream
        if self._lead(now) > CLOCK_TOLERANCE and just_grown:
            return silence(0)
        if self._lead(now) + len(audio) / self._rate < -CLOCK_TOLERANCE - self._hold:
            return np.concatenate([audio, audio[::-1]])
        return audio

    def _silence(self, length: int) -> Samples:
        self.stats.filled_ms += 1000 * length / self._rate
        self._quiet.seconds += length / self._rate
        return silence(length)

    def _grow(self, audio: Samples, now: float) -> Samples:
        if len(audio):
            self._length += len(audio)
            self._grown_at = now
        return audio


class _Quiet:
    """How long the stream has stayed near its own noise floor."""

    ALWAYS_DB, NEVER_DB, ABOVE_FLOOR_DB = -60.0, -30.0, 10.0

    def __init__(self) -> None:
        self.seconds = LONG_QUIET
        self._levels: deque[float] = deque(maxlen=250)  # the last five seconds

    def hear(self, level: float, seconds: float) -> None:
        self._levels.append(level)
        threshold = min(max(min(self._levels) + self.ABOVE_FLOOR_DB, self.ALWAYS_DB), self.NEVER_DB)
        self.seconds = self.seconds + seconds if level < threshold else 0.0


def _signed(difference: int, bits: int) -> int:
    """The shorter way round between two counters that wrap."""
    half = 1 << (bits - 1)
    return (difference + half) % (2 * half) - half
