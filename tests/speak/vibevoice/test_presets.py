import asyncio
import contextlib
import functools
import hashlib
import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from antiphon.call.models import Models
from antiphon.errors import AntiphonError
from antiphon.speak import catalogue
from antiphon.speak.catalogue import VoiceEntry, list_voices, load_voice
from antiphon.speak.vibevoice import load
from antiphon.speak.vibevoice.engine import Engine
from antiphon.speak.vibevoice.preset import read_preset
from antiphon.speak.voice import VoiceOptions
from tests.speak.vibevoice.reference import TINY, TINY_VOICE

OPTIONS = VoiceOptions(str(TINY), "cpu")
CONTENT = TINY_VOICE.read_bytes()
CHECKSUMS = [
    hashlib.sha256(CONTENT).hexdigest(),
    f"md5:{hashlib.md5(CONTENT).hexdigest()}",
    "git:7df65450375fa16f5fbc93841c6528438f2a2187",
]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(catalogue, "voice_folders", lambda: [tmp_path])
    return tmp_path


@contextlib.contextmanager
def catalogue_on_loopback(monkeypatch, checksum, name="en-Tiny_man"):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=TINY_VOICE.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        source = f"http://127.0.0.1:{server.server_port}"
        entry = VoiceEntry(name, "vibevoice", "en", "MIT", source, {f"{name}.pt": checksum})
        monkeypatch.setattr(catalogue, "_catalogue", lambda: [entry])
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()


def test_the_catalogue_has_all_the_presets():
    presets = {entry.name: entry for entry in list_voices() if entry.engine == "vibevoice"}
    assert len(presets) == 25
    assert {entry.language for entry in presets.values()} == {
        "de",
        "en",
        "es",
        "fr",
        "it",
        "ja",
        "ko",
        "nl",
        "pl",
        "pt",
    }
    assert all(len(entry.files[f"{name}.pt"]) in (64, len("git:") + 40) for name, entry in presets.items())
    with pytest.raises(AntiphonError, match="names: en-Emma_woman"):
        load_voice("emma")


@pytest.mark.parametrize("checksum", CHECKSUMS)
def test_a_preset_is_downloaded_once(monkeypatch, checksum):
    with catalogue_on_loopback(monkeypatch, checksum):
        load_voice("en-Tiny_man", OPTIONS)
    assert load_voice("en-Tiny_man", OPTIONS).name == "en-Tiny_man"


@pytest.mark.parametrize(
    ("name", "checksum", "message"),
    [
        ("en-Tiny_man", "0" * 64, "fails its checksum"),
        ("en-Tiny_man", "git:" + "0" * 40, "fails its checksum"),
        ("en-Gone_man", "0" * 64, "Can't download .*404"),
    ],
)
def test_a_bad_download_is_not_kept(monkeypatch, own_folder, name, checksum, message):
    with catalogue_on_loopback(monkeypatch, checksum, name), pytest.raises(AntiphonError, match=message):
        load_voice(name, OPTIONS)
    assert not list(own_folder.rglob("*.pt"))


def test_a_dropped_in_preset_is_found(own_folder):
    shutil.copy(TINY_VOICE, own_folder / "jp-Mine.pt")
    voice = load_voice("jp-Mine", OPTIONS)
    assert (voice.name, voice.language, voice.rate) == ("jp-Mine", "ja", 24_000)
    (own_folder / "my-voice.pt").touch()
    assert next(entry.language for entry in list_voices() if entry.name == "my-voice") == "en"


async def test_loads_that_are_given_up_and_asked_for_again_build_one_engine(own_folder, monkeypatch):
    built = []
    monkeypatch.setattr(load, "Engine", lambda *parts: built.append(1) or Engine(*parts))
    for name in ("one", "two"):
        shutil.copy(TINY_VOICE, own_folder / f"{name}.pt")
    models = Models(None, None, SimpleNamespace(name="piper"), VoiceOptions(str(TINY), "cpu", streams=7))
    for name in ("one", "one", "two"):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(models.load_voice(name), 0.001)
    one, two = await asyncio.gather(models.load_voice("one"), models.load_voice("two"))
    assert (len(built), one.engine, models.loaded_voice("one")) == (1, two.engine, one)


def test_a_preset_runs_no_code_and_a_broken_one_is_refused(own_folder):
    class Touches:
        def __reduce__(self):
            return Path.touch, (own_folder / "ran",)

    torch.save({"lm": Touches()}, own_folder / "code.pt")
    torch.save({"weight": torch.ones(3)}, own_folder / "other.pt")
    (own_folder / "short.pt").write_bytes(CONTENT[:9000])
    (own_folder / "page.pt").write_text("<!DOCTYPE html>")
    for name in ("code", "other", "short", "page"):
        with pytest.raises(AntiphonError, match="not a VibeVoice-Realtime voice preset"):
            load_voice(name, OPTIONS)
    assert not (own_folder / "ran").exists()


def test_a_preset_has_the_lengths_of_its_prompt():
    assert read_preset(TINY_VOICE).lengths == [11, 29, 1]


def test_the_published_layout_loads_by_hub_name_with_the_tokenizer_that_it_names(own_folder, monkeypatch):
    def publish(repository, *files):
        folder, revision = own_folder / f"hub/models--{repository.replace('/', '--')}", "0" * 40
        (snapshot := folder / "snapshots" / revision).mkdir(parents=True)
        (folder / "refs").mkdir()
        (folder / "refs/main").write_text(revision)
        for file in files:
            shutil.copy(TINY / file, snapshot)

    publish(VoiceOptions.vibevoice_model, "config.json", "preprocessor_config.json", "model.safetensors")
    named = json.loads((TINY / "preprocessor_config.json").read_bytes())["language_model_pretrained_name"]
    publish(named, "tokenizer.json")
    monkeypatch.setenv("HF_HUB_CACHE", str(own_folder / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = (
        "import sys; from antiphon.speak.catalogue import load_voice\n"
        "print(load_voice(sys.argv[1]).name, *{'av', 'aiohttp', 'aiortc'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, TINY_VOICE], text=True) == "en-Tiny_man\n"
