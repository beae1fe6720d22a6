"""Someone at the page, in Chromium, with a WAV file for a microphone."""

import itertools
from pathlib import Path

import numpy as np
from playwright.async_api import expect

from antiphon.audio.files import read_audio, write_wav
from antiphon.audio.pcm import LISTEN_RATE, samples_in, silence
from tests import support

MICROPHONE_RATE = 48_000
PATIENCE_MS = 60_000  # only a failing test waits this long


class Caller:
    def __init__(self, page, origin, microphone_file):
        self.page = page
        self.status = page.locator("#status")
        self.notice = page.get_by_role("alert")
        self.said = page.locator("#lines .user[data-state=final] p")
        self.replies = page.locator("#lines .assistant[data-state=final] p")
        self.origin = origin
        self.requests = []
        self.errors = []
        self._microphone_file = microphone_file
        self._devices = itertools.cycle([1, 2])
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    async def arrive(self):
        await self.page.add_init_script(path=Path(__file__).with_name("spy.js"))
        await self.page.goto(self.origin)
        await expect(self.field("Voice")).to_be_enabled()

    async def call(self):
        await self.button("Call").click()
        await self.event("session.created")

    async def type(self, text):
        await self.field("Message").fill(text)
        await self.field("Message").press("Enter")

    async def speak(self, text):
        """Chromium plays the file afresh whenever a microphone opens, so changing device is the cue.

        So a test can wait for events, where one long recording would have to guess the machine's speed.
        """
        pause = silence(samples_in(500, MICROPHONE_RATE))
        speech = support.synthesise(text, MICROPHONE_RATE)
        write_wav(self._microphone_file, np.concatenate([pause, speech, pause]), MICROPHONE_RATE)
        await self.field("Microphone").select_option(index=next(self._devices))

    async def hear_reply(self, prompt):
        """What the audio that reaches the browser says, once `prompt` has been awaited."""
        replies = await self.replies.count()
        await self.page.evaluate("spy.startRecording()")
        await prompt
        await expect(self.replies).to_have_count(replies + 1)
        await self.page.wait_for_timeout(400)  # the last word is still in the browser's buffer
        recording = self._microphone_file.with_name("reply.webm")
        recording.write_bytes(bytes(await self.page.evaluate("spy.stopRecording()")))
        return support.transcribe(read_audio(recording, LISTEN_RATE), LISTEN_RATE).lower()

    async def until(self, expression):
        """The value of some JavaScript, once it is truthy."""
        return await self.page.evaluate(f"spy.until(() => {expression}, {PATIENCE_MS})")

    async def event(self, kind):
        """The newest server event of this type, once there is one."""
        return await self.until(f"spy.received.findLast(event => event.type === '{kind}')")

    async def deliver(self, kind, **fields):
        """Hand the page an event as if from the server, for cases that real models can't give on cue."""
        await self.page.evaluate("event => spy.deliver(event)", {"type": kind, **fields})

    async def sent(self):
        return await self.page.evaluate("spy.sent.map(event => event.type)")

    async def is_sending_sound(self):
        return await self.page.evaluate("spy.peer.getSenders()[0].track?.enabled ?? false")

    def expect_failed_requests(self):
        """Chromium logs each as an error, however well the page handles it."""
        self.errors[:] = [error for error in self.errors if not error.startswith("Failed to load resource")]
