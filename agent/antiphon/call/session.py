"""One call's settings, which its client can change."""

import logging

from antiphon.call.models import Models
from antiphon.call.turns import Policy
from antiphon.errors import AntiphonError
from antiphon.settings import Settings
from antiphon.speak.catalogue import list_voices
from antiphon.wire.events import Event, RequestError, SessionChange, TurnDetection, new_id

log = logging.getLogger(__name__)

_VOICE = "session.audio.output.voice"
_PATIENCE = {"high": 0.75, "auto": 1.0, "medium": 1.0, "low": 2.0}


class Session:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.id = new_id("sess")
        self.instructions = settings.instructions
        self.voice = models.voice
        self.voice_to_load: str | None = None
        self.turn_detection: TurnDetection | None = TurnDetection()
        self.sends_transcripts = True
        self._models = models
        self._language = settings.language

    @property
    def policy(self) -> Policy:
        detection = self.turn_detection
        if detection is None:
            return Policy(automatic=False, language=self._language)
        return Policy(
            interruptible=detection.interrupt_response,
            patience=_PATIENCE[detection.eagerness],
            fixed_wait_ms=detection.silence_duration_ms if detection.type == "server_vad" else None,
            language=self._language,
        )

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
        unused = "eagerness" if detection and detection.type == "server_vad" else "silence_duration_ms"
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
                    "turn_detection": detection.model_dump(exclude={unused}) if detection else None,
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
