"""`antiphon say`: text to an audio file or a pipe."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from antiphon.audio.formats import FASTEST, FORMATS, SLOWEST
from antiphon.cli.options import given, setting_options
from antiphon.errors import AntiphonError
from antiphon.settings import Settings, read_settings

STANDARD = Path("-")
DEFAULT_FILE = "speech"
DEFAULT_PRESET = "en-Carter_man"


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]...")
@click.option("-f", "--file", type=Path, help="Say this text file.")
@click.option("-o", "--output", type=Path, help="The audio file to write, or - for standard output.")
@click.option("--format", type=click.Choice(FORMATS), help="By default the output's extension, or wav.")
@click.option("--speed", type=click.FloatRange(SLOWEST, FASTEST), default=1.0, help="1 is the voice's own.")
@setting_options("voice", "vibevoice_model", "solver", "steps", "guidance", "seed", "device")
@click.option("--txt_path", type=Path, help="Like --file, with the ode solver and --output_dir outputs.")
@click.option("--output_dir", type=Path, help="Write NAME_generated.wav here, for the text file NAME.txt.")
@click.option("--speaker_name", help="Like --voice, by any part of the name.")
@click.option("--model_path", help=f"Like --vibevoice-model, with the voice {DEFAULT_PRESET}.")
@click.option("--cfg_scale", help="The same as --guidance.")
def say(
    words: tuple[str, ...],
    file: Path | None,
    output: Path | None,
    format: str | None,
    speed: float,
    txt_path: Path | None,
    output_dir: Path | None,
    **options: Any,
) -> None:
    """Speak TEXT, a file, or standard input as it arrives.

    The audio goes to --output. Without that it goes to standard output if that is redirected, and otherwise
    to speech.wav. The options with an underscore are those of VibeVoice's own file script.
    """
    from antiphon.cli.recite import recite

    source = _source(words, file, txt_path)
    if output and output_dir:
        raise AntiphonError("Both --output and --output_dir are given. Keep one of them.")
    if not output and (txt_path or output_dir):
        stem = source.stem if isinstance(source, Path) else DEFAULT_FILE
        output = (output_dir or Path("outputs")) / f"{stem}_generated.{format or 'wav'}"
    if not output and sys.stdout.isatty():
        output = Path(f"{DEFAULT_FILE}.{format or 'wav'}")
    output = None if output == STANDARD else output
    settings = _settings(as_script=txt_path is not None, **options)
    recite(source, output, FORMATS[format or _format_of(output)], settings, speed)


def _source(words: tuple[str, ...], *files: Path | None) -> str | Path | None:
    """Text, a file, or None for standard input."""
    sources: list[str | Path] = [*[" ".join(words)] * bool(words), *filter(None, files)]
    if len(sources) > 1:
        raise AntiphonError("There is more than one text. Give words, --file or --txt_path, and only one.")
    if len(words) == 1 and Path(words[0]).suffix in (".txt", ".md") and " " not in words[0]:
        raise AntiphonError(f"{words[0]} looks like a file's name. To say what is in it, give it as --file.")
    return None if not sources or str(sources[0]) == str(STANDARD) else sources[0]


def _format_of(output: Path | None) -> str:
    extension = output.suffix.lower().removeprefix(".") if output else ""
    if extension and extension not in FORMATS:
        raise AntiphonError(f"Can't write .{extension} files. Choose one of {', '.join(FORMATS)}.")
    return extension or "wav"


def _settings(
    as_script: bool, speaker_name: str | None, model_path: str | None, cfg_scale: str | None, **options: Any
) -> Settings:
    from antiphon.speak.catalogue import list_voices

    names = (entry.name for entry in list_voices())
    voice = match_speaker(speaker_name, names) if speaker_name else None
    aliases = {"vibevoice_model": model_path, "guidance": cfg_scale, "voice": voice}
    settings = read_settings(**given(aliases) | given(options))
    names_a_model = model_path or options["vibevoice_model"]
    defaults = {"solver": "ode" if as_script else None, "voice": DEFAULT_PRESET if names_a_model else None}
    unset = given(defaults).keys() - settings.model_fields_set
    return settings.model_copy(update={name: defaults[name] for name in unset})


def match_speaker(speaker: str, names: Iterable[str]) -> str:
    """The name that matches, in any case: wholly, or else in part. With none, `speaker` may be a file."""
    wanted = speaker.lower()
    voices = {name.lower(): name for name in names}
    if wanted in voices or Path(speaker).suffix in (".pt", ".onnx"):
        return voices.get(wanted, speaker)
    matches = [name for lower, name in voices.items() if wanted in lower or lower in wanted]
    if len(matches) > 1:
        raise AntiphonError(f"{speaker!r} matches several voices. Choose one of {', '.join(matches)}.")
    return matches[0] if matches else speaker
