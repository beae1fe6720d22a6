"""From the `--llm` setting to a back end."""

import asyncio
import re

from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.inference.llama_shape import llama_shape
from antiphon.think.context import Context
from antiphon.think.llama import LlamaContext
from antiphon.think.llm import LLM
from antiphon.think.local import LocalLLM
from antiphon.think.plugin import Plugin, PluginLLM, import_plugin
from antiphon.think.prompt import Prompter

_URL = re.compile(r"https?://", re.IGNORECASE)
_PLUGIN = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def is_local_model(llm: str | Plugin) -> bool:
    return isinstance(llm, str) and not _URL.match(llm) and not _PLUGIN.fullmatch(llm)


def load_llm(llm: str | Plugin, *, model: str | None, instructions: str, kept_tokens: int) -> LLM:
    if not isinstance(llm, str):
        return PluginLLM(llm)
    if is_local_model(llm):
        return load_local(llm, instructions, kept_tokens)
    if _PLUGIN.fullmatch(llm):
        return PluginLLM(import_plugin(llm))
    from antiphon.think.remote import RemoteLLM

    remote = RemoteLLM(llm, model or "")
    asyncio.run(remote.check())
    return remote


def load_local(name: str, instructions: str, kept_tokens: int) -> LocalLLM:
    checkpoint = Checkpoint(fetch_model(name))
    prompter = Prompter(checkpoint)
    room = max(8192, 4 * kept_tokens)  # what is not filled costs no memory
    context: Context
    if shape := llama_shape(checkpoint.config):
        context = LlamaContext.load(checkpoint, shape, room)
    else:
        from antiphon.think.any_model import TransformersContext

        context = TransformersContext.load(checkpoint, room)
    return LocalLLM(name, prompter, context, instructions)
