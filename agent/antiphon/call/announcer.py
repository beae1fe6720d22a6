"""What happens in a call, told as OpenAI Realtime events."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from antiphon.think.history import Item
from antiphon.wire.events import Event, RequestError, new_id

CancelReason = Literal["turn_detected", "client_cancelled"]


@dataclass
class Response:
    """A reply as the client knows it."""

    metadata: dict[str, str] | None
    id: str = field(default_factory=lambda: new_id("resp"))
    item: Item = field(default_factory=lambda: Item(new_id("item"), "assistant", "", spoken=True))
    previous_item_id: str | None = None
    audible: bool = False


class Announcer:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self.sends_extras = False  # strict clients hang up on an event that they don't know
        self._send = send

    def send(self, kind: str, **fields: Any) -> None:
        if self.sends_extras or not kind.startswith("antiphon."):
            self._send({"type": kind, "event_id": new_id("event"), **fields})

    def refusal(self, error: RequestError, event_id: str | None) -> None:
        details = {"code": error.code, "message": str(error), "param": error.param, "event_id": event_id}
        self.send("error", error={"type": "invalid_request_error", **details})

    def fault(self, code: str, message: str, event_id: str | None = None) -> None:
        details = {"code": code, "message": message, "param": None, "event_id": event_id}
        self.send("error", error={"type": "server_error", **details})

    def item_added(self, item: Item, previous_item_id: str | None) -> None:
        for kind in ("conversation.item.added", "conversation.item.done"):
            self.send(kind, item=_describe_item(item, "completed"), previous_item_id=previous_item_id)

    def transcript(self, item: Item, seconds: float) -> None:
        kind, where = "conversation.item.input_audio_transcription", {"item_id": item.id, "content_index": 0}
        self.send(f"{kind}.delta", **where, delta=item.text)
        self.send(
            f"{kind}.completed", **where, transcript=item.text, usage={"type": "duration", "seconds": seconds}
        )

    def response_began(self, response: Response) -> None:
        item: Event = _describe_item(response.item, "in_progress") | {"content": []}
        self.send("response.created", response=_describe_response(response, "in_progress", None, []))
        self.send("response.output_item.added", response_id=response.id, output_index=0, item=item)
        self.send("conversation.item.added", item=item, previous_item_id=response.previous_item_id)
        self.send(
            "response.content_part.added", **_part_of(response), part={"type": "audio", "transcript": ""}
        )

    def words_heard(self, response: Response, text: str) -> None:
        self.send("response.output_audio_transcript.delta", **_part_of(response), delta=text)

    def response_ended(self, response: Response, cancelled: CancelReason | None, failure: str | None) -> None:
        details: Event | None = None
        if cancelled:
            details = {"type": "cancelled", "reason": cancelled}
        elif failure:
            details = {
                "type": "failed",
                "error": {"type": "server_error", "code": "reply_failed", "message": failure},
            }
            self.fault("reply_failed", failure)
        text, part = response.item.text, _part_of(response)
        item = _describe_item(response.item, "incomplete" if details else "completed")
        self.send("response.output_audio.done", **part)
        self.send("response.output_audio_transcript.done", **part, transcript=text)
        self.send("response.content_part.done", **part, part={"type": "audio", "transcript": text})
        self.send("response.output_item.done", response_id=response.id, output_index=0, item=item)
        self.send("conversation.item.done", item=item, previous_item_id=response.previous_item_id)
        status = details["type"] if details else "completed"
        self.send("response.done", response=_describe_response(response, status, details, [item]))
        if response.audible:
            self.send(f"output_audio_buffer.{'cleared' if cancelled else 'stopped'}", response_id=response.id)


def _part_of(response: Response) -> Event:
    return {"response_id": response.id, "item_id": response.item.id, "output_index": 0, "content_index": 0}


def _describe_item(item: Item, status: str) -> Event:
    side = "output" if item.role == "assistant" else "input"
    audio = {"type": f"{side}_audio", "transcript": item.text}
    return {
        "id": item.id,
        "object": "realtime.item",
        "type": "message",
        "role": item.role,
        "status": status,
        "content": [audio if item.spoken else {"type": f"{side}_text", "text": item.text}],
    }


def _describe_response(response: Response, status: str, details: Event | None, output: list[Event]) -> Event:
    # Nothing here is billed, but clients insist on these keys.
    usage: Event = dict.fromkeys(("total_tokens", "input_tokens", "output_tokens"), 0)
    return {
        "id": response.id,
        "object": "realtime.response",
        "status": status,
        "status_details": details,
        "metadata": response.metadata,
        "output": output,
        "output_modalities": ["audio"],
        "usage": usage | {"input_token_details": {}, "output_token_details": {}},
    }
