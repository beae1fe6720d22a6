"""The jitter buffer on a virtual clock. Each packet decodes to a constant that tells which one it was."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio.jitter import LONGEST_STALL, MAX_HOLD, MAX_LEAD, JitterBuffer, Packet
from antiphon.audio.opus import OpusDecoder, OpusEncoder
from antiphon.audio.pcm import Framer, level_db
from tests.wire.ends import tone

RATE, LENGTH, FRAME = 1000, 20, 0.02
GUESS, HISS = -0.25, 0.0005


class NumberDecoder:
    rate = RATE

    def __init__(self, conceals=True):
        self.conceals = conceals

    def decode(self, payload):
        return None if payload == b"junk" else np.full(LENGTH, float(payload), np.float32)

    def conceal(self):
        return np.full(LENGTH, GUESS, np.float32) if self.conceals else None


def mark(index):
    """The loud value that stands for a frame of speech."""
    return 0.5 + index / 2**14


def sent(indices, *, speech=lambda index: True, sequence=0, timestamp=0, drift=0.0):
    """(arrival, packet) for the frames that a sender sends, over a perfect link."""
    return [
        (
            index * FRAME * (1 + drift),
            Packet(
                (sequence + count) % 2**16,
                (timestamp + index * LENGTH) % 2**32,
                str(mark(index) if speech(index) else HISS).encode(),
            ),
        )
        for count, index in enumerate(indices)
    ]


class Run:
    """Drives a buffer as its edge does, and keeps what came out and when."""

    def __init__(self, arrivals, until=None, decoder=None):
        self.buffer = JitterBuffer(decoder or NumberDecoder(), 0.0)
        self.outputs = []
        for now, packet in sorted(arrivals, key=lambda arrival: arrival[0]):
            self._wait(now)
            self._keep(now, self.buffer.push(packet, now))
        self._wait(until or now + MAX_HOLD + 0.001)
        self.stats = self.buffer.stats
        self.stream = np.concatenate([audio for _, audio in self.outputs])

    def _wait(self, until):
        while (due := self.buffer.due) < until:
            self._keep(due, self.buffer.poll(due))
            assert self.buffer.due > due

    def _keep(self, now, audio):
        if len(audio):
            self.outputs.append((now, audio))

    @property
    def released(self):
        """(frame index, time) for each frame of speech, in the order of the stream."""
        return [
            (round((value - 0.5) * 2**14), now)
            for now, audio in self.outputs
            for value, _ in itertools.groupby(audio[audio >= 0.5].tolist())
        ]

    @property
    def speech(self):
        return [index for index, _ in self.released]

    @property
    def delays(self):
        return {index: now - index * FRAME for index, now in self.released}

    @property
    def seconds(self):
        return len(self.stream) / RATE

    def longest_wait(self, after=0.0):
        return max(b - a for (a, _), (b, _) in itertools.pairwise(self.outputs) if a >= after)


counters = {
    "sequence": st.sampled_from([0, 2**15 - 20, 2**16 - 20]),
    "timestamp": st.sampled_from([0, 2**31 - 300, 2**32 - 300]),
}


@given(**counters)
def test_a_clean_link_has_no_delay_even_across_a_wrap(sequence, timestamp):
    run = Run(sent(range(100), sequence=sequence, timestamp=timestamp))
    assert run.speech == list(range(100))
    assert set(run.delays.values()) == {0}
    assert len(run.stream) == 100 * LENGTH


def test_one_loss_among_3000_is_concealed_and_the_delay_returns_to_nothing():
    arrivals = sent(range(3000))
    del arrivals[1500]
    run = Run(arrivals)
    assert len(run.stream) == 3000 * LENGTH
    assert (run.stream[1500 * LENGTH : 1501 * LENGTH] == GUESS).all()
    assert {index: delay for index, delay in run.delays.items() if delay} == {1501: pytest.approx(0.01)}
    assert (run.stats.packets_lost, run.stats.concealed_ms) == (1, 20)


def test_without_codec_concealment_the_previous_frame_fades_out():
    arrivals = sent(range(10))
    del arrivals[4:6]
    hole = Run(arrivals, decoder=NumberDecoder(conceals=False)).stream[4 * LENGTH : 6 * LENGTH]
    assert hole[0] == pytest.approx(mark(3), rel=0.1)
    assert (np.diff(hole[:LENGTH]) < 0).all()
    assert not hole[LENGTH - 1 :].any()


def test_a_long_loss_is_concealed_briefly_and_then_silent():
    arrivals = sent(range(50))
    del arrivals[10:30]
    run = Run(arrivals)
    assert len(run.stream) == 50 * LENGTH
    assert (run.stats.packets_lost, run.stats.concealed_ms, run.stats.filled_ms) == (20, 100, 300)


def test_a_packet_that_was_given_up_on_is_dropped_when_it_comes():
    arrivals = sent(range(30))
    arrivals[10] = 0.4, arrivals[10][1]
    run = Run(arrivals)
    assert run.speech == [index for index in range(30) if index != 10]
    assert (run.stats.packets_lost, run.stats.packets_late) == (1, 1)


@given(seed=st.integers(), loss=st.sampled_from([0, 0.05, 0.2]), jitter=st.floats(0, 0.1), **counters)
def test_any_link_gives_an_ordered_stream_of_the_right_length(seed, loss, jitter, sequence, timestamp):
    chance = random.Random(seed)
    first, *middle, last = sent(range(200), sequence=sequence, timestamp=timestamp)
    survivors = [arrival for arrival in middle if chance.random() >= loss]
    copies = chance.sample(survivors, 20)
    run = Run([first, *[(at + chance.uniform(0, jitter), p) for at, p in survivors + copies], last])
    assert run.speech == sorted(set(run.speech))
    assert len(run.speech) + run.stats.packets_lost == 200
    assert len(run.speech) + run.stats.packets_late == run.stats.packets_received
    assert run.seconds == pytest.approx(200 * FRAME, abs=jitter + FRAME)
    assert max(run.delays.values()) <= jitter + MAX_HOLD + 1e-9


@given(seed=st.integers())
def test_the_wait_grows_to_fit_the_jitter_and_shrinks_after_it(seed):
    chance = random.Random(seed)
    arrivals = [(at + chance.uniform(0, 0.05) * (0 < at < 6), packet) for at, packet in sent(range(500))]
    del arrivals[480]
    run = Run(arrivals)
    assert set(range(50, 480)) <= set(run.speech)
    assert run.delays[481] == pytest.approx(0.01)


def test_dtx_gaps_are_filled_as_they_pass_and_speech_keeps_its_place():
    frames = [*range(60), *range(60, 300, 20), *range(300, 350)]
    run = Run(sent(frames, speech=lambda index: not 50 <= index < 300))
    assert len(run.stream) == 350 * LENGTH
    assert run.stream[300 * LENGTH] == mark(300)
    assert run.delays[300] == 0
    assert run.longest_wait() <= 0.05 + 1e-9
    assert run.stats.packets_lost == 0


def test_a_sender_that_never_sends_is_heard_as_silence():
    run = Run([], until=5)
    assert run.seconds == pytest.approx(5, abs=0.06)
    assert not run.stream.any()


def test_speech_that_ends_in_a_gap_is_followed_by_all_of_its_silence():
    run = Run(sent(range(50)), until=3)
    assert run.seconds == pytest.approx(3, abs=0.06)
    assert run.longest_wait() == pytest.approx(LONGEST_STALL)
    assert run.longest_wait(after=1.5) <= FRAME + 1e-9


@pytest.mark.parametrize("timestamps_go_on", [True, False])
def test_a_muted_microphone_leaves_the_stream_as_long_as_the_call(timestamps_go_on):
    after = sent(range(500, 550), sequence=50, timestamp=0 if timestamps_go_on else -450 * LENGTH)
    run = Run(sent(range(50)) + after)
    assert run.speech == [*range(50), *range(500, 550)]
    assert run.seconds == pytest.approx(11, abs=0.06)


def stalled(arrivals, starts, seconds):
    return [(next((s + seconds for s in starts if s <= at < s + seconds), at), p) for at, p in arrivals]


def test_a_stall_inside_speech_adds_nothing_to_it():
    run = Run(stalled(sent(range(200)), [1, 2, 3], 0.5))
    assert run.speech == list(range(200))
    assert len(run.stream) == 200 * LENGTH


@given(starts=st.sets(st.integers(1, 160), max_size=6), seconds=st.sampled_from([0.2, 0.5, 1.5]))
def test_stalls_anywhere_lose_no_speech_and_leave_no_delay_or_length(starts, seconds):
    def speech(index):
        return (index % 250 < 100 and index < 800) or index == 1999

    run = Run(stalled(sent(range(2000), speech=speech), sorted(start / 10 for start in starts), seconds))
    assert run.speech == list(filter(speech, range(2000)))
    assert run.delays[1999] == 0
    assert run.seconds == pytest.approx(40, abs=0.15)


def test_the_silence_that_ends_a_turn_is_never_shortened():
    """The stall falls on the onset, so the stream is too long by the time the turn ends."""
    run = Run(stalled(sent(range(400), speech=lambda index: 100 <= index < 150), [1.9], 0.5), until=8)
    just_after = [audio for now, audio in run.outputs if 3 - 0.001 < now < 3.9 - 0.001]
    assert sum(map(len, just_after)) == 900
    assert run.longest_wait(after=3) <= 2 * FRAME + 1e-9
    assert run.seconds == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize("drift", [-200e-6, 200e-6])
def test_clock_drift_adds_no_delay_and_no_length_in_twenty_minutes(drift):
    arrivals = sent(range(60_000), speech=lambda index: index % 500 < 20, drift=drift)
    run = Run(arrivals, until=arrivals[-1][0])
    assert [now for _, now in run.released] == [at for i, (at, _) in enumerate(arrivals) if i % 500 < 20]
    assert run.seconds == pytest.approx(arrivals[-1][0], abs=0.15)


@pytest.mark.parametrize("jump", [5_000, 40_000, -1_000])
def test_a_sender_that_renumbers_is_followed(jump):
    run = Run(sent(range(50)) + sent(range(50, 100), sequence=50 + jump, timestamp=123_456_789))
    assert run.speech == list(range(100))
    assert run.seconds == pytest.approx(2, abs=0.05)
    assert run.stats.packets_lost == 0


def test_junk_is_concealed_and_padding_is_passed_over():
    payloads = [(0, b"0.5"), (20, b"junk"), (20, b""), (40, b"0.75")]
    run = Run([(ts / RATE, Packet(number, ts, payload)) for number, (ts, payload) in enumerate(payloads)])
    assert run.stream[::LENGTH].tolist() == [0.5, GUESS, 0.75]
    assert run.stats.packets_lost == 1


wild_packets = st.builds(
    Packet,
    st.integers(0, 2**16 - 1),
    st.integers(0, 2**32 - 1),
    st.sampled_from([b"0.5", b"0", b"junk", b""]),
)


@given(st.lists(st.tuples(st.floats(0, 2), wild_packets), max_size=60))
def test_wild_packets_add_little_and_good_ones_are_heard_after_them(wild):
    good = sent(range(150, 400), sequence=7)
    run = Run(wild + good)
    assert run.seconds <= 8.1 + 0.12 * len(wild)
    assert run.speech[-100:] == list(range(300, 400))


@pytest.mark.parametrize("step", [1, 2])
def test_a_flood_cannot_run_the_stream_far_ahead_of_the_clock(step):
    run = Run([(0.0, packet) for _, packet in sent(range(3000))[::step]])
    assert MAX_LEAD <= run.seconds <= MAX_LEAD + 0.3


def test_opus_with_five_percent_loss_has_no_holes():
    chance, encoder = random.Random(1), OpusEncoder(24_000)
    packets = [Packet(i, i * 960, encoder.encode(frame)) for i, frame in enumerate(Framer(480).push(tone(6)))]
    kept = [packet for packet in packets if packet.sequence in (0, 299) or chance.random() > 0.05]
    run = Run([(p.sequence * FRAME + chance.uniform(0, 0.03), p) for p in kept], decoder=OpusDecoder())
    assert run.stats.packets_lost >= 10
    assert len(run.stream) == pytest.approx(300 * 960, abs=960)
    assert min(map(level_db, Framer(960).push(run.stream)[2:])) > -30
    assert run.longest_wait() < 0.12  # two packets lost in a row, the jitter, and the wait for them
