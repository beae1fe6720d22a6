"""POST /v1/audio/speech, with OpenAI's own client."""

import base64
import json

import aiohttp
import numpy as np
import openai
import pytest

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.server.studio import LONGEST_TEXT
from tests import support

SPEECH = "/v1/audio/speech"
SENTENCE = "Please close the window before you leave."
MEDIA_TYPES = {
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "pcm": "audio/pcm",
}


@pytest.fixture
def create(serve):
    async def create(server_voice, **order):
        url = str((await serve(server_voice)).make_url("/v1"))
        async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as client:
            defaults = {"model": "tts-1", "voice": "alloy", "input": SENTENCE}
            return await client.audio.speech.create(**defaults | order)

    return create


@pytest.fixture
def decode(tmp_path):
    def decode(content, format):
        if format == "pcm":
            return (np.frombuffer(content, "<i2") / 32768).astype(np.float32)
        (tmp_path / "audio").write_bytes(content)
        return read_audio(tmp_path / "audio", SPEAK_RATE)

    return decode


def events_of(text):
    return [json.loads(event.removeprefix("data: ")) for event in text.split("\n\n") if event]


@pytest.mark.parametrize("format", MEDIA_TYPES)
async def test_every_format_says_the_words(create, decode, format):
    answer = await create(support.default_voice(), **{} if format == "mp3" else {"response_format": format})
    assert answer.response.headers["Content-Type"] == MEDIA_TYPES[format]
    said = support.transcribe(decode(answer.content, format), SPEAK_RATE)
    assert support.words_of(said) == support.words_of(SENTENCE)


async def test_faster_speech_keeps_its_words(create, decode):
    answer = await create(support.default_voice(), response_format="wav", speed=1.4)
    assert support.words_of(support.transcribe(decode(answer.content, "wav"), SPEAK_RATE)) == (
        support.words_of(SENTENCE)
    )


@pytest.mark.parametrize("speed", [0.25, 0.7, 1, 4])
async def test_speed_sets_the_length(create, drone, speed):
    answer = await create(drone, input="word " * 20, response_format="pcm", speed=speed)
    assert len(answer.content) / 2 / SPEAK_RATE == pytest.approx(5 / speed, rel=0.03)


async def test_a_wav_is_the_pcm_after_44_bytes_and_events_carry_the_same_bytes(create, drone):
    wav = (await create(drone, response_format="wav")).content
    assert wav[44:] == (await create(drone, response_format="pcm")).content

    answer = await create(drone, response_format="wav", stream_format="sse")
    *deltas, done = events_of(answer.text)
    assert answer.response.headers["Content-Type"] == "text/event-stream"
    assert ({delta["type"] for delta in deltas}, done["type"]) == (
        {"speech.audio.delta"},
        "speech.audio.done",
    )
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == wav


@pytest.mark.parametrize("format", MEDIA_TYPES)
async def test_text_with_no_sound_is_a_moment_of_silence(create, decode, drone, format):
    samples = decode((await create(drone, input="…", response_format=format)).content, format)
    assert 0 < len(samples) < SPEAK_RATE / 4
    assert np.abs(samples).max() < 0.001


@pytest.mark.parametrize("voice", ["drone", "marin", {"id": "drone"}])
async def test_the_ways_to_name_the_servers_voice(create, drone, voice):
    await create(drone, voice=voice, input="Hi.", instructions="Be glad.")
    assert drone.said == ["Hi."]


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("input", ""),
        ("input", "😀" * (LONGEST_TEXT + 1)),
        ("voice", "nobody"),
        ("voice", "tests/data/vibevoice/voices/en-Tiny_man.pt"),
        ("voice", 7),
        ("response_format", "midi"),
        ("speed", 4.5),
        ("stream_format", "ws"),
    ],
    ids=range(8),
)
async def test_a_bad_request_names_its_parameter(create, drone, param, value):
    with pytest.raises(openai.BadRequestError) as refused:
        await create(drone, **{param: value})
    assert (refused.value.param, refused.value.type) == (param, "invalid_request_error")


@pytest.mark.parametrize(
    ("body", "status"), [(b"", 400), (b"[]", 400), (b"\xff", 400), (b" " * 700_000, 413)], ids=range(4)
)
async def test_a_body_that_is_no_request(serve, drone, body, status):
    response = await (await serve(drone)).post(SPEECH, data=body)
    assert (response.status, (await response.json())["error"]["type"]) == (status, "invalid_request_error")


async def test_a_failure_is_never_taken_for_the_end_of_the_audio(create, serve, drone):
    with pytest.raises(openai.InternalServerError, match="The voice drone failed"):
        await create(drone, input="fail")
    response = await (await serve(drone)).post(SPEECH, json={"input": "Now fail."})
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.read()
    events = events_of((await create(drone, input="Now fail.", stream_format="sse")).text)
    assert [event["type"] for event in events] == ["speech.audio.delta", "error"]


@pytest.mark.parametrize("leaves", [True, False])
async def test_audio_comes_as_it_is_made_and_a_client_that_leaves_or_stalls_frees_its_place(
    serve, drone, until_streams, monkeypatch, leaves
):
    client = await serve(drone)
    if not leaves:
        monkeypatch.setattr("antiphon.server.studio.PATIENCE_SECONDS", 0.3)
    response = await client.post(SPEECH, json={"input": "word " * 10_000, "response_format": "pcm"})
    assert await response.content.readany()
    if leaves:
        response.close()
    await until_streams(client, 0)
    assert len(drone.said) < 1000
