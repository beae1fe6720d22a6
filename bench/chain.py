"""Speech in hand to first audio, through Whisper, the LLM and VibeVoice: `python -m bench.chain`.

VibeVoice has random weights, and the other two are the real defaults. Piper speaks the questions. All the
calls of a round finish speaking at the same instant, with nothing transcribed yet, which is the worst case.
"""

import argparse
import asyncio
import contextlib
import itertools
import statistics
import time
from dataclasses import dataclass, field

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE
from antiphon.audio.resample import resample
from antiphon.call.models import Models
from antiphon.call.reply import Reply
from antiphon.call.timing import Timing
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.device import find_device
from antiphon.inference.download import fetch_model
from antiphon.inference.scheduler import Urgency
from antiphon.probe.measures import percentile
from antiphon.settings import Settings
from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice
from antiphon.think.history import History
from bench import random_vibevoice

QUESTIONS = [
    "Can you tell me why the sky is blue during the day?",
    "What should I cook for dinner if I only have eggs and rice?",
    "How long does it take to fly from London to New York?",
    "I would like to know what the tallest mountain in Africa is.",
    "Do you have any advice for someone who can't fall asleep?",
    "What is a good book to read on a long train journey?",
    "Why do cats purr when you stroke them?",
    "Could you explain how a rainbow is formed?",
]


@dataclass
class Turn:
    timing: Timing = field(default_factory=Timing)
    transcript: str = ""
    tokens_before_audio: int = 0

    @property
    def total_ms(self):
        return 1000 * (self.timing.first_audio - self.timing.speech_end)


async def spoken_questions(lane):
    voice = load_voice(DEFAULT_VOICE)

    async def say(question):
        async def text():
            yield question

        samples = np.concatenate([speech.samples async for speech in voice.speak(text(), lane)])
        return resample(samples, voice.rate, LISTEN_RATE)

    return [await say(question) for question in QUESTIONS]


def messages(settings, words=""):
    return History(settings.context_tokens).messages(settings.instructions, words)


async def answer(models, settings, chat, audio, turn):
    """As a call does. The reply goes on after its first audio, and competes with those that have none."""
    timing = turn.timing
    turn.transcript = (await models.stt.transcribe(audio, models.scheduler.lane(Urgency.FIRST_AUDIO))).text
    timing.started = time.monotonic()
    timing.stt_seconds = timing.started - timing.speech_end

    async def source(lane):
        async with contextlib.aclosing(chat.reply(messages(settings, turn.transcript), lane)) as tokens:
            async for token in tokens:
                turn.tokens_before_audio += not timing.first_audio
                yield token

    reply = Reply(source, models.voice, timing, models.stt)
    reply.release()
    await reply.produce(models.scheduler)
    if not timing.first_audio:
        raise RuntimeError(f"No audio in answer to {turn.transcript!r}") from reply.error


async def one_round(models, settings, audios):
    """Gives the first turn of a new call for each of `audios`."""
    chats = [models.llm.start_chat() for _ in audios]
    for chat in chats:  # as a call does when it connects
        await chat.prepare(messages(settings), models.scheduler.lane(Urgency.IDLE))
    now = time.monotonic()
    turns = [Turn(Timing(speech_end=now)) for _ in audios]
    async with asyncio.TaskGroup() as group:
        calls = zip(chats, audios, turns, strict=True)
        tasks = [group.create_task(answer(models, settings, *call)) for call in calls]
        while not all(turn.timing.first_audio for turn in turns):  # noqa: ASYNC110  (each notes its own time)
            await asyncio.sleep(0.02)
        for task in tasks:
            task.cancel()
    return turns


def report(models, settings, calls, turns):
    totals = [turn.total_ms for turn in turns]
    stages = [turn.timing.stages_ms(turn.timing.first_audio) for turn in turns]
    medians = [f"{name} {statistics.median(s[name] for s in stages):.1f}" for name in ("stt", "llm", "tts")]
    print(
        f"{calls} at once, {len(turns)} turns: P50 {percentile(totals, 50):.1f} ms, "
        f"P95 {percentile(totals, 95):.1f} ms (medians: {', '.join(medians)})"
    )
    whisper, prompter = Checkpoint(fetch_model(settings.stt)).tokenizer(), models.llm.prompter
    counts = {
        "transcript": [len(whisper.encode(turn.transcript, add_special_tokens=False)) for turn in turns],
        "prompt": [len(prompter.encode(messages(settings, turn.transcript))) for turn in turns],
        "reply before its first audio": [turn.tokens_before_audio for turn in turns],
    }
    print("  tokens:", "; ".join(f"{name} {min(each)} to {max(each)}" for name, each in counts.items()))


async def measure(models, settings, all_calls, rounds):
    questions = await spoken_questions(models.scheduler.lane(Urgency.IDLE))
    seconds = [len(audio) / LISTEN_RATE for audio in questions]
    print(f"Questions of {min(seconds):.1f} to {max(seconds):.1f} s. The instructions are read beforehand.")
    audios = itertools.cycle(questions)
    for calls in all_calls:
        _warm_up, *timed = [
            await one_round(models, settings, list(itertools.islice(audios, calls)))
            for _ in range(1 + rounds)
        ]
        report(models, settings, calls, list(itertools.chain(*timed)))
    await models.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    parser.add_argument("--calls", type=int, nargs="+", default=[1, 32], help="how many at once")
    parser.add_argument("--rounds", type=int, default=16, help="after one that is not timed")
    options = parser.parse_args()
    settings = Settings(
        device=options.device,
        max_calls=max(options.calls),
        voice=str(random_vibevoice.preset()),
        vibevoice_model=str(random_vibevoice.random_checkpoint()),
    )
    print(f"{settings.stt}, {settings.llm} and random VibeVoice on {find_device(settings.device)}")
    asyncio.run(measure(Models.load(settings), settings, options.calls, options.rounds))


if __name__ == "__main__":
    main()
