"""Calls from a speakerphone on the sample clock: `python -m bench.echo [FIRST_SEED [ROOMS]]`.

The call is the product's, with Silero, Whisper and Piper's audio, and Opus both ways. The clock stands still
while a model runs, and the LLM says nothing.
"""

import asyncio
import contextlib
import sys
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from antiphon.audio.opus import OPUS_RATE, OpusDecoder, OpusEncoder
from antiphon.audio.pcm import FRAME_MS, SPEAK_RATE, Framer, samples_in, silence
from antiphon.audio.resample import Resampler
from antiphon.call.call import Call
from antiphon.call.models import Models
from antiphon.listen.whisper import Whisper
from antiphon.settings import Settings
from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice
from bench.overlaps import draw_stop
from bench.room import Acoustics, Room
from bench.scorecard import audio_of, share

FRAME = samples_in(FRAME_MS, SPEAK_RATE)
TAIL_S = 1.5
GREETINGS = (
    "Good morning, this is the library. Your books are due back on Thursday.",
    "Six ships sailed south that summer, and only one of them came home.",
    "Thanks for waiting. I found your parcel, and it should arrive tomorrow.",
    "Hi. You have reached the dentist, where we are open until half past five.",
    "Right, so you boil the water first, and then you add a pinch of salt.",
)


@dataclass(frozen=True)
class Outcome:
    paused: bool
    ended_at: float | None  # if the greeting was cut short
    said: list[str]


class Engines:
    """The STT, the LLM and the voice. The voice says a text the same way each time, and at no cost."""

    name, language, takes_drafts, times_words = "bench", "en", False, True

    def __init__(self, whisper, voice):
        self.rate = voice.rate
        self.working = 0
        self._whisper, self._voice, self._spoken = whisper, voice, {}

    async def transcribe(self, audio, lane, **context):
        with self._work():
            return await self._whisper.transcribe(audio, lane, **context)

    async def speak(self, text, lane):
        pieces = tuple([piece async for piece in text])
        if pieces not in self._spoken:
            with self._work():
                self._spoken[pieces] = [speech async for speech in self._voice.speak(_stream(pieces), lane)]
        for speech in self._spoken[pieces]:
            yield speech

    def start_chat(self):
        return self

    async def prepare(self, messages, lane):
        pass

    def reply(self, messages, lane):
        return _stream(())

    async def close(self):
        pass

    @contextlib.contextmanager
    def _work(self):
        self.working += 1
        try:
            yield
        finally:
            self.working -= 1


async def _stream(pieces):
    for piece in pieces:
        yield piece


def _opus():
    encoder, decoder = OpusEncoder(SPEAK_RATE), OpusDecoder()
    return lambda frame: decoder.decode(encoder.encode(frame))


async def greet(models, greeting, room, speech=None, at_s=0.0):
    """One call, until the greeting and the caller's speech are over and the room has fallen silent."""
    events, ended_at = [], None
    call = Call(models, Settings(greeting=greeting), OPUS_RATE, events.append)
    call.receive_message('{"type": "antiphon.subscribe"}')
    unsaid = [] if speech is None else Framer(FRAME).push(np.pad(speech, (round(at_s * SPEAK_RATE), FRAME)))
    down, up, arriving = _opus(), _opus(), silence(FRAME)
    resampler = Resampler(OPUS_RATE, SPEAK_RATE)

    def sent(kind):
        return [event for event in events if event["type"] == kind]

    running, now, busy_until = asyncio.create_task(call.run()), 0.0, 0.0
    while now < busy_until + TAIL_S and not running.done():
        arriving = np.concatenate([arriving, resampler.push(down(call.next_frame()))])
        call.receive_audio(up(room(arriving[:FRAME], unsaid.pop(0) if unsaid else silence(FRAME))))
        arriving, now = arriving[FRAME:], round(now + FRAME_MS / 1000, 2)
        await call.audio_caught_up()
        for _ in range(4):
            await asyncio.sleep(0)
            while models.stt.working:  # noqa: ASYNC110
                await asyncio.sleep(0.002)
        done = sent("response.done")
        busy_until = now if unsaid or not done else busy_until
        if ended_at is None and done and done[0]["response"]["status"] != "completed":
            ended_at = now
    running.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await running
    said = [event["transcript"] for event in sent("conversation.item.input_audio_transcription.completed")]
    return Outcome(bool(sent("antiphon.playback")), ended_at, said)


async def main(first_seed=2000, rooms=40):
    engines = Engines(Whisper(Settings().stt), load_voice(DEFAULT_VOICE))
    models = Models(engines, engines, engines)
    disturbed, obeyed = 0, defaultdict(list)
    for seed in range(first_seed, first_seed + rooms):
        acoustics, greeting = Acoustics.draw(seed), GREETINGS[seed % len(GREETINGS)]
        alone = await greet(models, greeting, Room(acoustics))
        disturbed += alone != Outcome(False, None, [])
        clip, softer_db, at_s = draw_stop(seed)
        speech = audio_of(clip) * np.float32(10 ** (-softer_db / 20))
        print(f"  {seed}: {alone}; {clip.path.stem} -{softer_db} dB at {at_s:.2f} s", file=sys.stderr)
        for where, room in ("over echo", acoustics), ("with no echo", replace(acoustics, loss_db=200)):
            stop = await greet(models, greeting, Room(room), speech, at_s)
            obeyed[where, softer_db].append((stop.ended_at or 0) > at_s + clip.speech_start)
            print(f"    {where}: {stop}", file=sys.stderr)
    print(f"Ended or paused by echo, or a turn made of it: {share(disturbed, rooms)}")
    for (where, softer_db), found in sorted(obeyed.items()):
        print(f'"Stop" obeyed {where}, {softer_db} dB softer than recorded: {share(sum(found), len(found))}')
    await models.close()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
