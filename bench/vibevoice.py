"""VibeVoice on full-size random weights, with 5 steps: `python -m bench.vibevoice [SCENARIO...]`."""

import asyncio
import contextlib
import random
import statistics
import time
from dataclasses import dataclass

import click
import torch

from antiphon.audio.pcm import SPEAK_RATE
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.eight_bit import EightBitWeights
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.inference.weights import Weights
from antiphon.probe.caller import Caller
from antiphon.probe.measures import percentile
from antiphon.speak.catalogue import load_voice
from antiphon.speak.vibevoice.model import Model
from antiphon.speak.vibevoice.preset import read_preset
from antiphon.speak.voice import VoiceOptions
from bench.agent import running_agent
from bench.random_vibevoice import preset, random_checkpoint
from tests.support import synthesise

FRAME_S = 3200 / SPEAK_RATE
SENTENCE = "The harbor was quiet when the first boats came back, and nobody spoke until the rope was tied. "
PLAYER_BUFFER_S = 0.04  # as in a call
LEAD_S = 1.0


@dataclass
class Run:
    asked: float
    arrivals: list[float]

    @property
    def first_audio(self):
        return self.arrivals[0] - self.asked

    @property
    def per_frame(self):
        return (self.arrivals[-1] - self.asked) / len(self.arrivals)

    @property
    def in_hand(self):
        """Seconds of audio that a player has left, if it began with the first frame."""
        return self.due(len(self.arrivals)) - time.perf_counter() if self.arrivals else 0.0

    @property
    def ran_dry(self):
        return any(arrival > self.due(index) for index, arrival in enumerate(self.arrivals))

    def due(self, frame):
        return self.arrivals[0] + PLAYER_BUFFER_S + frame * FRAME_S


async def speak(voice, scheduler, frames, *, paced=False):
    """The clock starts before the text is tokenised and the preset copied, and audio is in host memory."""

    async def text():
        while True:
            yield SENTENCE

    run = Run(time.perf_counter(), [])
    lane = scheduler.lane(lambda: Urgency.PLAYING if run.in_hand < 2 * FRAME_S else Urgency.AHEAD)
    async with contextlib.aclosing(voice.speak(text(), lane)) as speech:
        while len(run.arrivals) < frames:
            await anext(speech)
            run.arrivals.append(time.perf_counter())
            if paced and run.in_hand > LEAD_S:
                await asyncio.sleep(run.in_hand - LEAD_S)
    return run


def load(device, streams):
    options = VoiceOptions(str(random_checkpoint()), device, streams)
    began = time.perf_counter()
    voice = load_voice(str(preset()), options)
    print(f"Loaded on {voice.engine.device} in {time.perf_counter() - began:.1f} s")
    return voice


async def alone(device, streams):
    """Medians of five runs of 60 frames after one more, then a run that outlasts the context."""
    voice = load(device, streams)
    with contextlib.closing(Scheduler()) as scheduler:
        runs = [await speak(voice, scheduler, 60) for _ in range(6)][1:]
        long_run = await speak(voice, scheduler, 1200)
    first_audio = statistics.median(run.first_audio for run in runs)
    for title, per_frame in [
        (f"First audio {first_audio * 1000:.1f} ms;", statistics.median(run.per_frame for run in runs)),
        ("Over 160 s of speech:", long_run.per_frame),
    ]:
        print(f"{title} {per_frame * 1000:.1f} ms a frame, real-time factor {per_frame / FRAME_S:.3f}")


async def together(device, streams):
    """Each starts at a random time in the first 10 s and plays for 20 s, so all are playing at once."""
    voice, chance = load(device, streams), random.Random(0)

    async def listener(scheduler, delay):
        await asyncio.sleep(delay)
        return await speak(voice, scheduler, 150, paced=True)

    with contextlib.closing(Scheduler()) as scheduler:
        runs = await asyncio.gather(*(listener(scheduler, chance.uniform(0, 10)) for _ in range(streams)))
    first_audio = percentile([run.first_audio for run in runs], 95)
    print(
        f"{streams} streams in real time: first audio P95 {first_audio * 1000:.0f} ms, "
        f"{sum(run.ran_dry for run in runs)} with an underrun"
    )


async def call(device, streams):
    """Spoken questions over WebRTC with the default Whisper and LLM. Each reply is heard for 10 s."""
    questions = ["Why is the sky blue?", "Tell me about the sea.", "How do I make tea?", "What is a violin?"]
    clips = [synthesise(question, SPEAK_RATE) for question in questions] * 2
    options = ["--voice", str(preset()), "--vibevoice-model", str(random_checkpoint()), "--device", device]
    latencies, underruns = [], 0
    with running_agent(*options) as agent:
        for clip in clips:
            async with Caller(agent.url) as caller:
                caller.send({"type": "antiphon.subscribe"})
                speech = await caller.say(clip)
                latencies.append(await caller.wait_for_sound(after=speech.end) - speech.end)
                await asyncio.sleep(10)
                caller.send({"type": "response.cancel"})
                await caller.event("response.done")
            underruns += sum(event["count"] for event in caller.events if event.type == "antiphon.underruns")
        memory = agent.peak_gb
    print(
        f"{len(clips)} replies to a synthesised caller: {underruns} underruns, voice to voice "
        f"P50 {percentile(latencies, 50) * 1000:.0f} ms, memory at most {memory:.1f} GB"
    )


async def precision(device, streams):
    """Each part's RMS error against float32, on the same input. A whole run on random weights is chaotic."""
    checkpoint, slot, chance = Checkpoint(random_checkpoint()), torch.tensor([0]), torch.manual_seed(0)
    tokens, latents = torch.randint(50_000, (1, 5), generator=chance), torch.randn(6, 1, 64, generator=chance)
    conditions, noise = torch.randn(8, 2, 896, generator=chance), torch.randn(8, 6, 64, generator=chance)

    def parts(weights):
        model, voice = Model(weights, slots=1, room=512), read_preset(preset())
        mix, guidance = model.head.schedule("sde", 5).mix.expand(8, -1, -1), torch.full([8], 1.5)
        with weights.running():
            model.start(0, voice)
            return {
                "stacks": model.read(slot, torch.tensor([voice.lengths]), tokens, slot + 5, span=512).float(),
                "head": model.head.sample(conditions.to(weights.dtype), noise, mix, guidance),
                "decoder": torch.cat([model.decode(slot, latent) for latent in latents]),
            }

    exact = parts(Weights(checkpoint, "cpu"))
    for title, weights in [
        ("8 bits", EightBitWeights(checkpoint)),
        ("bfloat16", Weights(checkpoint, "cpu", torch.bfloat16)),
    ]:
        errors = {
            name: (value - exact[name]).std() / exact[name].std() for name, value in parts(weights).items()
        }
        print(f"{title}: {', '.join(f'{name} {error:.1%}' for name, error in errors.items())}")


SCENARIOS = {scenario.__name__: scenario for scenario in (alone, together, call, precision)}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--device", default="auto")
@click.option("--streams", default=2, help="For `together`. Try 256 on a large GPU.")
def main(names, device, streams):
    for name in names or SCENARIOS:
        print(f"\n== {name}")
        asyncio.run(SCENARIOS[name](device, streams))


if __name__ == "__main__":
    main()
