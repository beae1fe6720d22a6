"""The `antiphon` command. Each command imports what it needs, so that `--help` is quick."""

import logging
import sys
from typing import Any

import click

import antiphon
from antiphon.cli.options import given, setting_options
from antiphon.cli.probe import probe
from antiphon.cli.say import say
from antiphon.errors import AntiphonError
from antiphon.settings import Settings, read_settings


@click.group(commands=[probe, say], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="antiphon")
def commands() -> None:
    """A self-hosted voice agent. Every option is also a variable: --max-calls is ANTIPHON_MAX_CALLS."""


@commands.command()
@setting_options(*Settings.model_fields)
def serve(**options: Any) -> None:
    """Take calls, and serve the page that makes them."""
    antiphon.serve(**given(options))


@commands.command()
@setting_options("stt", "llm", "voice", "language", "vibevoice_model", "device")
def download(**options: Any) -> None:
    """Fetch and convert models ahead, for use offline."""
    from antiphon.call.models import load_language_model, load_speech_models
    from antiphon.think.load import is_local_model

    settings = read_settings(**given(options))
    load_speech_models(settings)
    if is_local_model(settings.llm):
        load_language_model(settings)
    click.echo("The models are ready.")


@commands.command()
def voices() -> None:
    """List the voices."""
    from antiphon.speak.catalogue import DEFAULT_VOICE, list_voices

    entries = list_voices()
    width = max(len(entry.name) for entry in entries)
    for entry in entries:
        default = "  (default)" if entry.name == DEFAULT_VOICE else ""
        click.echo(f"{entry.name:{width}}  {entry.engine:9}  {entry.language:3}  {entry.licence}{default}")


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("antiphon").setLevel(logging.INFO)
    try:
        commands()
    except AntiphonError as error:
        sys.exit(f"antiphon: {error}")
