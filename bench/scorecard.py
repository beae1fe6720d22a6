"""What the rows of `bench.calls` share: their clips, their calls, and the record of what they found."""

import asyncio
import contextlib
import json
import math
import sys

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import SPEAK_RATE
from antiphon.probe.caller import Caller


class Scorecard:
    def __init__(self, path, *, limit=None, sample=20, at_once=3):
        self.sample = sample
        self.verdicts = []
        self.details = {}  # by row, then by clip
        self._path = path
        self._limit = limit
        self._places = asyncio.Semaphore(at_once)

    def take(self, items):
        """All of them, except in a trial run."""
        return list(items)[: self._limit]

    async def each(self, measure, items):
        """Several calls at once, for rows that count outcomes and time nothing."""

        async def in_turn(item):
            async with self._places:
                return await measure(item)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(in_turn(item)) for item in self.take(items)]
        return [task.result() for task in tasks]

    def note(self, row, name, **found):
        """Keep one clip's details, and give them back."""
        self.details.setdefault(row, {})[name] = found
        print(f"  {name:48}", *(f"{key}={value!r}" for key, value in found.items()), file=sys.stderr)
        self._save()
        return found

    def judge(self, what, figure, target="", met=None):
        verdict = {None: "", True: "met", False: "MISSED"}[None if met is None else bool(met)]
        self.verdicts.append({"what": what, "figure": figure, "target": target, "verdict": verdict})
        print(line(**self.verdicts[-1]), flush=True)
        self._save()

    def _save(self):
        text = json.dumps({"verdicts": self.verdicts, "clips": self.details})
        # JSON has no infinity, so an unanswered turn's time is null.
        self._path.write_text(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1))


def line(what, figure, target, verdict):
    return f"{what:58} {figure:34} {target:22} {verdict}".rstrip()


def ms(seconds):
    return round(seconds * 1000) if math.isfinite(seconds) else seconds


def share(count, total):
    return f"{count} of {total} ({count / max(total, 1):.1%})"


def audio_of(clip):
    return read_audio(clip.path, SPEAK_RATE)


@contextlib.asynccontextmanager
async def call(agent, surroundings=None):
    caller = Caller(agent.url)
    caller.send({"type": "antiphon.subscribe"})
    caller.surround(surroundings)
    async with caller:
        yield caller


async def within(seconds, caller, condition):
    """Wait for a condition, but no longer than this."""
    with contextlib.suppress(TimeoutError):
        await caller.until(condition, seconds)


def events_of(caller, kind, after=0.0):
    return [event for event in caller.events if event.type == kind and event.at >= after]


def endings(caller, after=0.0):
    """How each reply ended: "completed", "cancelled" or "failed"."""
    return [event["response"]["status"] for event in events_of(caller, "response.done", after)]


def is_replying(caller):
    return len(events_of(caller, "response.created")) > len(endings(caller))


def user_messages(caller, after=0.0):
    """Those that came into the history from a time on, and are still in it."""
    deleted = {event["item_id"] for event in events_of(caller, "conversation.item.deleted")}
    items = [event["item"] for event in events_of(caller, "conversation.item.done", after)]
    kept = [item for item in items if item["role"] == "user" and item["id"] not in deleted]
    return [item["content"][0]["transcript"] for item in kept]
