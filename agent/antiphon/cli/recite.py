"""The work of `antiphon say`, with its progress bar and its figures."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import replace
from pathlib import Path

import click
from tqdm import tqdm

from antiphon.audio.formats import Format
from antiphon.audio.pcm import Samples
from antiphon.cli.audio_output import open_output, write_audio
from antiphon.cli.text_input import open_text
from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Scheduler
from antiphon.settings import Settings
from antiphon.speak.catalogue import load_chosen_voice
from antiphon.speak.recital import Recital

_BAR = "{percentage:3.0f}% |{bar}| {desc}, {remaining} to go"


def recite(
    source: str | Path | None, output: Path | None, format: Format, settings: Settings, speed: float
) -> None:
    """None is standard input, or standard output. Both ends are checked before the voice is loaded."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the draft is removed
    with contextlib.ExitStack() as stack:
        text: str | AsyncIterator[str]
        length: int | None
        if isinstance(source, str):
            text, length, status = source, len(source), None
        else:
            reader = stack.enter_context(open_text(source))
            text, length, status = reader.pieces(), reader.length, reader.status
        if length == 0:
            raise _nothing_to_say()
        file = stack.enter_context(open_output(output, status))
        voice = load_chosen_voice(
            settings.voice, settings.language, replace(settings.voice_options, streams=1)
        )
        scheduler = stack.enter_context(contextlib.closing(Scheduler()))
        recital = Recital(voice.sampled(settings.sampling), scheduler, speed)

        async def run() -> None:
            async with contextlib.aclosing(_with_progress(recital, text, length)) as audio:
                await write_audio(audio, file, format)

        asyncio.run(run())
    click.echo(
        f"Wrote {recital.seconds:.1f} s of speech to {output or 'standard output'}. "
        f"First audio after {1000 * recital.first_audio_seconds:.0f} ms, "
        f"real-time factor {recital.real_time_factor:.3f}.",
        err=True,
    )


async def _with_progress(
    recital: Recital, text: str | AsyncIterator[str], length: int | None
) -> AsyncGenerator[Samples, None]:
    """The bar follows the text taken, since a voice can't know how long its speech will be."""
    is_typed = length is None and sys.stdin.isatty()
    if is_typed:
        click.echo("Type the text, and end it with Ctrl-D.", err=True)
    hidden = is_typed or not sys.stderr.isatty()
    with tqdm(total=length, bar_format=_BAR if length else "{desc}", leave=False, disable=hidden) as bar:
        async with contextlib.aclosing(recital.audio(text)) as audio:
            async for samples in audio:
                bar.set_description_str(f"{tqdm.format_interval(recital.seconds)} of speech", refresh=False)
                bar.update(recital.characters - bar.n)
                yield samples
    if not recital.seconds:
        raise _nothing_to_say()


def _nothing_to_say() -> AntiphonError:
    return AntiphonError("There is nothing to say. Give some words, a --file, or text on standard input.")
