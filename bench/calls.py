"""Real WebRTC calls to a real server, timed from the audio: `python -m bench.calls [SCENARIO...]`."""

import asyncio
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.probe.caller import Caller
from antiphon.probe.clips import Clip
from antiphon.probe.latency import Summary, measure_latency
from antiphon.probe.measures import find_speech, gaps, percentile, time_to_silence
from bench import mock_llm
from bench.agent import running_agent
from bench.corpus import clips

SUBSCRIBE = {"type": "antiphon.subscribe"}
# Silero's end of speech runs late, so sound that goes on this long after it is noise.
TRAILING_NOISE_S = 0.3


def spoken(*patterns):
    return [Clip(clip.path.stem, read_audio(clip.path, SPEAK_RATE)) for clip in clips(*patterns)]


def ms(seconds):
    return f"{seconds * 1000:.0f}"


def print_summary(title, turns):
    summary = Summary.of(turns)
    print(
        f"{title}: {summary.turns} turns, P50 {ms(summary.p50)} ms, P95 {ms(summary.p95)} ms, "
        f"{summary.cut_ins} cut-ins ({summary.cut_in_rate:.0%}), {summary.unanswered} unanswered"
    )


async def ask_all(agent, questions):
    """Gives the turns, and the callers that hold their events and audio."""
    callers = []

    def new_caller():
        callers.append(Caller(agent.url))
        callers[-1].send(SUBSCRIBE)
        return callers[-1]

    def show(clip, turn):
        print(f"  {clip.name:52} {ms(turn.latency):>5} ms{'  cut in' * turn.cut_in}", file=sys.stderr)
        placed.append((callers[-1], turn))

    placed = []
    await measure_latency(new_caller, questions, quiet=1.0, on_turn=show)
    return placed


def events_of(callers, kind):
    return [event for caller in callers for event in caller.events if event.type == kind]


def print_stages(callers):
    timings = [event["stages_ms"] for event in events_of(callers, "antiphon.timing")]
    medians = (
        f"{stage} {statistics.median(timing[stage] for timing in timings):.0f}" for stage in timings[0]
    )
    print(f"  the server's stages, median ms: {', '.join(medians)}")


def gaps_between_words(caller, turn):
    """The silences in a reply that follow a word with no punctuation after it."""
    words = events_of([caller], "response.output_audio_transcript.delta")
    for gap in gaps(turn.reply, caller.heard.sounds) if turn.reply and not turn.cut_in else []:
        said = "".join(word["delta"] for word in words if word.at < gap.end)
        if said[-1:].isalnum():
            yield gap.seconds, said[-30:]


async def requests(*options, pattern="requests/*"):
    """Voice to voice, with the default models unless `options` say otherwise."""
    started = time.monotonic()
    with running_agent(*options) as agent:
        print(f"Ready after {time.monotonic() - started:.1f} s")
        placed = await ask_all(agent, spoken(pattern))
        print(f"Memory at most {peak_gb(agent)}")
    callers = list(dict.fromkeys(caller for caller, _ in placed))
    print_summary("All clips", [turn for _, turn in placed])
    clean = [turn for clip, (_, turn) in zip(clips(pattern), placed, strict=True) if not ends_in_noise(clip)]
    print_summary("Without those that end in noise", clean)
    print_stages(callers)
    underruns = sum(event["count"] for event in events_of(callers, "antiphon.underruns"))
    longest, after = max(gap for caller, turn in placed for gap in gaps_between_words(caller, turn))
    print(f"  {underruns} underruns; longest gap not at punctuation {ms(longest)} ms, after {after!r}")


def peak_gb(agent):
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    return f"{int(status.partition('VmHWM:')[2].split()[0]) * 1024 / 1e9:.2f} GB"


def ends_in_noise(clip):
    return find_speech(read_audio(clip.path, SPEAK_RATE), SPEAK_RATE).end > clip.speech_end + TRAILING_NOISE_S


async def bank():
    await requests(pattern="turns/bank-*")


async def plugin():
    await requests("--llm", "bench.mock_llm:reply")


async def http():
    with mock_llm.http_server() as url:
        await requests("--llm", url, "--llm-model", "mock")


async def interruption():
    """Each request is said over a long greeting, at a point that moves from call to call."""
    greeting = "Welcome to the line where we keep on talking about nothing in particular for as long as " * 3
    times, outcomes = [], Counter()
    with running_agent("--greeting", greeting) as agent:
        for index, clip in enumerate(clips("requests/*")):
            # Many recordings begin with a thump, which the probe would take for the start of speech.
            first, last = (
                round(at * SPEAK_RATE) for at in (max(clip.speech_start - 0.25, 0), clip.speech_end)
            )
            async with Caller(agent.url) as caller:
                await caller.wait_for_sound()
                await asyncio.sleep(0.6 + index % 7 * 0.1)
                speech = await caller.say(read_audio(clip.path, SPEAK_RATE)[first:last])
                outcomes[(await caller.event("response.done"))["response"]["status"]] += 1
                before_the_answer = [sound for sound in caller.heard.sounds if sound.start < speech.end]
                times.append(time_to_silence(speech, before_the_answer))
                print(f"  {clip.path.stem:52} {ms(times[-1] or 0):>5} ms", file=sys.stderr)
    times = [seconds for seconds in times if seconds is not None]
    print(
        f"Silent after {len(times)} interruptions: P50 {ms(percentile(times, 50))} ms, "
        f"P95 {ms(percentile(times, 95))} ms; greetings {dict(outcomes)}"
    )


async def long_call():
    """Spoken turns on top of a full context, which is trimmed again and again."""
    filler = " ".join(clip.text.lower() for clip in clips("read/libri-*")).split()
    with running_agent() as agent:
        async with Caller(agent.url) as caller:
            caller.send(SUBSCRIBE)
            for index in range(130):
                text = " ".join(filler[index * 2 :][:12])
                part = {"type": "text", "text": text}
                item = {"type": "message", "role": ("user", "assistant")[index % 2], "content": [part]}
                caller.send({"type": "conversation.item.create", "item": item})
            caller.send({"type": "response.create"})
            await caller.event("response.done")
            turns = [await caller.ask(clip.samples, quiet=1.0) for clip in spoken("requests/coffee-*")]
        print_summary("On a full context", turns)
        print(f"  slowest {ms(max(turn.latency for turn in turns))} ms; memory at most {peak_gb(agent)}")
        print_stages([caller])


SCENARIOS = {run.__name__: run for run in (requests, bank, plugin, http, interruption, long_call)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        print(f"\n== {name}")
        asyncio.run(SCENARIOS[name]())
