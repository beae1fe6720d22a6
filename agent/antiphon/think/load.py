"""From the `--llm` setting to a back end."""

import asyncio
import math
import re

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.inference.llama_shape import LlamaShape, llama_shape
from antiphon.think.llama import LlamaContext
from antiphon.think.llm import LLM
from antiphon.think.local import MOST_REPLY_TOKENS, LocalLLM, Runner, opening
from antiphon.think.plugin import Plugin, PluginLLM, import_plugin
from antiphon.think.prompt import Prompter
from antiphon.think.turns import InTurns

_URL = re.compile(r"https?://", re.IGNORECASE)
_PLUGIN = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def is_local_model(llm: str | Plugin) -> bool:
    return isinstance(llm, str) and not _URL.match(llm) and not _PLUGIN.fullmatch(llm)


def load_llm(
    llm: str | Plugin,
    *,
    model: str | None,
    instructions: str,
    kept_tokens: int,
    device: str = "cpu",
    calls: int = 1,
) -> LLM:
    """`device` is cpu or cuda, and `calls` is the most at once. Only a local model takes notice of them."""
    if not isinstance(llm, str):
        return PluginLLM(llm)
    if is_local_model(llm):
        return load_local(llm, instructions, kept_tokens, device, calls)
    if _PLUGIN.fullmatch(llm):
        return PluginLLM(import_plugin(llm))
    from antiphon.think.remote import RemoteLLM

    remote = RemoteLLM(llm, model or "")
    asyncio.run(remote.check())
    return remote


def load_local(
    name: str, instructions: str, kept_tokens: int, device: str = "cpu", calls: int = 1
) -> LocalLLM:
    checkpoint = Checkpoint(fetch_model(name))
    prompter, shape = Prompter(checkpoint), llama_shape(checkpoint.config)
    runner: Runner
    if shape and device != "cpu":
        from antiphon.inference.weights import Weights
        from antiphon.think.batches import InBatches

        # Every call's cache is set aside at the start, so it is no larger than a conversation needs.
        needed = len(prompter.encode(opening(instructions))) + kept_tokens * 11 // 8 + MOST_REPLY_TOKENS
        runner = InBatches(Weights(checkpoint, device), shape, calls, 1024 * max(4, math.ceil(needed / 1024)))
    else:
        room = max(8192, 4 * kept_tokens)  # what is not filled costs no memory
        runner = _in_turns(checkpoint, shape, room, device)
    return LocalLLM(name, prompter, runner, instructions)


def _in_turns(checkpoint: Checkpoint, shape: LlamaShape | None, room: int, device: str) -> InTurns:
    tokens_per_step = 24 if device == "cpu" else 256
    if shape:
        return InTurns(LlamaContext.load(checkpoint, shape, room), tokens_per_step)
    from antiphon.think.any_model import TransformersContext

    return InTurns(TransformersContext.load(checkpoint, room, device), tokens_per_step)
