"""Speech without a call: first audio and real-time factor of each interface, for a short and a long text.

    python -m bench.speech [--paragraphs 20] [--streams 8] [--turns 10] [OPTIONS OF say AND serve]

With --turns, it also probes a call, alone and then beside a stream that never rests.
"""

import argparse
import asyncio
import functools
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import aiohttp
import psutil

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.tasks import cancel_and_wait
from bench.agent import running_agent

SENTENCE = "Please close the window before you leave."
PARAGRAPH = (
    "The ferry left at 7:15, a little before sunrise. Nobody on deck said much, for the wind was cold and "
    "the coffee had run out. By the time we passed the lighthouse, the gulls had found us, and they followed "
    "the boat all the way to the island.\n\n"
)
REPEATS = 9  # of the short text
COMMAND = (sys.executable, "-m", "antiphon")

Interface = Callable[[aiohttp.ClientSession, str], AsyncIterator[bytes]]


async def stream(
    session: aiohttp.ClientSession, text: str, in_messages: bool = False
) -> AsyncIterator[bytes]:
    async with session.ws_connect("/stream", params={} if in_messages else {"text": text}) as socket:
        if in_messages:
            await socket.send_json({"text": text, "end": True})
        async for message in socket:
            if message.type == aiohttp.WSMsgType.BINARY:
                yield message.data


async def post(session: aiohttp.ClientSession, text: str, format: str) -> AsyncIterator[bytes]:
    async with session.post("/v1/audio/speech", json={"input": text, "response_format": format}) as response:
        async for chunk in response.content.iter_any():
            yield chunk


INTERFACES: dict[str, Interface] = {
    "/stream, query": stream,
    "/stream, messages": functools.partial(stream, in_messages=True),
    "/v1/audio/speech, pcm": functools.partial(post, format="pcm"),
    "/v1/audio/speech, mp3": functools.partial(post, format="mp3"),
}


async def time_request(session: aiohttp.ClientSession, name: str, text: str) -> tuple[float, float]:
    """Milliseconds to the first bytes of audio, and the real-time factor."""
    began = time.monotonic()
    arrivals = [(time.monotonic() - began, chunk) async for chunk in INTERFACES[name](session, text)]
    content = b"".join(chunk for _, chunk in arrivals)
    samples = await asyncio.to_thread(decoded_length, content) if "mp3" in name else len(content) // 2
    return 1000 * arrivals[0][0], arrivals[-1][0] * SPEAK_RATE / samples


def decoded_length(content: bytes) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "audio").write_bytes(content)
        return len(read_audio(Path(folder, "audio"), SPEAK_RATE))


def time_say(text: str, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text").write_text(text, encoding="utf-8")
        began, memory = time.monotonic(), 0
        say = [*COMMAND, "say", "-f", f"{folder}/text", "-o", f"{folder}/speech.wav", *options]
        with psutil.Popen(say, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None:
                memory = max(memory, process.memory_info().rss)
                time.sleep(0.05)
            summary = process.stderr.read()
    figures = re.search(r"after (\d+) ms, real-time factor (\d+\.\d+)", summary)
    if not figures:
        sys.exit(summary)
    whole = f"{time.monotonic() - began:.1f} s from start to exit, {memory / 1e6:.0f} MB"
    report("say", text, [(float(figures[1]), float(figures[2]))], whole)


def report(name: str, text: str, runs: list[tuple[float, float]], note: str = "") -> None:
    first, factor = map(statistics.median, zip(*runs, strict=True))
    print(f"{name:24}{len(text):7} characters  first audio {first:4.0f} ms  factor {factor:.3f}  {note}")


async def probe(url: str, turns: int) -> None:
    process = await asyncio.create_subprocess_exec(
        *COMMAND, "probe", url, "--turns", str(turns), "--ice-address", "127.0.0.1", stderr=subprocess.DEVNULL
    )
    await process.wait()


async def time_server(url: str, texts: dict[str, int], streams: int, turns: int) -> None:
    async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(), raise_for_status=True) as session:
        for name in INTERFACES:
            for text, repeats in texts.items():
                report(name, text, [await time_request(session, name, text) for _ in range(repeats)])
        runs = await asyncio.gather(
            *(time_request(session, "/stream, query", PARAGRAPH) for _ in range(streams))
        )
        report(f"/stream, {streams} at once", PARAGRAPH, runs, f"last first audio {max(runs)[0]:.0f} ms")

        async def never_rest() -> None:
            for _ in range(10_000):
                await time_request(session, "/stream, query", PARAGRAPH * 10)

        if turns:
            print("A call alone", flush=True)
            await probe(url, turns)
            print("A call beside a stream", flush=True)
            load = asyncio.create_task(never_rest())
            await probe(url, turns)
            await cancel_and_wait(load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--paragraphs", type=int, default=20, help="in the long text")
    parser.add_argument("--streams", type=int, default=8)
    parser.add_argument("--turns", type=int, default=0)
    arguments, options = parser.parse_known_args()
    texts = {SENTENCE: REPEATS, PARAGRAPH * arguments.paragraphs: 1}
    for text in texts:
        time_say(text, options)
    with running_agent("--max-streams", str(arguments.streams), *options) as agent:
        asyncio.run(time_server(agent.url, texts, arguments.streams, arguments.turns))


if __name__ == "__main__":
    main()
