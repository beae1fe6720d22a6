"""Real WebRTC calls to a real server, timed from the audio: `python -m bench.calls [ROW...]`."""

import argparse
import asyncio
import time
import traceback
from pathlib import Path

from antiphon.paths import cache_folder
from bench import answers, overlaps
from bench.scorecard import Scorecard, line

WITH_TARGETS = (
    answers.requests,
    answers.bank,
    overlaps.interruption,
    overlaps.acknowledgements,
    overlaps.noise,
    answers.words,
    overlaps.echo,
    overlaps.stop_over_echo,
    answers.babble,
    answers.music,
    answers.mu_law,
    answers.long_turn,
)
ROWS = {row.__name__: row for row in (*WITH_TARGETS, answers.plugin, answers.http, answers.long_call)}


def row_named(name):
    if name not in ROWS:
        raise argparse.ArgumentTypeError(f"there is no row {name!r}; choose from {', '.join(ROWS)}")
    return ROWS[name]


async def measure(rows, card):
    for row in rows:
        print(f"\n== {row.__name__}", flush=True)
        started = time.monotonic()
        try:
            await row(card)
        except Exception:  # the other rows are still worth having
            traceback.print_exc()
            card.judge(row.__name__, "failed to run", met=False)
        print(f"  took {time.monotonic() - started:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=row_named, help=f"of {', '.join(ROWS)}; by default all but the last three")
    add("--json", type=Path, default=cache_folder() / "calls.json", help="where each clip's details go")
    add("--sample", type=int, default=20, help="how many requests are said over babble, music and mu-law")
    add("--at-once", type=int, default=3, help="calls at once, in rows that only count outcomes")
    add("--limit", type=int, help="try each row on this many clips")
    options = parser.parse_args()
    options.json.parent.mkdir(parents=True, exist_ok=True)
    card = Scorecard(options.json, limit=options.limit, sample=options.sample, at_once=options.at_once)
    asyncio.run(measure(options.rows or WITH_TARGETS, card))
    print("", *(line(**verdict) for verdict in card.verdicts), f"\nDetails: {options.json}", sep="\n")


if __name__ == "__main__":
    main()
