"""An LLM whose first token takes 200 ms: as a plug-in, and behind an OpenAI-compatible server."""

import asyncio
import contextlib
import json
import re

from aiohttp import web
from aiohttp.test_utils import TestServer

FIRST_TOKEN_S = 0.2
NEXT_TOKEN_S = 0.02


async def reply(messages):
    words = re.findall(r" ?\w+|\S", f"You asked me this: {messages[-1]['content']}")
    for index, word in enumerate(words):
        await asyncio.sleep(NEXT_TOKEN_S if index else FIRST_TOKEN_S)
        yield word


@contextlib.asynccontextmanager
async def http_server():
    """Gives the base URL."""

    async def complete(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        async for token in reply((await request.json())["messages"]):
            await response.write(
                f"data: {json.dumps({'choices': [{'delta': {'content': token}}]})}\n\n".encode()
            )
        await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        yield str(server.make_url("/v1"))
