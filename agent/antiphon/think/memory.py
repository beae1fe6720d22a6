"""What to tell a user whose GPU is too small."""

import contextlib
from collections.abc import Iterator

import torch

from antiphon.errors import AntiphonError


@contextlib.contextmanager
def enough_memory(needs: str = "") -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise AntiphonError(
            f"The GPU has too little free memory for the LLM{needs}. "
            "Lower --max-calls or --context-tokens, choose a smaller --llm, or use --device cpu."
        ) from error
