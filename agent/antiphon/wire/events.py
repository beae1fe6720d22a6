"""What a client may send, in OpenAI's Realtime protocol. Fields that change nothing here are ignored."""

import json
import secrets
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError, model_validator

LONGEST_TEXT = 16_000  # characters, in a message or in instructions

Event = dict[str, Any]
T = TypeVar("T")


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


class RequestError(Exception):
    """A client's event that is refused. The call goes on."""

    def __init__(self, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.param = param


def _unsupported(value: Any) -> Any:
    if value:
        raise ValueError("this server does not support it")
    return value


Text = Annotated[str, Field(max_length=LONGEST_TEXT)]
Name = Annotated[str, Field(min_length=1, max_length=128)]
Unsupported = Annotated[Any, AfterValidator(_unsupported)]  # ignoring it would change the result


class TurnDetection(BaseModel):
    type: Literal["semantic_vad", "server_vad"] = "semantic_vad"
    eagerness: Literal["auto", "low", "medium", "high"] = "auto"
    silence_duration_ms: int = Field(default=500, ge=0, le=10_000)
    threshold: float = Field(default=0.5, ge=0, le=1)
    idle_timeout_ms: int | None = Field(default=None, ge=1000, le=3_600_000)
    create_response: bool = True
    interrupt_response: bool = True

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, given: Any) -> Any:
        """Clients write null for what they leave out. Only for the idle timeout does it mean "none"."""
        if not isinstance(given, dict):
            return given
        return {
            name: value for name, value in given.items() if value is not None or name == "idle_timeout_ms"
        }


class AudioInput(BaseModel):
    turn_detection: TurnDetection | None = None
    transcription: dict[str, Any] | None = None


class AudioOutput(BaseModel):
    voice: Name | None = None
    speed: float = Field(default=1, ge=1, le=1)


class Audio(BaseModel):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class Options(BaseModel):
    instructions: Text | None = None
    output_modalities: list[Literal["audio"]] | None = None
    tools: Unsupported = None


class SessionChange(Options):
    """Only the fields that the client gave count; `null` clears one."""

    audio: Audio = Audio()


class ResponseOptions(Options):
    metadata: dict[str, str] | None = None
    conversation: Literal["auto"] | None = None
    input: Unsupported = None


class TextPart(BaseModel):
    type: Literal["input_text", "output_text", "text"]
    text: Text


class NewItem(BaseModel):
    type: Literal["message"]
    role: Literal["system", "user", "assistant"]
    content: list[TextPart] = Field(min_length=1, max_length=4)
    id: Name | None = None


class SessionUpdate(BaseModel):
    type: Literal["session.update"]
    session: SessionChange


class ItemCreate(BaseModel):
    type: Literal["conversation.item.create"]
    item: NewItem
    previous_item_id: Name | None = None


class ItemDelete(BaseModel):
    type: Literal["conversation.item.delete"]
    item_id: Name


class ResponseCreate(BaseModel):
    type: Literal["response.create"]
    response: ResponseOptions = ResponseOptions()


class Command(BaseModel):
    type: Literal[
        "antiphon.subscribe",
        "input_audio_buffer.clear",
        "input_audio_buffer.commit",
        "output_audio_buffer.clear",
        "response.cancel",
    ]
    response_id: Name | None = None


ClientEvent = SessionUpdate | ItemCreate | ItemDelete | ResponseCreate | Command
_CLIENT_EVENT: TypeAdapter[ClientEvent] = TypeAdapter(Annotated[ClientEvent, Field(discriminator="type")])


def parse_event(message: str | bytes) -> ClientEvent:
    return _parse(_CLIENT_EVENT, message, skip=1)


def parse_session(text: str | bytes) -> SessionChange:
    return _parse(TypeAdapter(SessionChange), text, skip=0)


def event_id_of(message: str | bytes) -> str | None:
    """The client's own id for a message that may be anything, to quote in an error."""
    try:
        return str(json.loads(message)["event_id"])[:512]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _parse(shape: TypeAdapter[T], text: str | bytes, skip: int) -> T:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        param = ".".join(map(str, fault["loc"][skip:]))[:200]
        message = f"{param}: {fault['msg']}" if param else fault["msg"]
        raise RequestError("invalid_value", message[:500], param or None) from error
