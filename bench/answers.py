"""The rows of `bench.calls` in which the caller speaks and the agent answers."""

import asyncio
import itertools
import math
import random
import statistics
import time
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import FRAME_MS, SPEAK_RATE, Framer, level_db
from antiphon.probe.latency import Summary
from antiphon.probe.measures import GAVE_WAY, OPENING, Turn, find_speech, gaps, measure_turn, percentile
from antiphon.wire.track import FRAME_LENGTH
from bench import history_check, mock_llm
from bench.agent import running_agent
from bench.corpus import clips
from bench.room import Din, PhoneLine
from bench.scorecard import audio_of, call, endings, events_of, is_replying, ms, share, user_messages, within

TURNS_PER_CALL = 5  # as the probe's
PATIENCE_S = 6.0  # after a clip; then its turn is unanswered
DIN_DB, DIN_BEFORE_S = 10, 1.0
# Silero's end of speech runs late, so sound that goes on this long after it is noise.
TRAILING_NOISE_S = 0.3


@dataclass(frozen=True)
class Answer:
    turn: Turn
    history: list[str]
    stages_ms: dict[str, float] | None
    underruns: int
    longest_gap: float  # after a word with no punctuation


async def ask(caller, samples):
    """Listen only until the figure is known: the reply is past its opening, or over. Then cancel it."""
    began = caller.now
    speech = await caller.say(samples)

    def turn():
        return measure_turn(speech, caller.heard.sounds)

    def is_known():
        return turn().reply.seconds >= OPENING or (not is_replying(caller) and is_quiet())

    def is_quiet():
        return caller.now - caller.heard.quiet_since > GAVE_WAY

    await within(PATIENCE_S, caller, lambda: turn().reply)
    if turn().reply:
        await within(PATIENCE_S, caller, is_known)
        if "cancelled" in endings(caller, turn().reply.start):  # the agent took it back, so it was not final
            await within(PATIENCE_S, caller, lambda: is_replying(caller))
            await within(PATIENCE_S, caller, is_known)
    final, timings = turn(), events_of(caller, "antiphon.timing", began)
    history, gap = user_messages(caller, began), max(_gaps_between_words(caller, final), default=0.0)
    if is_replying(caller):
        caller.send({"type": "response.cancel"})
        await within(1.0, caller, lambda: not is_replying(caller))
        await caller.wait_for_quiet(0.1)
    underruns = sum(event["count"] for event in events_of(caller, "antiphon.underruns", began))
    return Answer(final, history, timings[-1]["stages_ms"] if timings else None, underruns, gap)


def _gaps_between_words(caller, turn):
    words = events_of(caller, "response.output_audio_transcript.delta")
    for gap in gaps(turn.reply, caller.heard.sounds) if turn.reply and not turn.cut_in else []:
        if "".join(word["delta"] for word in words if word.at < gap.end)[-1:].isalnum():
            yield gap.seconds


def note(card, row, name, answer):
    turn = answer.turn
    card.note(row, name, ms=ms(turn.latency), cut_in=turn.cut_in, history=answer.history)
    card.details[row][name]["stages_ms"] = answer.stages_ms
    return answer


async def converse(card, row, agent, conversations, prepare=None):
    """A call for each list of clips, and a new one after an unanswered turn, whose reply may yet come."""
    answers = {}
    for conversation in conversations:
        while unsaid := [clip for clip in conversation if clip not in answers]:
            async with call(agent) as caller:
                await asyncio.sleep(0.3)  # the agent reads its instructions
                for clip in unsaid:
                    if prepare:
                        await prepare(caller, clip)
                    answers[clip] = note(card, row, clip.path.stem, await ask(caller, audio_of(clip)))
                    if not answers[clip].turn.reply:
                        break
    return answers


def in_fives(chosen):
    return [chosen[first : first + TURNS_PER_CALL] for first in range(0, len(chosen), TURNS_PER_CALL)]


def summary_of(answers):
    return Summary.of([answer.turn for answer in answers])


def judge_turns(card, title, answers, *, p50=None, p95=None, cut_ins=None):
    summary = summary_of(answers)
    for name, found, most in ("P50", summary.p50, p50), ("P95", summary.p95, p95):
        card.judge(
            f"{title}: {name}",
            f"{ms(found)} ms",
            f"at most {most} ms" if most else "",
            most and ms(found) <= most,
        )
    figure = f"{share(summary.cut_ins, summary.turns)}, {summary.unanswered} unanswered"
    target = f"at most {cut_ins:.0%}" if cut_ins else ""
    card.judge(f"{title}: cut-ins", figure, target, cut_ins and summary.cut_in_rate <= cut_ins)


def print_workings(agent, answers):
    timings = [answer.stages_ms for answer in answers if answer.stages_ms]
    medians = {
        stage: round(statistics.median(t[stage] for t in timings)) for stage in next(iter(timings), ())
    }
    print(
        f"  the server's stages, median ms: {medians}; {sum(a.underruns for a in answers)} underruns; "
        f"longest gap not at punctuation {ms(max(a.longest_gap for a in answers))} ms; "
        f"memory at most {agent.peak_gb:.2f} GB"
    )


def ends_in_noise(clip):
    return find_speech(audio_of(clip), SPEAK_RATE).end > clip.speech_end + TRAILING_NOISE_S


async def ask_requests(card, row, *options, **targets):
    started = time.monotonic()
    with running_agent(*options) as agent:
        print(f"  ready after {time.monotonic() - started:.1f} s")
        answers = await converse(card, row, agent, in_fives(card.take(clips("requests/*"))))
        print_workings(agent, answers.values())
    judge_turns(card, row, answers.values(), **targets)
    judge_turns(
        card, "  without those that end in noise", [a for c, a in answers.items() if not ends_in_noise(c)]
    )


async def requests(card):
    await ask_requests(card, "requests", p50=400, p95=900, cut_ins=0.05)


async def plugin(card):
    await ask_requests(card, "plugin", "--llm", "bench.mock_llm:reply")


async def http(card):
    with mock_llm.http_server() as url:
        await ask_requests(card, "http", "--llm", url, "--llm-model", "mock")


async def bank(card):
    """The turns of one recorded call are said in one call."""
    by_call = itertools.groupby(
        card.take(clips("turns/bank-*")), lambda clip: clip.path.stem.rpartition("-")[0]
    )
    with running_agent() as agent:
        answers = await converse(card, "bank", agent, [list(turns) for _, turns in by_call])
    judge_turns(card, "bank", answers.values(), p50=600, cut_ins=0.2)
    whole = 0
    for clip, answer in answers.items():
        if faults := history_check.faults(clip.text, " ".join(answer.history)):
            card.note("history", clip.path.stem, faults=faults, label=clip.text, history=answer.history)
        whole += not faults
    card.judge(
        "bank: all in the history, once and in order",
        share(whole, len(answers)),
        "100%",
        whole == len(answers),
    )


async def degraded(card, row, prepare):
    """A seeded sample of the requests, beside the same clips said cleanly."""
    every = clips("requests/*")
    chosen = card.take(sorted(random.Random(0).sample(every, min(card.sample, len(every))), key=every.index))
    with running_agent() as agent:
        unsaid = [clip for clip in chosen if clip.path.stem not in card.details.get("requests", {})]
        await converse(card, "requests", agent, in_fives(unsaid))
        summary = summary_of((await converse(card, row, agent, in_fives(chosen), prepare)).values())
    clean = percentile([card.details["requests"][clip.path.stem]["ms"] for clip in chosen], 50)
    answered, slower = summary.turns - summary.unanswered, ms(summary.p50) - clean
    figure = f"{share(answered, summary.turns)}, {summary.cut_ins} cut-ins"
    card.judge(f"{row}: answered", figure, "all", not summary.unanswered)
    card.judge(
        f"{row}: P50", f"{ms(summary.p50)} ms, {slower:+} on {clean}", "at most +150 ms", slower <= 150
    )


def over(pattern):
    """The din starts before each clip at its level for that clip, and never stops."""
    [recording] = map(audio_of, clips(pattern))
    starts = random.Random(0)

    async def prepare(caller, clip):
        caller.surround(Din(recording, level_db(_speech_of(clip)) - DIN_DB, starts.randrange(len(recording))))
        await asyncio.sleep(DIN_BEFORE_S)

    return prepare


async def babble(card):
    await degraded(card, "babble", over("noise/babble-restaurant*"))


async def music(card):
    await degraded(card, "music", over("noise/music-guitar*"))


async def mu_law(card):
    async def prepare(caller, clip):
        line = PhoneLine()
        caller.surround(lambda played, said: line(said))

    await degraded(card, "mu_law", prepare)


def _speech_of(clip):
    return audio_of(clip)[round(clip.speech_start * SPEAK_RATE) : round(clip.speech_end * SPEAK_RATE)]


def monologue(ending, seconds, seed):
    """Read sentences at the level of `ending`, with no pause over 200 ms, and then that clip."""
    sentences = clips("read/libri-*")
    pieces, level = [], level_db(_speech_of(ending))
    for speech in map(_speech_of, random.Random(seed).sample(sentences, len(sentences))):
        frames = Framer(FRAME_LENGTH).push(speech * np.float32(10 ** ((level - level_db(speech)) / 20)))
        for is_pause, run in itertools.groupby(frames, lambda frame: level_db(frame) < level - 15):
            pieces += list(run)[: 200 // FRAME_MS if is_pause else None]
    last = audio_of(ending)[round(max(ending.speech_start - 0.1, 0) * SPEAK_RATE) :]
    before = round((seconds - ending.speech_end + ending.speech_start) * SPEAK_RATE)
    return np.concatenate([np.concatenate(pieces)[:before], last])


async def long_turn(card):
    """The three requests that are nearest to 3 s long, each alone and as the end of a 60 s turn.

    That turn is fluent: after a cut-in the agent waits longer on purpose, and this row is not about that.
    """
    nearest = sorted(clips("requests/*"), key=lambda clip: abs(clip.speech_end - clip.speech_start - 3))
    pairs = []
    with running_agent() as agent:
        for seed, clip in enumerate(card.take(nearest[:3])):
            pairs.append([])
            for length, samples in ("3 s", audio_of(clip)), ("60 s", monologue(clip, 60, seed)):
                async with call(agent) as caller:
                    answer = note(
                        card, "long_turn", f"{clip.path.stem}, {length}", await ask(caller, samples)
                    )
                pairs[-1].append(ms(answer.turn.latency))
    slower = [long - short if math.isfinite(short) else math.inf for short, long in pairs]
    median = percentile(slower, 50)
    card.judge(
        "long_turn: 60 s against 3 s",
        f"{median:+} ms, the median of {slower}",
        "at most +100 ms",
        median <= 100,
    )


async def words(card):
    async def is_answered(clip):
        async with call(agent) as caller:
            await asyncio.sleep(0.3)
            speech = await caller.say(audio_of(clip))
            await within(PATIENCE_S, caller, lambda: measure_turn(speech, caller.heard.sounds).reply)
        answered = measure_turn(speech, caller.heard.sounds).reply is not None
        return card.note("words", clip.path.stem, answered=answered, history=user_messages(caller))[
            "answered"
        ]

    with running_agent() as agent:
        found = await card.each(is_answered, clips("words/*"))
    card.judge("words: answered", share(sum(found), len(found)), "at least 95%", np.mean(found) >= 0.95)


async def long_call(card):
    """Spoken turns on top of a full context, which is trimmed again and again."""
    filler = " ".join(clip.text.lower() for clip in clips("read/libri-*")).split()
    with running_agent() as agent:
        async with call(agent) as caller:
            for index in range(130):
                part = {"type": "text", "text": " ".join(filler[index * 2 :][:12])}
                item = {"type": "message", "role": ("user", "assistant")[index % 2], "content": [part]}
                caller.send({"type": "conversation.item.create", "item": item})
            caller.send({"type": "response.create"})
            await caller.event("response.done")
            answers = [
                note(card, "long_call", clip.path.stem, await ask(caller, audio_of(clip)))
                for clip in card.take(clips("requests/coffee-*"))
            ]
        print_workings(agent, answers)
    judge_turns(card, "long_call", answers)
