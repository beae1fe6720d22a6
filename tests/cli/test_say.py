"""`antiphon say`. Whatever needs no pipe or signal runs in this process, which is quicker."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc
import wave
from pathlib import Path

import numpy as np
import pytest

from antiphon.audio.files import read_audio
from antiphon.audio.formats import FORMATS
from antiphon.audio.pcm import SPEAK_RATE, silence
from antiphon.cli.say import match_speaker, say
from antiphon.errors import AntiphonError
from antiphon.speak.voice import Sampling, Speech
from tests import support

TINY = Path(__file__).parents[1] / "data/vibevoice"
SENTENCE = "Please close the window before you leave."
STORY = '"It\'s café time," she said.\nA second line\nThe end.\n'


class Scribe:
    """Notes what it is asked, and gives a millisecond for each character. It fails at the word "fail"."""

    language, rate = "en", SPEAK_RATE
    text = ""
    forgets = False

    def load(self, name, options):
        self.name, self.options = name, options
        return self

    def sampled(self, sampling):
        self.sampling, self.text = sampling, ""
        return self

    async def speak(self, text, lane):
        async for piece in text:
            if "fail" in piece:
                raise AntiphonError("The voice failed.")
            self.text = piece if self.forgets else self.text + piece
            yield Speech(silence(24 * len(piece)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield tmp_path
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def scribe(monkeypatch):
    scribe = Scribe()
    monkeypatch.setattr("antiphon.speak.catalogue.load_voice", scribe.load)
    return scribe


def run(*arguments):
    say.main(list(map(str, arguments)), standalone_mode=False)


@contextlib.contextmanager
def started(*arguments, **pipes):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | pipes
    with subprocess.Popen(
        [sys.executable, "-m", "antiphon", "say", *arguments], bufsize=0, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_words_become_a_file_with_its_figures(capfd, monkeypatch):
    monkeypatch.setattr("antiphon.speak.catalogue.load_voice", lambda *_: support.default_voice())
    run(*SENTENCE.split(), "-o", "new/folder/out.MP3")
    said = support.transcribe(read_audio(Path("new/folder/out.MP3"), SPEAK_RATE), SPEAK_RATE)
    assert support.words_of(said) == support.words_of(SENTENCE)
    assert re.fullmatch(
        r"Wrote \d\.\d s of speech to new/folder/out.MP3. First audio after \d+ ms, real-time factor .+\n",
        capfd.readouterr().err,
    )


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"pcm"}))
def test_the_extension_chooses_the_format_and_speed_the_length(scribe, format):
    run("word " * 400, "-o", f"out.{format}", "--speed", "2")
    assert len(read_audio(Path(f"out.{format}"), SPEAK_RATE)) == pytest.approx(SPEAK_RATE, rel=0.1)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + STORY,
        STORY.replace("\n", "\r\n"),
        STORY.replace("\n", "\r"),
        "\n\n" + STORY.replace("\n", "  \n\n\n"),
        STORY.rstrip(),
        STORY.replace('"I', "“I").replace('"', "”").replace("'", "’"),
        STORY.replace(" ", "\xa0", 2).replace(" ", "\t"),
        STORY.replace("é", "e\u0301"),
        f"\x1b[1;32m{STORY}\x1b[0m",
    ],
    ids=["bom", "crlf", "cr", "blank-lines", "no-newline", "curly", "other-spaces", "decomposed", "colours"],
)
def test_a_file_as_people_save_it_gives_the_same_speech(scribe, monkeypatch, saved):
    monkeypatch.setattr("antiphon.cli.text_input.BLOCK_BYTES", 1)
    Path("story.txt").write_bytes(saved.encode())
    run("--file", "story.txt", "-o", "out.wav")
    assert scribe.text == "It's café time, she said. A second line. The end. "


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-f missing.txt -o good.wav", "Can't read missing.txt"),
        ("-f . -o good.wav", "Is a directory"),
        ("-f utf16.txt -o good.wav", "not UTF-8"),
        ("-f latin.txt -o good.wav", "not UTF-8"),
        ("-f empty.txt -o good.wav", "nothing to say"),
        ("… -o good.wav", "nothing to say"),
        ("-f story.txt -o good.wav", "The voice failed"),
        ("-f story.txt -o story.txt --format wav", "would replace the text"),
        ("-f story.txt -o link.wav", "would replace the text"),
        ("story.txt -o good.wav", "give it as --file"),
        ("Hi -f story.txt", "more than one text"),
        ("Hi -o out.midi", "Can't write .midi"),
        ("Hi -o good.wav/out.wav", "Can't write good.wav/out.wav"),
        ("Hi -o .", "Is a directory"),
        ("Hi -o good.wav --output_dir here", "Keep one"),
        ("Hi -o good.wav --steps 0", "Bad value for --steps"),
    ],
)
def test_a_fault_is_named_and_changes_no_file(scribe, folder, arguments, cause):
    Path("good.wav").write_bytes(b"good")
    Path("empty.txt").touch()
    Path("utf16.txt").write_text(STORY, "utf-16")
    Path("latin.txt").write_text("word " * 2000 + STORY, "cp1252")
    Path("story.txt").write_text("word " * 100 + "fail")
    Path("link.wav").symlink_to("story.txt")
    before = files(folder)
    with pytest.raises(AntiphonError, match=cause):
        run(*arguments.split())
    assert files(folder) == before
    assert bool(scribe.text) == (cause == "The voice failed")


def test_memory_does_not_grow_with_the_text(scribe):
    def peak(lines):
        Path("book.txt").write_text("The quick brown fox jumps over the lazy dog.\n" * lines)
        tracemalloc.start()
        run("-f", "book.txt", "-o", "out.wav")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    scribe.forgets = True
    peak(1)  # imports and caches
    assert peak(500) - peak(100) < 200_000


def test_upstreams_flags_mean_what_they_do_there(scribe):
    Path("my.story.txt").write_text(STORY)
    run("--txt_path", "my.story.txt", "--model_path", "here", "--cfg_scale", "2", "--device", "cpu")
    assert (scribe.name, scribe.options.vibevoice_model, scribe.options.device) == (
        "en-Carter_man",
        "here",
        "cpu",
    )
    assert scribe.sampling == Sampling("ode", guidance=2)
    with wave.open("outputs/my.story_generated.wav") as written:
        assert written.getparams()[:4] == (1, 2, 24_000, 24 * len(scribe.text))

    run("--txt_path", "my.story.txt", "--speaker_name", "emma", "--output_dir", "there", "--solver", "sde")
    assert (scribe.name, scribe.sampling) == ("en-Emma_woman", Sampling("sde"))
    assert Path("there/my.story_generated.wav").exists()


@pytest.mark.parametrize(
    ("speaker", "name"),
    [
        ("EN-ANN", "en-Ann"),
        ("anna", "en-Anna_woman"),
        ("my de-Max_man", "de-Max_man"),
        ("x/en-Ann.pt", "x/en-Ann.pt"),
    ],
)
def test_a_speaker_is_matched_loosely(speaker, name):
    assert match_speaker(speaker, ["en-Ann", "en-Anna_woman", "de-Max_man"]) == name


@pytest.mark.parametrize(
    ("speaker", "cause"), [("woman", "matches several"), ("Cartre", "nearest.*en-Carter_man")]
)
def test_a_doubtful_speaker_is_an_error(folder, speaker, cause):
    with pytest.raises(AntiphonError, match=cause):
        run("Hi", "--speaker_name", speaker, "-o", "out.wav")
    assert files(folder) == {}


def test_vibevoice_with_a_seed_says_the_same_thing_the_same_way():
    def spoken(*arguments):
        run("--model_path", TINY, "--voice", TINY / "voices/en-Tiny_man.pt", "-o", "out.pcm", *arguments)
        return Path("out.pcm").read_bytes()

    Path("story.txt").write_bytes(f"\ufeff{SENTENCE}\r\n\r\n".encode())
    first = spoken(SENTENCE, "--seed", 1)
    assert np.frombuffer(first, "<i2").any()
    assert spoken("-f", "story.txt", "--seed", 1) == first != spoken(SENTENCE, "--seed", 2)


def test_a_pipe_speaks_before_its_text_ends_and_loads_only_the_voice(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with Path("log").open("w") as log, started(stderr=log) as process:
        process.stdin.write(b"Please close the window ")
        start = process.stdout.read(1000)
        rest, _ = process.communicate(b"before you leave.", timeout=60)
    Path("out.wav").write_bytes(start + rest)
    said = support.transcribe(read_audio(Path("out.wav"), SPEAK_RATE), SPEAK_RATE)
    assert {"close", "window", "leave"} <= set(support.words_of(said))
    modules = {line.split()[-1] for line in Path("log").read_text().splitlines()}
    assert not modules & {"torch", "aiortc", "aiohttp", "antiphon.listen.whisper"}


def test_a_closed_pipe_ends_it_quietly():
    with started(SENTENCE * 50) as process:
        assert process.stdout.read(4) == b"RIFF"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 1)


def test_ctrl_c_ends_it_while_its_reader_is_stuck_and_a_terminal_sees_progress():
    terminal, errors = os.openpty()
    pytest.importorskip("termios").tcsetwinsize(errors, (24, 80))
    with started(SENTENCE * 50, stderr=errors) as process, os.fdopen(terminal, "rb", 0) as screen:
        os.close(errors)
        assert b"% |" in screen.read(1000)
        time.sleep(0.5)  # long enough to fill the pipe
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
        assert b"Traceback" not in screen.read(10_000)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_it_waits_for_text_keeps_the_old_file(folder, stop):
    Path("good.wav").write_bytes(b"good")
    with started("-o", "good.wav") as process:
        process.stdin.write(SENTENCE.encode())
        while process.poll() is None and sum(map(len, files(folder).values())) < 10_000:
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait(60) > 0
        assert process.stderr.read().strip() in (b"", b"Aborted!")
    assert files(folder) == {"good.wav": b"good"}
