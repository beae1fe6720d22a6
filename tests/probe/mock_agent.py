"""An agent with known delays: it answers any sound with a scripted pattern of tone and silence."""

import contextlib
import json
from collections import deque

import numpy as np
from aiohttp import web

from antiphon.audio.pcm import SPEAK_RATE, Framer, level_db, silence
from antiphon.tasks import Tasks
from antiphon.wire.peer import Peer
from tests.wire.ends import LOOPBACK, tone


def pattern(*seconds):
    """Silence and tone in turn, starting with silence."""
    pieces = [tone(s) if index % 2 else silence(round(s * SPEAK_RATE)) for index, s in enumerate(seconds)]
    return np.concatenate([silence(0), *pieces])


class MockCall:
    """Plays `reply` from the first quiet frame after a sound, and stops at once when spoken over."""

    def __init__(self, reply, greeting):
        self.reply = reply
        self.playing = deque(Framer(480).push(greeting))
        self.hearing = False
        self.interruptions = 0
        self.peer = Peer(
            next_frame=lambda: self.playing.popleft() if self.playing else silence(480),
            on_audio=self._hear,
            on_message=lambda text: self.peer.send(json.dumps({"type": "echo", "of": json.loads(text)})),
            on_connected=self._introduce,
            ice_address=LOOPBACK,
        )

    def _introduce(self):
        for message in ("not JSON", "[]", '{"type": "session.created"}'):
            self.peer.send(message)

    def _hear(self, samples):
        was_hearing, self.hearing = self.hearing, level_db(samples) > -25
        if self.hearing and self.playing:
            self.interruptions += 1
            self.playing.clear()
        elif was_hearing and not self.hearing:
            self.playing.extend(Framer(480).push(self.reply))


class MockAgent:
    def __init__(self, reply, greeting, refusals):
        self.url = None
        self.calls = []
        self.tasks = Tasks()
        self._script = reply, greeting
        self._refusals = list(refusals)

    async def take_call(self, request):
        if self._refusals:
            return web.json_response({"error": {"message": "Not\nnow."}}, status=self._refusals.pop(0))
        self.calls.append(call := MockCall(*self._script))
        answer = await call.peer.answer(await request.text())
        self.tasks.start(self._close_after(call.peer))
        return web.Response(status=201, text=answer, content_type="application/sdp")

    async def _close_after(self, peer):
        try:
            await peer.wait_closed()
        finally:
            await peer.close()


@contextlib.asynccontextmanager
async def mock_agent(reply=(), greeting=(), refusals=()):
    agent = MockAgent(pattern(*reply), pattern(*greeting), refusals)
    app = web.Application()
    app.router.add_post("/v1/realtime/calls", agent.take_call)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0).start()
    agent.url = f"http://{LOOPBACK}:{runner.addresses[0][1]}"
    try:
        yield agent
    finally:
        await runner.cleanup()
        await agent.tasks.close()
        for call in agent.calls:
            await call.peer.close()
