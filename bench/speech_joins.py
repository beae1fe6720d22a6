"""A reply spoken while it streams, against the same reply spoken a whole sentence at a time.

    python -m bench.speech_joins [--voice NAME] [--token-ms 15] [--takes 1] [--no-whisper]

Tokens are the default LLM's, and each holds the model thread for `--token-ms` when it is asked for.
"""

import argparse
import asyncio
import itertools
import time
from dataclasses import dataclass, field

import jiwer
import numpy as np
from tokenizers import Tokenizer

from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Samples, level_db, samples_in
from antiphon.audio.resample import resample
from antiphon.inference.download import fetch_file
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice
from antiphon.speak.narrate import narrate
from antiphon.speak.piper.utterance import Utterance
from antiphon.speak.voice import Speech
from antiphon.speak.windows import Window
from antiphon.speak.words import closing_mark, ends_sentence

AUDIBLE_DB = -45
REPLIES = [
    "The capital of France is Paris, which lies on the river Seine.",
    "Sure. I have set a timer for five minutes.",
    "I'm sorry, but I can't see the weather where you are.",
    "It is a little after nine in the morning.",
    "Hello! How can I help you today?",
    "You can add a pinch of salt to bring out the sweetness of the fruit.",
    "That sounds like a wonderful plan for the weekend.",
    "Your total is $12.75, and it will be ready in 10 minutes.",
    "A large coffee with milk and sugar is on its way.",
    "There are 365 days in a year, or 366 in a leap year.",
    "Yes, the front door is locked and all of the lights are off.",
    "Would you like me to book a table for two at the usual place?",
    "Plants use sunlight to turn water and carbon dioxide into sugar and oxygen.",
    "Of course! Tell me a little more about what you need.",
    "We are open from Monday to Friday, but we close early on public holidays.",
    "To reset your password, open the settings page and follow the link at the bottom.",
    "I think the best way to learn a language is to speak it with other people every single day.",
    "The moon landing took place in 1969 and was watched by millions of people around the world.",
    "No, that train doesn't stop here. You need the next one.",
    "Dr. Lee can see you on March 3 if that suits you.",
    "An apple a day is good for you, although it won't keep every doctor away.",
    "Here is what you need:\n- **Fresh** bread\n- Two eggs\n- A little butter",
    "What kind of music do you feel like listening to this evening?",
    "Unfortunately the flight has been delayed because of strong winds near the coast.",
    "If it rains tomorrow we could visit the museum instead of going to the beach.",
    "About 70% of the planet is covered by water.",
    "Thank you for calling. Have a lovely afternoon!",
    "My favorite book is the one about the old man who goes fishing alone.",
    "Let me think. The quickest route is over the bridge and then straight ahead.",
    "As an assistant I don't have feelings but I am always happy to talk.",
]


@dataclass
class Take:
    """One reply as the voice said it."""

    rate: int
    speeches: list[Speech] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)  # in seconds from the first token
    tokens_read: list[int] = field(default_factory=list)

    @property
    def samples(self) -> Samples:
        return np.concatenate([speech.samples for speech in self.speeches])

    @property
    def words(self):
        return [word for speech in self.speeches for word in speech.words]

    @property
    def joins(self) -> list[int]:
        """The words after which a window ended without punctuation."""
        ends = itertools.accumulate(len(speech.words) for speech in self.speeches if speech.words)
        return [
            end - 1 for end in ends if end < len(self.words) and not closing_mark(self.words[end - 1].text)
        ]


class Recorder:
    """A voice that keeps what it says, with the words as it got them."""

    def __init__(self, voice, take: Take) -> None:
        self.language, self._voice, self._take = voice.language, voice, take

    async def speak(self, text, lane):
        async for speech in self._voice.speak(text, lane):
            self._take.speeches.append(speech)
            yield speech


async def speak_streamed(voice, tokens: list[str], token_seconds: float, lane) -> Take:
    take, read = Take(voice.rate), 0

    async def write():
        nonlocal read
        for token in tokens:
            if read:
                await lane.run(time.sleep, token_seconds)
            read += 1
            yield token

    start = time.perf_counter()
    async for _ in narrate(write(), Recorder(voice, take), lane):
        take.arrivals.append(time.perf_counter() - start)
        take.tokens_read.append(read)
    return take


def speak_whole(voice, words: list[str]) -> Take:
    take, utterance = Take(voice.rate), Utterance(voice.model, voice.gain)
    ends = [index for index, word in enumerate(words[:-1], 1) if ends_sentence(word)]
    for start, end in itertools.pairwise([0, *ends, len(words)]):
        utterance.add(Window((), tuple(words[start:end]), (), unfinished=False))
        take.speeches.append(utterance.render(most_frames=10_000))
    return take


def audible(take: Take) -> np.ndarray:
    """For each 5 ms, whether the 20 ms that start there can be heard."""
    frames = np.lib.stride_tricks.sliding_window_view(take.samples, samples_in(FRAME_MS, take.rate))
    return np.array([level_db(frame) > AUDIBLE_DB for frame in frames[:: samples_in(5, take.rate)]])


def first_audio_ms(take: Take) -> float:
    return take.arrivals[first_sound(take)] * 1000 + 5 * int(np.argmax(audible(take)))


def first_sound(take: Take) -> int:
    return next(index for index, speech in enumerate(take.speeches) if len(speech.samples))


def least_lead_ms(take: Take) -> float:
    """How near the audio came to running dry, had it played from its first sample. Below zero, it did."""
    first = first_sound(take)
    lengths = [len(speech.samples) / take.rate for speech in take.speeches[first:-1]]
    due = take.arrivals[first] + np.cumsum(lengths)
    return 1000 * min(due - take.arrivals[first + 1 : len(take.speeches)])


def longest_gap_ms(take: Take) -> float:
    """The longest silence between sounds, other than those at punctuation."""
    step = samples_in(5, take.rate) / take.rate
    heard = np.flatnonzero(audible(take)) * step
    pauses = [
        (word.end - 0.05, following.start + 0.05)
        for word, following in itertools.pairwise(take.words)
        if closing_mark(word.text)
    ]
    return 1000 * max(
        end - start + FRAME_MS / 1000
        for start, end in itertools.pairwise(heard)
        if not any(start < last and end > first for first, last in pauses)
    )


def semitones(take: Take, start: float, end: float) -> float:
    """The median pitch of the voiced frames in a stretch, by autocorrelation."""
    length, shortest, longest = samples_in(40, take.rate), take.rate // 400, take.rate // 65
    samples, pitches = take.samples, []
    for first in range(max(int(start * take.rate), 0), int(end * take.rate) - length, length // 8):
        frame = samples[first : first + length]
        likeness = np.correlate(frame, frame, "full")[len(frame) - 1 :]
        lag = shortest + int(np.argmax(likeness[shortest:longest]))
        if likeness[lag] > 0.5 * likeness[0] and level_db(frame) > AUDIBLE_DB:
            pitches.append(12 * np.log2(take.rate / lag))
    return float(np.median(pitches)) if pitches else np.nan


def pitch_jump(take: Take, index: int) -> float:
    join = take.words[index].end
    return abs(semitones(take, join, join + 0.15) - semitones(take, join - 0.15, join))


def duration(take: Take, index: int) -> float:
    return take.words[index].end - take.words[index].start


def word_errors(*takes_of_each_kind: list[Take]) -> list[float]:
    """In percent, by stock whisper-base."""
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", "openai/whisper-base", device="cpu")
    normalize = whisper.tokenizer.normalize
    errors = []
    for takes in takes_of_each_kind:
        clips = [resample(take.samples, take.rate, LISTEN_RATE) for take in takes]
        heard = whisper(clips, batch_size=6, generate_kwargs={"language": "en", "num_beams": 1})
        written = [normalize(reply) for reply, _ in zip(itertools.cycle(REPLIES), takes, strict=False)]
        errors.append(100 * jiwer.wer(written, [normalize(result["text"]) for result in heard]))
    return errors


def report(streamed: list[Take], whole: list[Take]) -> None:
    pairs = list(zip(streamed, whole, strict=True))
    joins = [(one, other, index) for one, other in pairs for index in one.joins]
    ratios = [len(one.samples) / len(other.samples) for one, other in pairs]
    stretches = [duration(one, index) / duration(other, index) for one, other, index in joins]
    leads = [least_lead_ms(take) for take in streamed]
    minutes = sum(len(take.samples) / take.rate for take in streamed) / 60

    def spread(values, form=".0f"):
        return " / ".join(format(value, form) for value in np.nanpercentile(values, [5, 50, 95]))

    print(f"{len(pairs)} replies, {len(joins)} joins away from punctuation; spreads are P5 / P50 / P95")
    print("Tokens to first audio:", spread([take.tokens_read[first_sound(take)] for take in streamed]))
    print("First token to first audible sample, ms:", spread([first_audio_ms(take) for take in streamed]))
    print(f"Replies that ran dry: {sum(lead < 0 for lead in leads)}; least lead {min(leads):.0f} ms")
    print(f"Length, streamed over whole: {np.mean(ratios):.3f} on average;", spread(ratios, ".2f"))
    print("Length of the word before a join, streamed over whole:", spread(stretches, ".2f"))
    print(f"Words a minute: {sum(len(take.words) for take in streamed) / minutes:.0f}")
    for side, (name, takes) in enumerate([("Streamed", streamed), ("Whole", whole)]):
        print(f"{name}:")
        print(
            "  pitch jump at the joins, semitones:", spread([pitch_jump(j[side], j[2]) for j in joins], ".1f")
        )
        print(f"  longest gap away from punctuation: {max(map(longest_gap_ms, takes)):.0f} ms")
        print("  level of a reply, dBFS:", spread([level_db(take.samples) for take in takes], ".1f"))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--voice", default=DEFAULT_VOICE, help="an English Piper voice")
    parser.add_argument("--token-ms", type=float, default=15)
    parser.add_argument("--takes", type=int, default=1, help="how often each reply is spoken")
    parser.add_argument("--no-whisper", action="store_true", help="leave out the word errors")
    options = parser.parse_args()

    voice, lane = load_voice(options.voice), Scheduler().lane(Urgency.FIRST_AUDIO)
    tokenizer = Tokenizer.from_file(str(fetch_file("HuggingFaceTB/SmolLM2-360M-Instruct", "tokenizer.json")))
    replies = [[tokenizer.decode([token]) for token in tokenizer.encode(reply).ids] for reply in REPLIES]
    streamed = [
        await speak_streamed(voice, tokens, options.token_ms / 1000, lane)
        for tokens in replies * options.takes
    ]
    whole = [speak_whole(voice, [word.text for word in take.words]) for take in streamed]
    report(streamed, whole)
    if not options.no_whisper:
        print("Word errors: {:.1f}% streamed, {:.1f}% whole".format(*word_errors(streamed, whole)))


if __name__ == "__main__":
    asyncio.run(main())
