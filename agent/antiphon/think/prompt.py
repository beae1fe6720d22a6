"""From messages to tokens and back. transformers does this too, but takes seconds to import."""

import json
import re
import time
from collections.abc import Sequence
from typing import NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint
from antiphon.think.llm import Message, Role

_TRAINING_MARKS = re.compile(r"\{%(-?)\s*(?:end)?generation\s*(-?)%\}")


class Prompter:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.tokenizer = checkpoint.tokenizer()
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        settings = checkpoint.settings("special_tokens_map.json") | checkpoint.settings(
            "tokenizer_config.json"
        )
        self._named_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        self._template = _load_template(checkpoint, settings.get("chat_template"))
        added = self.tokenizer.get_added_tokens_decoder().values()
        self._control = re.compile("|".join(re.escape(t.content) for t in added if t.special) or "$^")

        ends = [self.tokenizer.token_to_id(self._named_tokens.get("eos_token", ""))]
        for config in (checkpoint.config, checkpoint.settings("generation_config.json")):
            listed = config.get("eos_token_id")
            ends += listed if isinstance(listed, list) else [listed]
        self.end_tokens = frozenset(ends) - {None}

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The tokens after which the assistant's reply begins."""
        plain = [
            Message(role=message["role"], content=self._as_text(message["content"])) for message in messages
        ]
        try:
            prompt = self._render(plain)
        except jinja2.TemplateError:
            prompt = self._render(_user_first(plain))
        if prompt.rstrip().endswith("<think>"):  # the reasoning would come with no tag, and be spoken
            prompt += "\n</think>\n\n"
        return list(self.tokenizer.encode(prompt, add_special_tokens=False).ids)

    def _render(self, messages: Sequence[Message]) -> str:
        return self._template.render(
            messages=messages, add_generation_prompt=True, enable_thinking=False, **self._named_tokens
        )

    def _as_text(self, content: str) -> str:
        """Break up anything that would be read as a control token, and so could end a message."""
        return self._control.sub(lambda match: f"{match[0][:1]}\u200b{match[0][1:]}", content)


def _user_first(messages: Sequence[Message]) -> list[Message]:
    """For templates that refuse a system role, or a greeting before the user's first words."""
    folded = [Message(role="user", content="")]
    for message in messages:
        role: Role = "assistant" if message["role"] == "assistant" else "user"
        if role == folded[-1]["role"]:
            folded[-1]["content"] = f"{folded[-1]['content']}\n\n{message['content']}".strip()
        else:
            folded.append(Message(role=role, content=message["content"]))
    return folded


def _load_template(checkpoint: Checkpoint, source: str | list[dict[str, str]] | None) -> jinja2.Template:
    if (file := checkpoint.folder / "chat_template.jinja").is_file():
        source = file.read_text("utf-8")
    if isinstance(source, list):
        source = {entry["name"]: entry["template"] for entry in source}.get("default")
    if not source:
        raise AntiphonError(
            f"The model in {checkpoint.folder} has no chat template. Choose an instruct model."
        )
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False} | options
    )
    environment.globals |= {"raise_exception": _refuse, "strftime_now": time.strftime}
    return environment.from_string(_TRAINING_MARKS.sub(r"{#\1 \2#}", source))


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
