import asyncio
import contextlib
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer, unused_port

from antiphon.errors import AntiphonError
from antiphon.think.remote import RemoteLLM

HELLO = [{"role": "user", "content": "Hello"}]


def chunk(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]}, ensure_ascii=False)}\r\n\r\n"


@contextlib.asynccontextmanager
async def serving(handler, path="/v1"):
    app = web.Application()
    app.router.add_route("*", "/v1/{rest:.*}", handler)
    async with TestServer(app, handler_cancellation=True) as server:
        llm = RemoteLLM(str(server.make_url(path)), "small")
        yield llm
        await llm.close()


def streaming(text, status=200):
    async def handle(request):
        response = web.StreamResponse(status=status)
        await response.prepare(request)
        for byte in text.encode():
            await response.write(bytes([byte]))
            await asyncio.sleep(0)
        return response

    return handle


async def answer(llm):
    return [text async for text in llm.start_chat().reply(HELLO, None)]


async def test_only_the_answer_comes_out_however_the_bytes_arrive():
    stream = (
        f": ping\n\n{chunk(role='assistant', content=None)}"
        f"{chunk(reasoning='Hmm')}{chunk(reasoning_content='So')}"
        f"{chunk(content='早上')}{chunk(content='')}{chunk(content='好: yes')}"
        'data:{"choices":[],"usage":{}}\n\ndata: [DONE]\n\n'
    )
    async with serving(streaming(stream)) as llm:
        assert await answer(llm) == ["早上", "好: yes"]


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/"])
@pytest.mark.parametrize(
    ("variable", "header"), [("ANTIPHON_LLM_API_KEY", "Bearer k"), ("OPENAI_API_KEY", None)]
)
async def test_the_request_and_whose_key_it_carries(monkeypatch, path, variable, header):
    monkeypatch.delenv("ANTIPHON_LLM_API_KEY", raising=False)
    monkeypatch.setenv(variable, "k")
    seen = []

    async def handle(request):
        seen.extend([request.path, request.headers.get("Authorization"), await request.json()])
        return web.Response(text="data: [DONE]\n\n")

    async with serving(handle, path) as llm:
        await answer(llm)
    assert seen == ["/v1/chat/completions", header, {"model": "small", "messages": HELLO, "stream": True}]


async def test_closing_the_stream_hangs_up_on_the_server():
    hung_up = asyncio.Event()

    async def handle(request):
        try:
            await streaming(chunk(content="Once"))(request)
            await asyncio.sleep(30)
        finally:
            hung_up.set()

    async with serving(handle) as llm:
        async with contextlib.aclosing(llm.reply(HELLO, None)) as stream:
            assert await anext(stream) == "Once"
        await asyncio.wait_for(hung_up.wait(), 10)


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (streaming("no such model", 404), "answered 404 no such model"),
        (streaming("bad key sk-123", 401), r"wants a key\. Check ANTIPHON_LLM_API_KEY\.$"),
        (streaming('data: {"error": {"message": "overloaded"}}\n\n'), "overloaded"),
        (streaming(chunk(content="Half")), "before it was complete"),
        (streaming("data: <html>\n\n"), "broken answer"),
    ],
)
async def test_a_fault_is_named(handler, cause):
    async with serving(handler) as llm:
        with pytest.raises(AntiphonError, match=cause):
            await answer(llm)


async def test_a_server_that_is_down_is_named_without_the_secrets_in_its_url():
    port = unused_port()
    with pytest.raises(AntiphonError, match=f"at http://127.0.0.1:{port} can't be reached") as fault:
        await RemoteLLM(f"http://me:secret@127.0.0.1:{port}/v1?key=secret", "").check()
    assert "secret" not in str(fault.value)


async def test_a_misspelt_model_is_pointed_out_and_an_unnamed_one_must_be_the_only_one(caplog):
    names = ["small", "large"]

    async def handle(request):
        return web.json_response({"data": [{"id": name} for name in names]})

    async with serving(handle) as llm:
        llm.name = "smal"
        await llm.check()
        assert "does not list smal. Check --llm-model" in caplog.text
        llm.name = ""
        with pytest.raises(AntiphonError, match=r"--llm-model\. It has: small, large"):
            await llm.check()
        del names[0]
        await llm.check()
        assert llm.name == "large"


@pytest.mark.parametrize(
    ("host", "drafts"), [("localhost", True), ("127.0.0.1", True), ("[::1]", True), ("llm.example", False)]
)
def test_only_loopback_gets_drafts(host, drafts):
    assert RemoteLLM(f"http://{host}/v1", "small").takes_drafts is drafts
