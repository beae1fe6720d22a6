"""Everything an operator can set: as an option, an `ANTIPHON_*` variable, or an argument of `serve`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, IPvAnyAddress, SkipValidation, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from antiphon.errors import AntiphonError
from antiphon.speak.voice import MOST_GUIDANCE, MOST_STEPS, Sampling, VoiceOptions
from antiphon.think.plugin import Plugin, import_plugin

# Told that it is an assistant, the small default model mostly apologises.
INSTRUCTIONS = (
    "You are Antiphon, a cheerful and knowledgeable friend on a voice call. "
    "Give short, direct answers of one or two sentences, without lists."
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ANTIPHON_", env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8080, ge=0, le=65535, description="The port to listen on; 0 takes a free one.")
    stt: str = Field("openai/whisper-base", description="A Whisper model: a hub name or a folder.")
    llm: SkipValidation[str | Plugin] = Field(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        description="A hub name or folder, an OpenAI-compatible base URL, or module:name.",
    )
    llm_model: str | None = Field(None, description="The model to ask an OpenAI-compatible server for.")
    drafts: bool | None = Field(
        None,
        description="Ask the LLM before the turn is surely over. By default only a local model "
        "or a server on loopback is asked.",
    )
    context_tokens: int = Field(2048, ge=64, description="Keep at least this much of the conversation.")
    voice: str | None = Field(None, description="A name from `antiphon voices`, or a voice file.")
    vibevoice_model: str = Field(
        VoiceOptions.vibevoice_model,
        description="The model for VibeVoice voices: a hub name or a folder.",
    )
    solver: Literal["sde", "ode"] = Field(Sampling.solver, description="VibeVoice's solver: sde or ode.")
    steps: int = Field(Sampling.steps, ge=1, le=MOST_STEPS, description="VibeVoice's solver steps a frame.")
    guidance: float = Field(
        Sampling.guidance, gt=0, le=MOST_GUIDANCE, description="How closely VibeVoice follows text and voice."
    )
    seed: int | None = Field(None, ge=0, description="Makes VibeVoice say the same text the same way.")
    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        "auto", description="Where the models run: auto, cpu, cuda, or mps for VibeVoice."
    )
    language: str = Field("en", description="The language that callers speak, as a Whisper code.")
    instructions: str = Field(INSTRUCTIONS, description="The system prompt.")
    greeting: str | None = Field(None, description="What the agent says as a call begins.")
    max_calls: int = Field(8, ge=1, description="Refuse calls beyond this many at once.")
    max_streams: int = Field(8, ge=1, description="Refuse speech without a call beyond this many at once.")
    ice_address: IPvAnyAddress | None = Field(None, description="Use only this local address for media.")
    eagerness: Literal["low", "medium", "high"] = Field(
        "medium", description="How soon a pause ends the caller's turn: low, medium or high."
    )
    turn_detector: Annotated[
        Callable[..., Any] | None,
        BeforeValidator(lambda given: import_plugin(given) if isinstance(given, str) else given),
    ] = Field(
        None, description="Your own function from a pause to the wait that ends the turn, as module:name."
    )
    idle_prompt: str | None = Field(None, description="What the agent says to a caller who stays silent.")
    idle_timeout: float | None = Field(
        None, ge=1, le=3600, description="Seconds of silence before that; 10 if there is only --idle-prompt."
    )
    silence_limit: float = Field(
        300,
        ge=0,
        description="End a call after this many seconds without a word from the caller; 0 never does.",
    )

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.solver, self.steps, self.guidance, self.seed)

    @property
    def voice_options(self) -> VoiceOptions:
        return VoiceOptions(
            self.vibevoice_model, self.device, self.max_calls + self.max_streams, self.sampling
        )


def read_settings(**given: Any) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        raise AntiphonError(
            f"Bad value for --{name.replace('_', '-')} (ANTIPHON_{name.upper()}): {fault['msg']}."
        ) from error
