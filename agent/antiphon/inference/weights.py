"""A checkpoint's tensors as the parts of a torch model, on one device and in one precision."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.inference.checkpoint import Checkpoint

Linear = Callable[[Tensor], Tensor]


class Weights:
    def __init__(self, checkpoint: Checkpoint, device: str, dtype: torch.dtype | None = None) -> None:
        self.checkpoint = checkpoint
        self.device = torch.device(device)
        self.dtype = dtype or (torch.bfloat16 if _has_bfloat16(self.device) else torch.float32)
        self.unused = set(checkpoint)

    def stored(self, name: str) -> Tensor:
        """As it is in the file, and mapped from there: what is never read costs no memory."""
        self.unused.discard(name)
        tensor: Tensor = self.checkpoint.as_stored(name, "pt")
        return tensor

    def __getitem__(self, name: str) -> Tensor:
        return self.place(self.stored(name))

    def place(self, tensor: Tensor) -> Tensor:
        # The compiler takes a parameter's shape as fixed.
        return torch.nn.Parameter(tensor.to(self.device, self.dtype).contiguous(), requires_grad=False)

    def linear(self, *names: str) -> Linear:
        """One layer, or several that take the same input as one. Either all have a bias or none has."""
        matrices = [self.stored(f"{name}.weight") for name in names]
        biases = [self.stored(f"{name}.bias") for name in names if f"{name}.bias" in self.checkpoint]
        return self.linear_from(lambda: torch.cat(matrices), torch.cat(biases) if biases else None)

    def linear_from(self, matrix: Callable[[], Tensor], bias: Tensor | None) -> Linear:
        """`matrix` makes the weight, [out, in], if it turns out to be needed."""
        placed_bias = None if bias is None else self.place(bias)
        return functools.partial(functional.linear, weight=self.place(matrix()), bias=placed_bias)

    def norm(self, name: str, epsilon: float) -> Callable[[Tensor], Tensor]:
        weight = self[f"{name}.weight"]
        return functools.partial(torch.rms_norm, normalized_shape=weight.shape, weight=weight, eps=epsilon)

    def finish(self, recipe: str) -> None:
        """Call once the model is built. `recipe` names its layers and their order, for whatever is cached."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The setting that the model's steps need."""
        with torch.inference_mode():
            yield


class SwiGlu:
    def __init__(self, weights: Weights, name: str) -> None:
        self._gate_and_up = weights.linear(f"{name}.gate_proj", f"{name}.up_proj")
        self._down = weights.linear(f"{name}.down_proj")

    def __call__(self, x: Tensor) -> Tensor:
        gate, up = self._gate_and_up(x).chunk(2, -1)
        return self._down(functional.silu(gate) * up)


def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
