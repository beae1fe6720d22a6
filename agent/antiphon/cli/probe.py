"""`antiphon probe`: call an agent, and time its answers."""

import asyncio
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from antiphon.probe.clips import Clip


def _option(name: str, **settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    variable = "ANTIPHON_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, show_default=True, **settings)


@click.command()
@click.argument("url", envvar="ANTIPHON_URL")
@_option("--corpus", type=Path, help="A folder of recordings to say in place of synthesised questions.")
@_option("--glob", default="*", help="Which files of the corpus to say.")
@_option("--turns", type=click.IntRange(1), help="How many turns to take. By default, one for each clip.")
@_option("--turns-per-call", type=click.IntRange(1), default=5, help="How many turns share one call.")
@_option(
    "--patience",
    type=click.FloatRange(0, min_open=True),
    default=15.0,
    help="Seconds until a turn counts as unanswered.",
)
@_option(
    "--quiet",
    type=click.FloatRange(0, min_open=True),
    default=1.5,
    help="Seconds of silence that end a reply or a greeting.",
)
@_option("--ice-address", help="The only local address to use for media. Loopback for a loopback URL.")
def probe(
    url: str,
    corpus: Path | None,
    glob: str,
    turns: int | None,
    turns_per_call: int,
    patience: float,
    quiet: float,
    ice_address: str | None,
) -> None:
    """Call the agent at URL over WebRTC, and measure how long it takes to answer."""
    from antiphon.probe.caller import Caller
    from antiphon.probe.clips import read_corpus
    from antiphon.probe.latency import Summary, measure_latency
    from antiphon.probe.report import summary_lines, turn_line
    from antiphon.probe.signalling import calls_url

    calls_url(url)  # a mistyped address fails before a voice is downloaded
    clips = read_corpus(corpus, glob, turns) if corpus else _synthesised_questions(turns)
    measuring = measure_latency(
        functools.partial(Caller, url, ice_address=ice_address),
        list(itertools.islice(itertools.cycle(clips), turns or len(clips))),
        turns_per_call=turns_per_call,
        patience=patience,
        quiet=quiet,
        on_turn=lambda clip, turn: click.echo(turn_line(clip.name, turn), err=True),
    )
    summary = Summary.of(asyncio.run(measuring))
    click.echo("\n".join(summary_lines(summary, synthesised=corpus is None)))


def _synthesised_questions(limit: int | None) -> "list[Clip]":
    from antiphon.probe.clips import QUESTIONS, synthesise
    from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice

    return asyncio.run(synthesise(load_voice(DEFAULT_VOICE), QUESTIONS[:limit]))
