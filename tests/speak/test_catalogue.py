import json
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from antiphon.errors import AntiphonError
from antiphon.inference.download import fetch_file
from antiphon.speak import catalogue
from antiphon.speak.catalogue import DEFAULT_VOICE, list_voices, load_voice


@pytest.fixture
def stock_files():
    entry = next(entry for entry in list_voices() if entry.name == DEFAULT_VOICE)
    return [fetch_file(entry.source, path) for path in entry.files]


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "voice_folders", lambda: [tmp_path, tmp_path / "missing"])
    return tmp_path


def refusal(name):
    with pytest.raises(AntiphonError) as caught:
        load_voice(str(name))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_every_piper_voice_has_its_checksums(own_folder):
    voices = [voice for voice in list_voices() if voice.engine == "piper"]
    assert DEFAULT_VOICE in [voice.name for voice in voices]
    for voice in voices:
        assert [Path(path).name for path in voice.files] == [f"{voice.name}.onnx", f"{voice.name}.onnx.json"]
        assert all(re.fullmatch(r"\w{64}|md5:\w{32}", checksum) for checksum in voice.files.values())


def test_a_dropped_in_voice_is_listed_and_loads(own_folder, stock_files):
    model, config = stock_files
    (own_folder / "amie.onnx").symlink_to(model)
    french = json.loads(config.read_bytes()) | {"espeak": {"voice": "fr-be"}}
    (own_folder / "amie.onnx.json").write_text(json.dumps(french))
    (own_folder / "without-config.onnx").touch()
    assert [voice.name for voice in list_voices() if voice.licence == "unknown"] == ["amie"]
    voice = load_voice("amie")
    assert (voice.name, voice.language, voice.rate) == ("amie", "fr", 22_050)


@pytest.mark.parametrize("name", ["en_US-jon-medium", "John"])
def test_an_unknown_name_lists_near_ones(name):
    assert "names: en_US-john-medium" in refusal(name)


def test_broken_files_are_refused_in_one_line(tmp_path, stock_files, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))
    model, config = tmp_path / "mine.onnx", tmp_path / "mine.onnx.json"
    assert "no file" in refusal(model)
    model.write_bytes(stock_files[0].read_bytes()[:100_000])
    assert "needs both files" in refusal(model)
    config.write_text("[]")
    assert "not a Piper voice's configuration" in refusal(model)
    config.write_bytes(stock_files[1].read_bytes())
    assert "damaged or is not a Piper voice" in refusal(model)
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], [])), model)
    assert "damaged or is not a Piper voice" in refusal(model)


def test_an_unknown_espeak_language_is_refused(tmp_path, stock_files):
    (tmp_path / "mine.onnx").symlink_to(stock_files[0])
    config = json.loads(stock_files[1].read_bytes()) | {"espeak": {"voice": "zzz"}}
    (tmp_path / "mine.onnx.json").write_text(json.dumps(config))
    assert "no language 'zzz'" in refusal(tmp_path / "mine.onnx")


def test_a_damaged_download_fails_its_checksum(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))
    (tmp_path / "voice.onnx").write_bytes(b"damaged")
    monkeypatch.setattr(catalogue, "fetch_file", lambda *_: tmp_path / "voice.onnx")
    assert "fails its checksum" in refusal(DEFAULT_VOICE)


def test_a_warm_load_neither_hashes_nor_imports_anything_heavy(voice):
    code = (
        "import hashlib, sys; del hashlib.file_digest\n"
        "from antiphon.speak import catalogue, narrate\n"
        "catalogue.load_voice(catalogue.DEFAULT_VOICE)\n"
        "print(*{'torch', 'transformers', 'av', 'aiohttp', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_a_language_gets_its_own_voice_or_else_the_english_one(monkeypatch, caplog):
    def load(name, options):
        if name.startswith("de_"):
            raise AntiphonError("Can't download it.")
        return name

    monkeypatch.setattr(catalogue, "load_voice", load)
    chosen = [catalogue.load_chosen_voice(None, language, None)[:2] for language in ("fr", "zh", "fi", "de")]
    assert chosen == ["fr", "zh", "en", "en"]
    assert "Can't download it." in caplog.text
    with pytest.raises(AntiphonError):
        catalogue.load_chosen_voice("de_DE-chosen", "de", None)
