import asyncio
import contextlib
import functools
import sys
import threading

import pytest

from antiphon.errors import AntiphonError
from antiphon.think.load import load_llm

HELLO = [{"role": "user", "content": "Hello"}]


def load(llm):
    return load_llm(llm, model=None, instructions="", kept_tokens=2048)


@contextlib.asynccontextmanager
async def stream_from(plugin):
    llm = load(plugin)
    try:
        async with contextlib.aclosing(llm.start_chat().reply(HELLO, None)) as stream:
            yield stream
    finally:
        await llm.close()


async def shout(messages, mark="!"):
    yield messages.pop()["content"]
    yield mark


def cancel_itself():
    raise asyncio.CancelledError


class Shouter:
    async def __call__(self, messages):
        async for piece in shout(messages):
            yield piece


@pytest.mark.parametrize("plugin", [shout, functools.partial(shout, mark="!"), Shouter()])
async def test_any_async_generator_function_will_do_and_may_keep_its_messages(plugin):
    async with stream_from(plugin) as stream:
        assert [piece async for piece in stream] == ["Hello", "!"]
    assert len(HELLO) == 1


async def test_a_module_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_test_bot.py").write_text("async def reply(messages):\n    yield 'Hi'\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    async with stream_from("my_test_bot:reply") as stream:
        assert await anext(stream) == "Hi"


async def test_a_blocking_plugin_does_not_block_the_loop():
    began, unblock = threading.Event(), threading.Event()

    async def reply(messages):
        began.set()
        yield str(unblock.wait(10))

    async with stream_from(reply) as stream:
        first = asyncio.ensure_future(anext(stream))
        await asyncio.to_thread(began.wait, 10)
        unblock.set()
        assert await first == "True"


async def test_closing_the_stream_closes_an_endless_plugin():
    closed = threading.Event()

    async def reply(messages):
        try:
            while True:
                yield "more "
        finally:
            closed.set()

    async with stream_from(reply) as stream:
        await anext(stream)
        await stream.aclose()
        assert await asyncio.to_thread(closed.wait, 10)


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (lambda: 1 / 0, "division by zero"),
        (lambda: None, "yielded a NoneType"),
        (sys.exit, "stopped by SystemExit"),
        (cancel_itself, "stopped by CancelledError"),
    ],
)
async def test_a_fault_comes_after_the_text_before_it(last, cause):
    async def reply(messages):
        yield "First"
        yield last()

    async with stream_from(reply) as stream:
        assert await anext(stream) == "First"
        with pytest.raises(Exception, match=cause):
            await anext(stream)


@pytest.mark.parametrize(
    ("llm", "cause"),
    [
        ("no_such_module:reply", "No module named"),
        ("json:reply", "no attribute"),
        ("json:dumps", "not an async gen"),
    ],
)
def test_a_wrong_reference_is_named(llm, cause):
    with pytest.raises(AntiphonError, match=cause):
        load(llm)
