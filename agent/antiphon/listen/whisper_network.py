"""What Whisper's network has to do, on whichever device. It makes no choices of its own."""

from typing import Protocol

from antiphon.audio.pcm import Samples
from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.scheduler import Lane
from antiphon.listen.whisper_search import Search

SHORTEST_WINDOW_S = 8.0  # at 6 s telephone speech suffers, and below that Whisper loops
FULL_WINDOW_S = 30.0
MOST_ALIGNED_TOKENS = 64


class Network(Protocol):
    """A window is the audio followed by silence. It may be made longer than `window_s`."""

    def warm_up(self) -> None:
        """A first run is slow."""
        ...

    async def finish(self, search: Search, audio: Samples, window_s: float, lane: Lane) -> None:
        """Feed the search until it is done."""
        ...

    async def attention(self, tokens: list[int], audio: Samples, window_s: float, lane: Lane) -> Tensor:
        """Where the alignment heads look after each token: [head, token, 20 ms of the window]."""
        ...


def alignment_heads(checkpoint: Checkpoint) -> list[tuple[int, int]]:
    """The layer and head of each. A distilled model may still list those of layers that it has lost."""
    listed = checkpoint.settings("generation_config.json").get("alignment_heads") or []
    layers, heads = checkpoint.config["decoder_layers"], checkpoint.config["decoder_attention_heads"]
    return [(layer, head) for layer, head in listed if layer < layers and head < heads]
