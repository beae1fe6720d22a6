"""The end-of-turn model: `python -m bench.endings fit` for its weights, `curve` for docs/eagerness.svg."""

import asyncio
import itertools
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from antiphon.call.ending import FITTED, Pause, Weights, wait_ms
from antiphon.call.session import PATIENCE
from antiphon.probe.latency import Summary
from bench.simulation import SimulatedCall
from bench.turn_taking import ask_all, print_summary, recordings

SETS = {"Requests": "requests/*", "Bank turns": "turns/bank-*"}
CUT_IN_COSTS_MS = 3000  # one cut-in is as bad as this much waiting
BLUR_MS = 30  # another speaker's pause is a little longer or shorter, so a near miss counts in part
# A shorter gap than 240 ms is part of fluent speech, whatever these few recordings say.
GRID = itertools.product(range(240, 341, 20), range(0, 801, 100), range(0, 161, 40))
FIXED_WAITS_MS = (200, 300, 400, 500, 700, 1000, 1500)
STYLES = ("grey", "left", (3, 3)), ("tab:blue", "right", (-5, -4))


@dataclass
class Turn:
    speaker: str
    pauses: list[Pause]  # the last one is its end

    def overshoot_ms(self, waits_ms):
        """By how much a pause inside the turn outlasts its wait. Above zero, that is a cut-in."""
        lengths = self.pauses[-1].earlier_pauses_ms
        inside = zip(self.pauses[:-1], waits_ms, strict=False)
        return max((lengths[len(pause.earlier_pauses_ms)] - wait for pause, wait in inside), default=-1000)

    def judge(self, weights):
        """The wait at its end, whether it is cut into, and the cost of both."""
        waits = [wait_ms(pause, weights) for pause in self.pauses]
        overshoot = self.overshoot_ms(waits)
        return (
            waits[-1],
            overshoot > 0,
            waits[-1] + CUT_IN_COSTS_MS * (1 + np.tanh(overshoot / BLUR_MS / 2)) / 2,
        )


async def read_turns(pattern):
    """With a detector that never ends the turn, and notes what it is shown."""
    turns = []
    for recording in await recordings(pattern):
        pauses = []
        async with SimulatedCall(
            turn_detector=lambda pause, seen=pauses: seen.append(pause) or 10_000
        ) as call:
            await call.say(recording)
            await call.wait(1.0)
        # A coffee order is named for its speaker, and all the smart-home requests may be one person's.
        speaker = re.match(r"home|\w+-\w+", recording.name)[0]
        turns.append(Turn(speaker, sorted(pauses, key=lambda pause: len(pause.earlier_pauses_ms))))
    return turns


async def fit():
    sets = {name: await read_turns(pattern) for name, pattern in SETS.items()}
    turns = list(itertools.chain(*sets.values()))
    candidates = [Weights(*numbers) for numbers in GRID]
    waits, cut_ins, costs = np.array([[turn.judge(weights) for turn in turns] for weights in candidates]).T
    speakers = np.array([turn.speaker for turn in turns])
    print(f"{len(turns)} turns of {len(set(speakers))} speakers: {candidates[costs.sum(0).argmin()]}")
    choices = {
        "as shipped": [candidates.index(FITTED)] * len(turns),
        "each speaker held out": [costs[speakers != speaker].sum(0).argmin() for speaker in speakers],
    }
    for unused in ("open_sentence", "level_voice"):
        barred = np.array([np.inf if getattr(weights, unused) else 0 for weights in candidates])
        choices[f"held out, no {unused}"] = [
            (costs[speakers != s].sum(0) + barred).argmin() for s in speakers
        ]
    in_set = np.repeat(list(sets), list(map(len, sets.values())))
    for title, chosen in choices.items():
        chosen = np.arange(len(turns)), np.array(chosen)
        figures = (
            f"{name}: wait {np.median(waits[chosen][in_set == name]):.0f} ms, "
            f"{cut_ins[chosen][in_set == name].sum():.0f} of {len(sets[name])} cut into"
            for name in sets
        )
        print(f"  {title:28} {'; '.join(figures)}; cost {costs[chosen].mean():.0f}")


async def curve():
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure, panels = pyplot.subplots(1, len(SETS), figsize=(8, 3), layout="constrained", sharey=True)
    lines = {
        "a fixed wait (ms)": {ms: {"type": "server_vad", "silence_duration_ms": ms} for ms in FIXED_WAITS_MS},
        "eagerness": {eagerness: {"eagerness": eagerness} for eagerness in PATIENCE},
    }
    for panel, (title, pattern) in zip(panels, SETS.items(), strict=True):
        spoken = await recordings(pattern)
        for (label, settings), (colour, side, offset) in zip(lines.items(), STYLES, strict=True):
            points = []
            for name, detection in settings.items():
                print_summary(f"{title}, {name}", turns := await ask_all(spoken, detection=detection))
                summary = Summary.of(turns)
                points.append((1000 * summary.p50, 100 * summary.cut_in_rate))
                panel.annotate(name, points[-1], offset, textcoords="offset points", color=colour, ha=side)
            panel.plot(*zip(*points, strict=True), "o-", color=colour, label=label, markersize=4)
        panel.set(title=f"{title} ({len(spoken)})", xlabel="Voice to voice, P50, ms", xlim=(0, 1750))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="Cut-ins, %", ylim=(0, None))
    panels[0].legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/eagerness.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    for name in sys.argv[1:] or ("fit", "curve"):
        asyncio.run({"fit": fit, "curve": curve}[name]())
