"""How well a call finds the words in a voice that gives no times: `python -m bench.word_times`.

Piper's audio, whose word times are known, is played through a call's reply by a voice that hides them. The
clock is simulated: the voice takes a fixed share of it, and Whisper the time that it really takes.
"""

import argparse
import asyncio
import contextlib
import re
import time
from dataclasses import dataclass

import numpy as np

from antiphon.audio.pcm import FRAME_MS, SPEAK_RATE, Samples
from antiphon.audio.playout import Playout
from antiphon.audio.resample import resample
from antiphon.call.reply import Reply
from antiphon.call.timing import Timing
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.listen.whisper import Whisper
from antiphon.speak.catalogue import load_voice
from antiphon.speak.narrate import narrate
from antiphon.speak.voice import Speech, Word
from antiphon.tasks import cancel_and_wait

STRETCH = 3200  # VibeVoice's frame
REAL_TIME_FACTOR = 0.5  # the voice's and the LLM's, on 2 cores
CUTS = 100  # in each take
# Each voice, and how much its sounds are drawn out.
VOICES = {"bryce": 1.0, "norman": 1.0, "kristin": 1.0, "john": 1.3, "ljspeech": 0.75}

COUNT = (
    "One, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, "
    "fifteen, sixteen, seventeen, eighteen, nineteen, twenty."
)
SHORT = [
    "Sure, I can help with that. What is the number on your card?",
    "It will be cloudy in Leeds tomorrow, with a high of 14 degrees and some rain after 6 pm.",
    "Your balance is $1,204.50, and the last payment went out on March 3rd.",
    "No, I don't think so. Would you like me to look again?",
    "Photosynthesis turns sunlight, water and carbon dioxide into sugar and oxygen.",
    "Okay. Your code is 4 4 7 1 9 0. I'll say it again: 4 4 7 1 9 0.",
]
LONG = [
    "To make a plain loaf, you need flour, water, salt and yeast, and most of an afternoon. Weigh 500 grams "
    "of strong flour into a bowl, and stir in two teaspoons of salt. Add the yeast and the water, a little "
    "at a time, until nothing dry is left. Now wait. After twenty minutes the dough will be much easier to "
    "handle, because the flour has had time to drink. Fold it over itself, turn the bowl, fold it again, "
    "turn the bowl, and fold it once more. Cover it, and leave it somewhere warm until it has doubled. How "
    "long does that take? In summer, perhaps an hour; in a cold kitchen, as much as three. Shape it gently, "
    "let it rise a second time, and heat the oven to 230 degrees. Cut the top with a sharp knife, so that "
    "it opens where you want it to. Bake it for about thirty-five minutes, until it sounds hollow when you "
    "knock on it. Then comes the hardest part: let it cool completely before you cut the first slice.",
    "The lighthouse was finished in 1857, after six winters of work. Its first keeper, a retired sailor "
    "named Tobias Okonkwo, climbed 142 steps every evening to light the lamp. He kept a diary, and most of "
    "it is about the weather. Wind from the west. Wind from the west again. No wind at all! But one entry "
    "is different. On a night in November, he saw a ship's lantern where no ship should have been, right "
    "among the northern rocks. He rang the bell, he shouted, and in the end he rowed out by himself. What "
    "did he find? A fishing boat, half full of water, with two brothers and a very unhappy goat on board. "
    "All three survived. Unfortunately, the authorities were not impressed: they fined him for leaving his "
    "post, and he paid without complaint. The light has been automatic since 1974, and the keeper's cottage "
    "is now a small museum. It opens at ten, every day except Monday, and children get in for free.",
]


@dataclass(frozen=True)
class Take:
    """A reply as Piper said it."""

    text: str
    samples: Samples
    words: list[Word]


async def record(text, voice, lane):
    async def tokens():
        yield text

    speeches = [speech async for speech in narrate(tokens(), voice, lane)]
    samples = resample(np.concatenate([speech.samples for speech in speeches]), voice.rate, SPEAK_RATE)
    return Take(text, samples, [word for speech in speeches for word in speech.words])


class Playback:
    """One take through a reply. It stands in for the voice, and charges the STT's time to the clock."""

    name, language, rate, times_words = "hidden", "en", SPEAK_RATE, False

    def __init__(self, take, stt, timer=time.perf_counter):
        self.take = take
        self.reply = Reply(self.tokens, self, Timing(), self)
        self.playout = Playout()
        self.now = self.aligning_s = 0.0
        self.heard = []  # the text that had been heard at each frame, beside how far the audio had played
        self._stt = stt
        self._timer = timer
        self._frames = 0

    async def tokens(self, lane):
        for token in re.findall(r"\s*\S+", self.take.text):
            yield token

    async def speak(self, text, lane):
        """Reads twice as fast as it speaks."""
        samples, read = self.take.samples, 0
        for start in range(0, len(samples), STRETCH):
            while read < 25 + 30 * start / self.rate and (piece := await anext(text, None)) is not None:
                read += len(piece)
            await lane.run(int)
            self.spend(REAL_TIME_FACTOR * STRETCH / self.rate)
            yield Speech(samples[start : start + STRETCH])
        async for _ in text:
            pass

    async def align(self, words, audio, lane):
        if not self._stt:
            return []
        began = self._timer()
        spans = await self._stt.align(words, audio, lane)
        self.aligning_s += (taken := self._timer() - began)
        self.spend(taken)
        return spans

    def spend(self, seconds):
        self.now += seconds
        while self._frames < self.now * 1000 // FRAME_MS:
            self._frames += 1
            self.playout.next_frame()
            before = self.heard[-1][1] if self.heard else ""
            self.heard.append((self.reply.tape.reached / SPEAK_RATE, before + self.reply.newly_heard()))

    async def run(self, scheduler):
        self.reply.release()
        self.playout.play(self.reply.tape)
        producing = asyncio.create_task(self.reply.produce(scheduler))
        while not self.reply.tape.played_out:
            await scheduler.lane(Urgency.IDLE).run(int)
            self.spend(FRAME_MS / 1000)
        await cancel_and_wait(producing)
        return self

    def heard_at(self, seconds):
        """What the history would keep, were the reply interrupted there."""
        return next((text for reached, text in self.heard if reached >= seconds), self.heard[-1][1])

    def time_errors(self):
        """How late each word counts as heard, which should be at its middle."""
        lengths = [len(text) for _, text in self.heard]
        ends = np.cumsum([len(word.text) for word in self.take.words])
        return [
            self.heard[frame][0] - (word.start + word.end) / 2
            for word, frame in zip(self.take.words, np.searchsorted(lengths, ends), strict=True)
        ]

    def count_error(self, seconds):
        """How many words too many an interruption would keep."""
        truth = "".join(word.text for word in self.take.words if (word.start + word.end) / 2 < seconds)
        return len(self.heard_at(seconds).split()) - len(truth.split())


def report(name, playbacks):
    random = np.random.default_rng(0)
    times = 1000 * np.abs([error for playback in playbacks for error in playback.time_errors()])
    seconds = [len(playback.take.samples) / SPEAK_RATE for playback in playbacks]
    counts = np.abs(
        [
            playback.count_error(cut)
            for playback, length in zip(playbacks, seconds, strict=True)
            for cut in random.uniform(0, length, CUTS)
        ]
    )
    print(
        f"  {name:9} {len(times)} words, off by {np.median(times):.0f} ms"
        f" (P95 {np.percentile(times, 95):.0f}); cuts exact {np.mean(counts == 0):.0%},"
        f" within a word {np.mean(counts <= 1):.1%}, worst {counts.max()};"
        f" {sum(playback.aligning_s for playback in playbacks) / sum(seconds):.1%} of real time;"
        f" {sum(playback.reply.tape.underruns for playback in playbacks)} underruns"
    )


async def measure(whisper, scheduler):
    sets = {"short": SHORT, "long": LONG, "count": [COUNT]}
    takes = {name: [] for name in sets}
    for speaker, stretch in VOICES.items():
        voice = load_voice(f"en_US-{speaker}-medium")
        voice.model.config.length_scale *= stretch
        for name, texts in sets.items():
            takes[name] += [await record(text, voice, scheduler.lane(Urgency.IDLE)) for text in texts]
        story = takes["long"][-1]
        print(f"{speaker}: {60 * len(story.words) * SPEAK_RATE / len(story.samples):.0f} words a minute")
    for name in sets:
        print(name)
        for method, stt in {"aligned": whisper, "pace only": None}.items():
            playbacks = [await Playback(take, stt).run(scheduler) for take in takes[name]]
            report(method, playbacks)
            if name == "count":
                kept = [playback.heard_at(playback.take.words[4].end).split()[-1] for playback in playbacks]
                print(f"{'':12}interrupted after five, it keeps up to:", *kept)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stt", default="openai/whisper-base")
    with contextlib.closing(Scheduler()) as scheduler:
        asyncio.run(measure(Whisper(parser.parse_args().stt), scheduler))


if __name__ == "__main__":
    main()
