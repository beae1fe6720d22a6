"""The voices that can be chosen by name: the bundled catalogue, and the user's own files."""

import difflib
import hashlib
import logging
import re
import threading
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from antiphon.errors import AntiphonError, loading
from antiphon.inference.convert import cached, converted
from antiphon.inference.download import fetch_file, fetch_url
from antiphon.paths import bundled
from antiphon.speak.piper.model import read_config
from antiphon.speak.piper.voice import PiperVoice
from antiphon.speak.voice import Voice, VoiceOptions

log = logging.getLogger(__name__)

DEFAULT_VOICE = "en_US-bryce-medium"

_SUFFIXES = (".onnx", ".pt")
# By the prefix of a preset's name. With any other it is English.
_PRESET_LANGUAGES = {"jp": "ja", "kr": "ko", "sp": "es"} | {
    code: code for code in ("de", "es", "fr", "it", "ja", "ko", "nl", "pl", "pt", "zh")
}
_one_preset = threading.Lock()  # or two that load at once would each build the engine


@dataclass(frozen=True)
class VoiceEntry:
    name: str
    engine: str
    language: str  # "en"
    licence: str
    source: str  # a hub repository, a URL, or a folder for the user's own voice
    files: dict[str, str]  # each file's path in the source, the model first, and its checksum if known


def list_voices() -> list[VoiceEntry]:
    """A user's voice takes the place of a catalogue voice with the same name."""
    return list({entry.name: entry for entry in [*_catalogue(), *_own_voices()]}.values())


def default_voice(language: str) -> str:
    """The catalogue's first Piper voice in this language, or else the English one."""
    names = (entry.name for entry in _catalogue() if (entry.engine, entry.language) == ("piper", language))
    return next(names, DEFAULT_VOICE)


def load_voice(name_or_file: str, options: VoiceOptions | None = None) -> Voice:
    """Blocks until the voice is downloaded, converted and warm."""
    entry, options = _find(name_or_file), options or VoiceOptions()
    file, *_ = [_fetch(entry.source, path, checksum) for path, checksum in entry.files.items()]
    if entry.engine == "piper":
        return PiperVoice(entry.name, entry.language, file)
    from antiphon.speak.vibevoice.voice import VibeVoice  # torch takes seconds

    with _one_preset, loading(options.vibevoice_model):
        return VibeVoice(entry.name, entry.language, file, options)


def load_chosen_voice(name_or_file: str | None, language: str, options: VoiceOptions) -> Voice:
    """With no choice, the language's default. If that can't be had, it is as if the language had none."""
    if not name_or_file and (name := default_voice(language)) != DEFAULT_VOICE:
        try:
            return load_voice(name, options)
        except AntiphonError as error:
            log.warning("%s", error)
    return load_voice(name_or_file or DEFAULT_VOICE, options)


def voice_folders() -> list[Path]:
    return [bundled("voices"), platformdirs.user_data_path("antiphon") / "voices"]


def _catalogue() -> Iterator[VoiceEntry]:
    catalogue = tomllib.loads((bundled("voices") / "catalogue.toml").read_text(encoding="utf-8"))
    yield from (VoiceEntry(**voice) for voice in catalogue["voice"])
    vibevoice = catalogue["vibevoice"]
    for name, checksum in vibevoice["presets"].items():
        yield _preset(name, vibevoice["licence"], vibevoice["source"], checksum)


def _own_voices() -> Iterator[VoiceEntry]:
    for folder in voice_folders():
        for file in sorted(file for suffix in _SUFFIXES for file in folder.glob(f"*{suffix}")):
            try:
                yield _describe(file)
            except AntiphonError as error:
                log.warning("Skipping a voice. %s", error)


def _describe(file: Path) -> VoiceEntry:
    folder = str(file.absolute().parent)
    if file.suffix == ".pt":
        return _preset(file.stem, "unknown", folder, checksum="")
    language = re.split("[-_]", read_config(file).espeak_voice)[0]
    return VoiceEntry(file.stem, "piper", language, "unknown", folder, {file.name: ""})


def _preset(name: str, licence: str, source: str, checksum: str) -> VoiceEntry:
    language = _PRESET_LANGUAGES.get(name.partition("-")[0], "en")
    return VoiceEntry(name, "vibevoice", language, licence, source, {f"{name}.pt": checksum})


def _find(name_or_file: str) -> VoiceEntry:
    voices = {entry.name: entry for entry in list_voices()}
    if name_or_file in voices:
        return voices[name_or_file]
    file = Path(name_or_file).expanduser()
    if file.is_file():
        return _describe(file)
    if file.suffix in _SUFFIXES:
        raise AntiphonError(f"There is no file {file}. Check the voice's path.")
    near = [name for name in voices if name_or_file.lower() in name.lower()]
    near = near or difflib.get_close_matches(name_or_file, voices, cutoff=0)
    raise AntiphonError(f"There is no voice {name_or_file!r}. The nearest names: {', '.join(near)}.")


def _fetch(source: str, path: str, checksum: str) -> Path:
    if not checksum:
        return Path(source, path)
    label = checksum.rpartition(":")[2][:12]
    if "://" in source:
        return cached(f"voice-{label}", lambda folder: _download(source, folder / path, checksum)) / path
    file = fetch_file(source, path)
    # The empty folder that this leaves stands for a passed check, until the file changes.
    remedy = f"Delete {file.resolve()} to download it again."
    converted(file, f"checked-{label}", lambda _: _check(file, checksum, remedy))
    return file


def _download(source: str, file: Path, checksum: str) -> None:
    fetch_url(f"{source}/{file.name}", file)
    _check(file, checksum, "It was not kept. Try again, or give the path of a local copy.")


def _check(file: Path, checksum: str, remedy: str) -> None:
    kind, _, expected = checksum.rpartition(":")
    algorithm, header = (
        ("sha1", b"blob %d\0" % file.stat().st_size) if kind == "git" else (kind or "sha256", b"")
    )
    digest = hashlib.new(algorithm, header, usedforsecurity=False)
    with file.open("rb") as stream:
        if hashlib.file_digest(stream, lambda: digest).hexdigest() != expected:
            raise AntiphonError(f"{file.name} fails its checksum. {remedy}")
