"""A peer with its callbacks recorded, for tests over real connections on loopback."""

import asyncio
import contextlib
import threading

import numpy as np
import psutil

from antiphon.audio.pcm import SPEAK_RATE, level_db, silence
from antiphon.wire.peer import Peer

LOOPBACK = "127.0.0.1"


def tone(seconds, rate=SPEAK_RATE, hertz=400, amplitude=0.3):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("float32")


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def resources():
    """What a call must give back: tasks, decoder threads and UDP sockets."""
    return (
        len(asyncio.all_tasks()),
        sum("decoder" in thread.name for thread in threading.enumerate()),
        len(psutil.Process().net_connections("udp")),
    )


class End:
    def __init__(self, frame=None, **overrides):
        self.audio, self.messages, self.connections = [], [], 0
        settings = {
            "next_frame": lambda: silence(480) if frame is None else frame,
            "on_audio": self.audio.append,
            "on_message": self.messages.append,
            "on_connected": self._count_connection,
            "ice_address": LOOPBACK,
        }
        self.peer = Peer(**settings | overrides)

    def _count_connection(self):
        self.connections += 1

    @property
    def loud_pieces(self):
        return [piece for piece in self.audio if level_db(piece) > -20]


@contextlib.asynccontextmanager
async def connected(caller, server):
    try:
        await caller.peer.accept(await server.peer.answer(await caller.peer.offer()))
        await until(lambda: caller.connections and server.connections)
        yield caller, server
    finally:
        await caller.peer.close()
        await server.peer.close()
