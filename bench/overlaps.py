"""The rows of `bench.calls` in which something sounds while the agent speaks."""

import asyncio
import math
import random
from dataclasses import asdict

import numpy as np

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.probe.measures import gaps, percentile, time_to_silence
from antiphon.probe.timeline import Span
from bench.agent import running_agent
from bench.corpus import clips
from bench.room import Acoustics, Room
from bench.scorecard import audio_of, call, endings, events_of, ms, share, user_messages, within

# With no pause of its own, so that any silence in it is the agent giving way.
RAMBLE = "Welcome to the line where we keep on talking about nothing in particular for as long as " * 4
GREETING = "Hello, and thanks for calling. Our shop is open from six, and I can take your order right now."
BREAK_S = 0.11  # a silence of over 100 ms, in frames of 20
LAST_WORD_S = 2.5  # by then the agent has made up its mind about a sound
ROOMS = range(1000, 1040)  # seeds
SOFTER_DB = 15


async def over_the_ramble(agent, samples):
    """Gives the sound's span, the breaks that it made in the reply, and whether the reply went on."""
    async with call(agent) as caller:
        await caller.wait_for_sound()
        await asyncio.sleep(1.2)
        began = caller.now
        sound = await caller.say(samples)
        over = caller.now

        def is_flowing():
            heard = caller.heard
            breaks = gaps(Span(began, math.inf), heard.sounds, BREAK_S)
            return heard.quiet_since > max([over, *(gap.end for gap in breaks)]) + 0.5

        await within(LAST_WORD_S + 0.5, caller, lambda: endings(caller) or is_flowing())
        went_on = is_flowing() and not endings(caller) and not user_messages(caller)
    return (
        sound,
        [gap.seconds for gap in gaps(Span(began - 0.1, math.inf), caller.heard.sounds, BREAK_S)],
        went_on,
    )


async def noise(card):
    async def in_silence(clip):
        async with call(agent) as caller:
            await asyncio.sleep(0.5)
            await caller.say(audio_of(clip))
            await within(LAST_WORD_S, caller, lambda: user_messages(caller))
        # One that was taken back has been a turn all the same.
        turns = len(events_of(caller, "input_audio_buffer.committed"))
        return card.note("noise in silence", clip.path.stem, turns=turns, history=user_messages(caller))

    async def in_a_reply(clip):
        _, breaks, went_on = await over_the_ramble(agent, audio_of(clip))
        return card.note(
            "noise in a reply", clip.path.stem, ended=not went_on, breaks_ms=list(map(ms, breaks))
        )

    with running_agent() as agent:
        alone = await card.each(in_silence, clips("noise/*"))
    with running_agent("--greeting", RAMBLE) as agent:
        during = await card.each(in_a_reply, clips("noise/*"))
    mistaken = sum(bool(a["turns"]) or b["ended"] for a, b in zip(alone, during, strict=True))
    paused = sum(found["ended"] or bool(found["breaks_ms"]) for found in during)
    card.judge(
        "noise: became a turn or ended a reply", f"{mistaken} of {len(alone)}", "at most 1", mistaken <= 1
    )
    card.judge("noise: paused a reply for over 100 ms", f"{paused} of {len(alone)}", "at most 3", paused <= 3)


async def acknowledgements(card):
    longer, chosen = [], card.take(clips("backchannels/*"))
    with running_agent("--greeting", RAMBLE) as agent:
        for clip in chosen:
            sound, breaks, went_on = await over_the_ramble(agent, audio_of(clip))
            found = {"went_on": went_on, "sound_ms": ms(sound.seconds), "break_ms": ms(sum(breaks))}
            card.note("acknowledgements", clip.path.stem, **found)
            longer += [found["break_ms"] - found["sound_ms"]] * went_on
    figure, met = share(len(longer), len(chosen)), len(longer) >= 0.9 * len(chosen)
    card.judge("acknowledgements: the reply went on", figure, "at least 90%", met)
    most = max(longer, default=math.inf)
    figure = f"at most {most:+} ms; {sum(extra > 400 for extra in longer)} over 400"
    card.judge("acknowledgements: the break, against the sound", figure, "at most +400 ms", most <= 400)


async def interruption(card):
    """Each request is said over a long greeting, at a point that moves from call to call."""
    times, ended, chosen = [], 0, card.take(clips("requests/*"))
    with running_agent("--greeting", RAMBLE) as agent:
        for index, clip in enumerate(chosen):
            # Many recordings begin with a thump, which the probe would take for the start of speech.
            first, last = (
                round(at * SPEAK_RATE) for at in (max(clip.speech_start - 0.25, 0), clip.speech_end)
            )
            async with call(agent) as caller:
                await caller.wait_for_sound()
                await asyncio.sleep(0.6 + index % 7 * 0.1)
                speech = await caller.say(audio_of(clip)[first:last])
                await within(LAST_WORD_S, caller, lambda: endings(caller))
            before_the_answer = [sound for sound in caller.heard.sounds if sound.start < speech.end]
            stopped = endings(caller)[:1] == ["cancelled"]
            seconds = time_to_silence(speech, before_the_answer) if stopped else math.inf
            card.note("interruption", clip.path.stem, ms=seconds and ms(seconds), ended=stopped)
            times += [seconds] if seconds else []
            ended += stopped
    for percent, most in (50, 160), (95, 250):
        found = ms(percentile(times, percent))
        card.judge(
            f"interruption: silent after, P{percent}", f"{found} ms", f"at most {most} ms", found <= most
        )
    card.judge(
        "interruption: ended the reply",
        f"{ended} of {len(chosen)}; {len(chosen) - len(times)} fell in a pause",
    )


async def echo(card):
    """The greeting in a room of its own for each call, and then the echo's tail."""

    async def is_disturbed(seed):
        acoustics = Acoustics.draw(seed)
        async with call(agent, Room(acoustics)) as caller:
            await within(30, caller, lambda: endings(caller))
            await within(LAST_WORD_S, caller, lambda: user_messages(caller))
        pauses = sum(event["state"] == "paused" for event in events_of(caller, "antiphon.playback"))
        ended, history = endings(caller)[:1] != ["completed"], user_messages(caller)
        card.note("echo", f"room {seed}", ended=ended, pauses=pauses, history=history)
        card.details["echo"][f"room {seed}"]["room"] = asdict(acoustics)
        return bool(ended or pauses or history)

    with running_agent("--greeting", GREETING) as agent:
        found = await card.each(is_disturbed, ROOMS)
    figure = share(sum(found), len(found))
    card.judge(
        "echo: ended or paused the reply, or became a turn", figure, "at most 5%", np.mean(found) <= 0.05
    )


def draw_stop(seed):
    """A recording, by how much it is turned down (half are), and when it starts in the greeting."""
    chance = random.Random(seed)
    return chance.choice(clips("words/stop-*")), SOFTER_DB * (seed // 4 % 2), round(chance.uniform(0.3, 3), 2)


async def stop_over_echo(card):
    async def is_obeyed(seed):
        clip, softer_db, after_s = draw_stop(seed)
        async with call(agent, Room(Acoustics.draw(seed))) as caller:
            await caller.wait_for_sound()
            await asyncio.sleep(after_s)
            speech = await caller.say(audio_of(clip) * np.float32(10 ** (-softer_db / 20)))
            await within(LAST_WORD_S, caller, lambda: endings(caller))
        obeyed = endings(caller)[:1] == endings(caller, speech.start)[:1] == ["cancelled"]
        found = {"obeyed": obeyed, "clip": clip.path.stem, "softer_db": softer_db, "after_s": after_s}
        paused = bool(events_of(caller, "antiphon.playback"))
        return card.note("stop_over_echo", f"room {seed}", **found, paused=paused)["obeyed"]

    with running_agent("--greeting", GREETING) as agent:
        found = await card.each(is_obeyed, ROOMS)
    card.judge("stop_over_echo: obeyed", share(sum(found), len(found)), "at least 90%", np.mean(found) >= 0.9)
    for softer_db in 0, SOFTER_DB:
        part = [
            room["obeyed"]
            for room in card.details["stop_over_echo"].values()
            if room["softer_db"] == softer_db
        ]
        card.judge(f"  {softer_db} dB softer than recorded", share(sum(part), len(part)))
