"""An LLM whose first token takes 200 ms: as a plug-in, and behind an OpenAI-compatible server."""

import asyncio
import contextlib
import json
import re
import threading

from aiohttp import web
from aiohttp.test_utils import TestServer

FIRST_TOKEN_S = 0.2
NEXT_TOKEN_S = 0.02


async def reply(messages):
    words = re.findall(r" ?\w+|\S", f"You asked me this: {messages[-1]['content']}")
    for index, word in enumerate(words):
        await asyncio.sleep(NEXT_TOKEN_S if index else FIRST_TOKEN_S)
        yield word


@contextlib.contextmanager
def background_loop():
    """Gives a function that runs a coroutine on another thread's loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.contextmanager
def http_server():
    """Gives the base URL. It answers even while its owner waits for an agent to start."""

    async def complete(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        async for token in reply((await request.json())["messages"]):
            await response.write(
                f"data: {json.dumps({'choices': [{'delta': {'content': token}}]})}\n\n".encode()
            )
        await response.write(b"data: [DONE]\n\n")
        return response

    async def list_models(request):
        return web.json_response({"data": [{"id": "mock"}]})

    app = web.Application()
    app.router.add_get("/v1/models", list_models)
    app.router.add_post("/v1/chat/completions", complete)
    with background_loop() as run:
        server = TestServer(app)
        run(server.start_server())
        try:
            yield str(server.make_url("/v1"))
        finally:
            run(server.close())
