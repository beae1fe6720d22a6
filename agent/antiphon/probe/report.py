"""The probe's figures as lines for a terminal."""

import math

from antiphon.probe.latency import Summary
from antiphon.probe.measures import Turn


def turn_line(name: str, turn: Turn) -> str:
    return f"{_milliseconds(turn.latency):>10}  {'cut in' if turn.cut_in else '':6}  {name}"


def summary_lines(summary: Summary, *, synthesised: bool) -> list[str]:
    speech = "synthesised speech, which flatters an agent" if synthesised else "clips from a corpus"
    return [
        f"Voice to voice  P50 {_milliseconds(summary.p50)}, P95 {_milliseconds(summary.p95)}",
        f"Turns           {summary.turns} ({speech})",
        f"Cut-ins         {summary.cut_in_rate:.1%} ({summary.cut_ins})",
        f"Unanswered      {summary.unanswered}",
    ]


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if math.isfinite(seconds) else "no answer"
