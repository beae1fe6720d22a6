"""Whole calls over WebRTC with the real models."""

import asyncio
import json
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

import aiohttp
import pytest

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.inference.download import fetch_file
from antiphon.probe.caller import Caller
from antiphon.speak.catalogue import DEFAULT_VOICE, list_voices
from antiphon.wire.peer import RECEIVE_RATE
from bench import mock_llm
from bench.agent import running_agent
from tests.call.rig import STANDARD_EVENT
from tests.support import program, synthesise, transcribe, words_of

ROOT = Path(__file__).parents[1]
TRANSCRIPT = "conversation.item.input_audio_transcription.completed"
ANIMALS = "Horse, rabbit, tiger, monkey, chicken, turtle, spider, donkey, camel, dolphin, penguin, zebra."


async def answer_to(caller, samples):
    """The words in the audio that comes back."""
    speech = await caller.say(samples)
    while (await caller.event("response.done"))["response"]["status"] == "cancelled":
        pass
    await caller.wait_for_quiet(0.3)
    return words_of(
        await asyncio.to_thread(transcribe, caller.heard.audio(speech.end, caller.now), RECEIVE_RATE)
    )


@pytest.fixture
def steady_agent_url(tmp_path):
    """The default voice without its randomness, with which Whisper now and then mishears a name."""
    entry = next(entry for entry in list_voices() if entry.name == DEFAULT_VOICE)
    model, config_file = (fetch_file(entry.source, path) for path in entry.files)
    config = json.loads(config_file.read_bytes())
    config["inference"] |= {"noise_scale": 0, "noise_w": 0}
    (tmp_path / "steady.onnx").symlink_to(model)
    (tmp_path / "steady.onnx.json").write_text(json.dumps(config))
    with running_agent("--voice", str(tmp_path / "steady.onnx")) as agent:
        yield agent.url


async def test_a_conversation_with_the_default_models(steady_agent_url):
    first, second = (
        synthesise(f"{text}?", SPEAK_RATE)
        for text in ("What is the capital of Spain", "And what about Germany")
    )
    async with Caller(steady_agent_url) as caller:
        assert "madrid" in await answer_to(caller, first)
        assert "berlin" in await answer_to(caller, second)
    for event in caller.events:
        STANDARD_EVENT.validate_python(event.data)


async def test_two_real_voices_at_once(agent_url, speech):
    async def heard_from(clip):
        async with Caller(agent_url) as caller:
            assert await answer_to(caller, read_audio(speech / f"requests/{clip}.flac", SPEAK_RATE))
            return words_of((await caller.event(TRANSCRIPT))["transcript"])[-4:]

    heard = await asyncio.gather(
        heard_from("coffee-18ae57a1"), heard_from("home-en-whats-the-weather-like-in-new-york")
    )
    assert heard == [["and", "lots", "of", "sugar"], ["like", "in", "new", "york"]]


async def test_a_plugin_served_from_python_is_told_just_what_was_heard_before_an_interruption(tmp_path):
    (tmp_path / "bot.py").write_text(
        textwrap.dedent(f"""
            import json, antiphon

            async def reply(messages):
                with open("messages.json", "w") as file:
                    json.dump(messages, file)
                yield "Very well."

            antiphon.serve(llm=reply, greeting={ANIMALS!r}, port=0, ice_address="127.0.0.1")
        """)
    )
    stop = synthesise("Please stop talking.", SPEAK_RATE)
    with running_agent(command=[sys.executable, "bot.py"], cwd=tmp_path) as agent:
        async with Caller(agent.url) as caller:
            for _ in range(3):
                await caller.event("response.output_audio_transcript.delta")
            speech = await caller.say(stop)
            cancelled, completed = [(await caller.event("response.done"))["response"] for _ in range(2)]
    played = words_of(transcribe(caller.heard.audio(0, speech.end), RECEIVE_RATE))
    _, greeting, user = json.loads((tmp_path / "messages.json").read_text())
    assert (cancelled["status"], completed["status"]) == ("cancelled", "completed")
    assert words_of(user["content"]) == ["please", "stop", "talking"]
    assert ANIMALS.startswith(greeting["content"])
    assert 3 <= len(words_of(greeting["content"])) < 8
    assert len(played) - len(words_of(greeting["content"])) in (0, 1)  # a word may have been begun


async def test_a_reply_goes_on_after_okay_and_a_false_start_is_taken_back(agent_url):
    okay, first, second = (
        synthesise(text, SPEAK_RATE) for text in ("Okay.", "Name ten animals.", "They must live in Africa.")
    )
    async with Caller(agent_url) as caller:
        caller.send({"type": "antiphon.subscribe"})
        await caller.say(first)
        await caller.event("output_audio_buffer.started")
        await caller.say(second)
        assert (await caller.event("response.done"))["response"]["status"] == "cancelled"
        await caller.event(TRANSCRIPT)
        merged = words_of((await caller.event(TRANSCRIPT))["transcript"])
        assert (merged[2], merged[-1]) == ("animals", "africa")
        await caller.event("output_audio_buffer.started")
        await asyncio.sleep(1)
        await caller.say(okay)
        states = [(await caller.event("antiphon.playback"))["state"] for _ in range(3)]
    assert states == ["paused", "paused", "resumed"]


async def test_a_detector_an_idle_prompt_and_the_end_of_a_silent_call(tmp_path):
    (tmp_path / "bot.py").write_text(
        textwrap.dedent("""
            async def reply(messages):
                yield "Very well."

            def wait(pause):
                open("pause.txt", "w").write(pause.text)
                return 100
        """)
    )
    options = "--llm bot:reply --turn-detector bot:wait --idle-timeout 2 --silence-limit 3"
    question = synthesise("Where is the station?", SPEAK_RATE)
    with running_agent(*options.split(), cwd=tmp_path) as agent:
        async with Caller(agent.url) as caller:
            await caller.say(question)
            assert (await caller.event("error"))["error"]["code"] == "silence_limit_reached"
            await caller.until(lambda: caller.ended, 5)
    replies = [event["transcript"] for event in caller.events if event.type.endswith("audio_transcript.done")]
    assert replies == ["Very well.", "Are you still there?"]
    assert words_of((tmp_path / "pause.txt").read_text())[-1] == "station"


async def test_an_openai_compatible_server_as_the_llm():
    question = synthesise("Where is the station?", SPEAK_RATE)
    with mock_llm.http_server() as url, running_agent("--llm", url) as agent:
        async with Caller(agent.url) as caller:
            assert (await answer_to(caller, question))[-4:] == ["where", "is", "the", "station"]


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_install_serves_the_page_and_a_call_outside_the_checkout(source, tmp_path):
    python = install(source, tmp_path)
    question = synthesise("What is the capital of France?", SPEAK_RATE)
    with running_agent(command=[python.with_name("antiphon")], cwd=tmp_path) as agent:
        async with aiohttp.ClientSession(agent.url, raise_for_status=True) as http:
            assert "static/main.js" in await (await http.get("/")).text()
            assert await (await http.get("/static/main.js")).text()
        async with Caller(agent.url) as caller:
            assert "paris" in await answer_to(caller, question)


def install(source, folder):
    """Into a new environment that borrows only the dependencies of this one. Gives its Python."""
    pip, alone = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "git" and not (program("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    subprocess.run(
        [*pip, "wheel", *alone, f"git+{ROOT.as_uri()}" if source == "git" else ROOT], cwd=folder, check=True
    )
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    subprocess.run([*pip, "--python", python, "install", *alone, *folder.glob("*.whl")], check=True)
    (next(folder.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output(
        [python, "-c", "import antiphon; print(antiphon.__file__)"], cwd=folder, text=True
    )
    assert Path(where).is_relative_to(folder)
    return python
