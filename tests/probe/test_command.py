import asyncio
import math
import re

import pytest
from click.testing import CliRunner

from antiphon.audio.files import write_wav
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.cli.probe import probe
from antiphon.errors import AntiphonError
from antiphon.probe.clips import read_corpus, synthesise
from antiphon.probe.latency import Summary
from antiphon.probe.report import summary_lines
from antiphon.speak.voice import Speech
from tests.probe.mock_agent import mock_agent, pattern
from tests.wire.ends import tone


class ToneVoice:
    rate = 16_000

    async def speak(self, text, lane):
        async for piece in text:
            for _ in piece.split():
                yield Speech(await lane.run(tone, 0.1, self.rate))


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("b-2.wav", "a-1.WAV", "more/b-3.wav"):
        write_wav(tmp_path / name, tone(0.2, 8000), 8000)
    (tmp_path / "b-notes.txt").write_text("not audio")
    return tmp_path


def test_a_corpus_is_its_audio_files_in_order_at_our_rate(corpus):
    assert [clip.name for clip in read_corpus(corpus)] == ["a-1.WAV", "b-2.wav", "more/b-3.wav"]
    assert [(c.name, len(c.samples)) for c in read_corpus(corpus, "b-*", limit=1)] == [("b-2.wav", 4800)]


@pytest.mark.parametrize(
    ("folder", "glob", "cause"),
    [
        ("missing", "*", "not a folder"),
        (".", "z*", "No audio file"),
        (".", "/b-2.wav", "glob"),
        (".", "silent*", "is silent"),
        (".", "broken*", "Can't read"),
    ],
)
def test_a_bad_corpus_is_explained(corpus, folder, glob, cause):
    write_wav(corpus / "silent.wav", pattern(0.1), SPEAK_RATE)
    (corpus / "broken.wav").write_text("not audio")
    with pytest.raises(AntiphonError, match=cause):
        read_corpus(corpus / folder, glob)


async def test_questions_are_synthesised_whole_at_our_rate():
    clips = await synthesise(ToneVoice(), ["One two.", "Three."])
    assert [(clip.name, len(clip.samples)) for clip in clips] == [("One two.", 4800), ("Three.", 2400)]


def test_the_summary_gives_turns_and_cut_ins_and_owns_up_to_synthesis():
    assert summary_lines(Summary(20, 0.4321, math.inf, cut_ins=1, unanswered=2), synthesised=True) == [
        "Voice to voice  P50 432 ms, P95 no answer",
        "Turns           20 (synthesised speech, which flatters an agent)",
        "Cut-ins         5.0% (1)",
        "Unanswered      2",
    ]


async def test_the_command_calls_an_agent_with_options_from_the_environment(corpus):
    environment = {"ANTIPHON_CORPUS": str(corpus), "ANTIPHON_GLOB": "a-*", "ANTIPHON_QUIET": "0.3"}
    async with mock_agent(reply=(0.1, 0.2)) as agent:
        result = await asyncio.to_thread(
            CliRunner(env=environment).invoke, probe, [agent.url, "--turns", "2"]
        )
    assert result.exit_code == 0, result.exception
    assert re.search(r"P50 \d+ ms, P95 \d+ ms\nTurns +2 \(clips from a corpus\)", result.stdout)
    assert result.stderr.count("a-1.WAV") == 2
