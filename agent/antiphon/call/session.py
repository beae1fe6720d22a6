"""One call's settings, which its client can change."""

import logging

from antiphon.call.models import Models
from antiphon.call.turns import Policy
from antiphon.call.wording import wording
from antiphon.errors import AntiphonError
from antiphon.listen.gate import SPEECH_ON
from antiphon.settings import Settings
from antiphon.speak.catalogue import list_voices
from antiphon.wire.events import Event, RequestError, SessionChange, TurnDetection, new_id

log = logging.getLogger(__name__)

_VOICE = "session.audio.output.voice"
PATIENCE = {"high": 0.75, "medium": 1.0, "low": 2.0}
IDLE_TIMEOUT_S = 10
_UNUSED = {"semantic_vad": {"silence_duration_ms", "threshold"}, "server_vad": {"eagerness"}}


class Session:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.id = new_id("sess")
        self.instructions = settings.instructions
        self.voice = models.voice
        self.voice_to_load: str | None = None
        self.turn_detection: TurnDetection | None = TurnDetection()
        self.sends_transcripts = True
        self.idle_prompt = settings.idle_prompt or wording(settings.language).idle_prompt
        self._models = models
        self._settings = settings
        self._language = settings.language

    @property
    def policy(self) -> Policy:
        detection = self.turn_detection
        if detection is None:
            return Policy(automatic=False, language=self._language)
        is_fixed = detection.type == "server_vad"
        return Policy(
            interruptible=detection.interrupt_response,
            patience=PATIENCE.get(detection.eagerness) or PATIENCE[self._settings.eagerness],
            fixed_wait_ms=detection.silence_duration_ms if is_fixed else None,
            consults=not is_fixed and self._settings.turn_detector is not None,
            language=self._language,
        )

    @property
    def speech_threshold(self) -> float:
        """At either end of its range, everything or nothing would be speech."""
        detection = self.turn_detection
        return (
            min(max(detection.threshold, 0.1), 0.95)
            if detection and detection.type == "server_vad"
            else SPEECH_ON
        )

    @property
    def idle_timeout_ms(self) -> float | None:
        """The client's, if it has given one or null. Otherwise the operator's."""
        detection, settings = self.turn_detection, self._settings
        if detection and "idle_timeout_ms" in detection.model_fields_set:
            return detection.idle_timeout_ms
        if settings.idle_timeout or settings.idle_prompt:
            return 1000 * (settings.idle_timeout or IDLE_TIMEOUT_S)
        return None

    def update(self, change: SessionChange) -> None:
        """All of the change, or none of it. A voice that has to be loaded waits for `load_voice`."""
        incoming, outgoing = change.audio.input, change.audio.output
        if "voice" in outgoing.model_fields_set:
            self._choose_voice(outgoing.voice or self._models.voice.name)
        if "instructions" in change.model_fields_set:
            self.instructions = change.instructions or ""
        if "turn_detection" in incoming.model_fields_set:
            self.turn_detection = incoming.turn_detection and self._merged(incoming.turn_detection)
        if "transcription" in incoming.model_fields_set:
            self.sends_transcripts = incoming.transcription is not None

    async def load_voice(self) -> None:
        if name := self.voice_to_load:
            try:
                self.voice = await self._models.load_voice(name)
            except AntiphonError as error:
                log.error("%s", error)
                self.voice_to_load = None
                message = f"The voice {name} could not be loaded. The server's log has the cause."
                raise RequestError("voice_unavailable", message, _VOICE) from error
            self.voice_to_load = None

    def describe(self) -> Event:
        pcm = {"type": "audio/pcm", "rate": 24000}
        detection = self.turn_detection
        transcription = {"model": self._models.stt.name, "language": self._language}
        return {
            "type": "realtime",
            "object": "realtime.session",
            "id": self.id,
            "model": self._models.llm.name,
            "instructions": self.instructions,
            "output_modalities": ["audio"],
            "tools": [],
            "audio": {
                "input": {
                    "format": pcm,
                    "transcription": transcription if self.sends_transcripts else None,
                    "turn_detection": detection.model_dump(exclude=_UNUSED[detection.type])
                    if detection
                    else None,
                },
                "output": {"format": pcm, "voice": self.voice.name, "speed": 1.0},
            },
        }

    def _merged(self, change: TurnDetection) -> TurnDetection:
        return (self.turn_detection or change).model_copy(update=change.model_dump(exclude_unset=True))

    def _choose_voice(self, name: str) -> None:
        """Only a listed voice: a caller's text is never taken for a path."""
        if voice := self._models.loaded_voice(name):
            self.voice, self.voice_to_load = voice, None
        elif any(entry.name == name for entry in list_voices()):
            self.voice_to_load = name
        else:
            raise RequestError("invalid_value", f"No voice is named {name}. See `antiphon voices`.", _VOICE)
