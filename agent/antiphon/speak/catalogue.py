"""The voices that can be chosen by name: the bundled catalogue, and the user's own files."""

import difflib
import hashlib
import logging
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from antiphon.errors import AntiphonError
from antiphon.inference.convert import converted
from antiphon.inference.download import fetch_file
from antiphon.paths import bundled
from antiphon.speak.piper.model import read_config
from antiphon.speak.piper.voice import PiperVoice
from antiphon.speak.voice import Voice

log = logging.getLogger(__name__)

DEFAULT_VOICE = "en_US-bryce-medium"

_ENGINES = {"piper": PiperVoice}


@dataclass(frozen=True)
class VoiceEntry:
    name: str
    engine: str
    language: str  # "en"
    licence: str
    source: str  # a hub repository, or a folder for the user's own voice
    files: dict[str, str]  # each file's path in the source, the model first, and its SHA-256 if known


def list_voices() -> list[VoiceEntry]:
    """A user's voice takes the place of a catalogue voice with the same name."""
    catalogue = tomllib.loads((bundled("voices") / "catalogue.toml").read_text(encoding="utf-8"))
    entries = [*(VoiceEntry(**voice) for voice in catalogue["voice"]), *_own_voices()]
    return list({entry.name: entry for entry in entries}.values())


def load_voice(name_or_file: str) -> Voice:
    """Blocks until the voice is downloaded, converted and warm."""
    entry = _find(name_or_file)
    model_file, *_ = [_fetch(entry.source, path, checksum) for path, checksum in entry.files.items()]
    return _ENGINES[entry.engine](entry.name, entry.language, model_file)


def voice_folders() -> list[Path]:
    return [bundled("voices"), platformdirs.user_data_path("antiphon") / "voices"]


def _own_voices() -> Iterator[VoiceEntry]:
    for folder in voice_folders():
        for file in sorted(folder.glob("*.onnx")):
            try:
                yield _describe(file)
            except AntiphonError as error:
                log.warning("Skipping a voice. %s", error)


def _describe(file: Path) -> VoiceEntry:
    language = re.split("[-_]", read_config(file).espeak_voice)[0]
    return VoiceEntry(file.stem, "piper", language, "unknown", str(file.absolute().parent), {file.name: ""})


def _find(name_or_file: str) -> VoiceEntry:
    voices = {entry.name: entry for entry in list_voices()}
    if name_or_file in voices:
        return voices[name_or_file]
    file = Path(name_or_file).expanduser()
    if file.is_file():
        return _describe(file)
    if file.suffix == ".onnx":
        raise AntiphonError(f"There is no file {file}. Check the voice's path.")
    near = [name for name in voices if name_or_file.lower() in name.lower()]
    near = near or difflib.get_close_matches(name_or_file, voices, cutoff=0)
    raise AntiphonError(f"There is no voice {name_or_file!r}. The nearest names: {', '.join(near)}.")


def _fetch(source: str, path: str, checksum: str) -> Path:
    if not checksum:
        return Path(source, path)
    file = fetch_file(source, path)
    # The empty folder that this leaves stands for a passed check, until the file changes.
    converted(file, f"checked-{checksum[:12]}", lambda _: _check(file, checksum))
    return file


def _check(file: Path, checksum: str) -> None:
    with file.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != checksum:
            raise AntiphonError(
                f"{file.name} fails its checksum. Delete {file.resolve()} to download it again."
            )
