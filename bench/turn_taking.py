"""Turn taking in simulated calls, by the probe's measures: `python -m bench.turn_taking [SCENARIO...]`."""

import asyncio
import math
import sys
from collections import Counter

import numpy as np

from antiphon.audio.pcm import SPEAK_RATE, level_db
from antiphon.probe.latency import Summary
from antiphon.probe.measures import find_speech, gaps, measure_turn, percentile, time_to_silence
from antiphon.probe.timeline import Span
from bench.corpus import clips
from bench.room import PhoneLine
from bench.scorecard import audio_of
from bench.simulation import SimulatedCall, record

TURNS_PER_CALL = 5  # as the probe's
GREETING = "word " * 60
BEDS = {"babble": "noise/babble-restaurant*", "music": "noise/music-guitar*"}
BED_DB, BED_BEFORE_S, BED_AFTER_S = 10, 2.0, 4.0


async def recordings(*patterns, change=lambda samples: samples, language="en"):
    return [
        await record(clip.path.stem, change(audio_of(clip))) for clip in clips(*patterns, language=language)
    ]


def ms(seconds):
    return f"{seconds * 1000:.0f}"


def note(name, text):
    print(f"  {name:48} {text}", file=sys.stderr)


async def ask_all(questions, per_call=TURNS_PER_CALL, **options):
    turns = []
    for first in range(0, len(questions), per_call):
        async with SimulatedCall(**options) as call:
            for question in questions[first : first + per_call]:
                before = len(call.said)
                speech = await call.say(question)
                await call.hear_out()
                turns.append(turn := measure_turn(speech, call.heard.sounds))
                note(question.name, f"{ms(turn.latency):>5} {'cut in' * turn.cut_in:6} {call.said[before:]}")
    return turns


def print_summary(title, turns):
    summary = Summary.of(turns)
    print(
        f"{title}: {summary.turns} turns, P50 {ms(summary.p50)} ms, P95 {ms(summary.p95)} ms, "
        f"{summary.cut_ins} cut-ins ({summary.cut_in_rate:.0%}), {summary.unanswered} unanswered"
    )


async def requests():
    print_summary("Requests", await ask_all(await recordings("requests/*")))


async def bank():
    print_summary("Bank turns", await ask_all(await recordings("turns/bank-*")))


async def read():
    print_summary("Read sentences", await ask_all(await recordings("read/*")))


async def words():
    print_summary("Single words", await ask_all(await recordings("words/*")))


async def languages():
    for language in ("fr", "de", "es", "pt", "zh", "ja"):
        spoken = await recordings("requests/*", "read/*", language=language)
        print_summary(language, await ask_all(spoken, language=language))


async def mu_law():
    spoken = await recordings("requests/*", change=lambda samples: PhoneLine()(samples))
    print_summary("Requests through mu-law", await ask_all(spoken))


async def over_a_bed(name):
    [bed] = map(audio_of, clips(BEDS[name]))
    spoken = []
    for index, clip in enumerate(clips("requests/*")):
        samples = audio_of(clip)
        speech = find_speech(samples, SPEAK_RATE)
        level = level_db(samples[round(clip.speech_start * SPEAK_RATE) : round(clip.speech_end * SPEAK_RATE)])
        mixed = np.pad(samples, (round(BED_BEFORE_S * SPEAK_RATE), round(BED_AFTER_S * SPEAK_RATE)))
        gain = 10 ** ((level - BED_DB - level_db(bed)) / 20)
        mixed += gain * np.resize(np.roll(bed, -index * SPEAK_RATE // 4), len(mixed))
        spoken.append(
            await record(clip.path.stem, mixed, Span(speech.start + BED_BEFORE_S, speech.end + BED_BEFORE_S))
        )
    print_summary(f"Requests over {name}", await ask_all(spoken, per_call=1))


async def babble():
    await over_a_bed("babble")


async def music():
    await over_a_bed("music")


async def over_a_reply(sound):
    """Gives the sound's span, the stretches in which the agent was audible, and whether the reply ended."""
    async with SimulatedCall(detection={"create_response": False}) as call:
        call.assistant.responder.say(GREETING)
        reply = call.assistant.responder.response
        await call.wait(1.5)
        speech = await call.say(sound)
        await call.wait(1.0)
        return speech, call.heard.sounds, call.assistant.responder.response is not reply


def longest_break(sounds):
    return max((gap.seconds for gap in gaps(Span(0, math.inf), sounds)), default=0)


async def noise():
    counts = Counter()
    for sound in (every := await recordings("noise/*")):
        _, heard, ended = await over_a_reply(sound)
        async with SimulatedCall() as call:
            await call.say(sound)
            await call.wait(2.0)
        counts.update(mistaken=ended or bool(call.said), paused=ended or longest_break(heard) > 0.101)
        note(sound.name, f"{ms(longest_break(heard)):>5} {'ended' * ended:6} {call.said}")
    print(
        f"Of {len(every)} noises, {counts['mistaken']} became a turn or ended a reply, "
        f"and {counts['paused']} paused one for over 100 ms"
    )


async def acknowledgements():
    longer = []
    for sound in (every := await recordings("backchannels/*")):
        speech, heard, ended = await over_a_reply(sound)
        longer += [] if ended else [longest_break(heard) - speech.seconds]
        note(sound.name, "ended" if ended else ms(longer[-1]))
    print(f"The reply went on after {len(longer)} of {len(every)}; break at most {ms(max(longer))} ms longer")


async def interruptions():
    # Many requests begin with a thump, which the probe would take for the start of speech.
    cut = []
    for clip in clips("requests/*"):
        first, last = (round(at * SPEAK_RATE) for at in (max(clip.speech_start - 0.25, 0), clip.speech_end))
        cut.append(await record(clip.path.stem, audio_of(clip)[first:last]))
    for title, sounds in ("Requests", cut), ("Stop and no", await recordings("words/stop-*", "words/no-*")):
        times, endings = [], 0
        for sound in sounds:
            speech, heard, ended = await over_a_reply(sound)
            times.append(time_to_silence(speech, heard) or 0)
            endings += ended
            note(sound.name, f"{ms(times[-1]):>5} {'went on' * (not ended)}")
        print(
            f"{title}: {endings} of {len(sounds)} ended the reply; "
            f"silent after P50 {ms(percentile(times, 50))} ms, P95 {ms(percentile(times, 95))} ms"
        )


SCENARIOS = (
    requests,
    bank,
    read,
    languages,
    words,
    mu_law,
    babble,
    music,
    noise,
    acknowledgements,
    interruptions,
)

if __name__ == "__main__":
    by_name = {run.__name__: run for run in SCENARIOS}
    for name in sys.argv[1:] or by_name:
        asyncio.run(by_name[name]())
