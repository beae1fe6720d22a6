"""Choosing Whisper's tokens: greedy, with timestamps, one step at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint, Tensor

SECONDS_PER_TIMESTAMP = 0.02
NEAR_THE_END_S = 0.5  # Whisper, asked to go on from closer than this, repeats what it has said
MOST_TOKENS = 220
DECODER_ROOM = 256  # for those, the prompt and the context
_CONTEXT_TOKENS = 24
_FULL_STOPS = (
    ".",
    "?",
    "!",
    "。",
    "？",
    "！",
    "؟",
    "।",
    " ?",
    " !",
)  # French has a space first


class Vocabulary:
    """The tokens that have a role."""

    def __init__(self, checkpoint: Checkpoint, language: str) -> None:
        self._tokenizer = checkpoint.tokenizer()
        ids = self._tokenizer.get_added_tokens_decoder()
        special = {token.content: number for number, token in ids.items()}
        multilingual = checkpoint.config["vocab_size"] >= 51865
        if f"<|{language}|>" not in special or not (multilingual or language == "en"):
            raise AntiphonError(
                f"This Whisper model has no language {language!r}. Give a code such as en, fr or zh, "
                "and for anything but en a multilingual model."
            )
        task = [f"<|{language}|>", "<|transcribe|>"] if multilingual else []
        self.end = special["<|endoftext|>"]
        self.no_timestamps = special["<|notimestamps|>"]
        self.zero_time = self.no_timestamps + 1
        self.no_speech = self.zero_time - 2
        self.said_before = special["<|startofprev|>"]
        self.prompt = [special[name] for name in ("<|startoftranscript|>", *task)] + [self.zero_time]
        self.full_stops = [tokens[0] for tokens in map(self.encode, _FULL_STOPS) if len(tokens) == 1]
        suppressed = checkpoint.settings("generation_config.json").get("suppress_tokens") or []
        self.allowed = np.isin(np.arange(self.end), suppressed, invert=True).astype(np.float32)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([token for token in tokens if token < self.end]))

    def condense(self, probabilities: Any, allowed: Any, full_stops: Any, library: Any) -> Any:
        """All that a search needs of the last axis, so that little has to leave a GPU.

        `library` is numpy or torch, and the other arguments are its arrays.
        """
        text = probabilities[..., : self.end] * allowed
        facts = [text.argmax(-1), library.amax(text, -1), text.sum(-1), text[..., full_stops].sum(-1)]
        facts += [probabilities[..., self.end], probabilities[..., self.no_speech]]
        return library.concatenate([library.stack(facts, -1), probabilities[..., self.zero_time :]], -1)


_NO_SPEECH, _FIRST_TIME = 5, 6  # places in a condensed row


@dataclass(frozen=True)
class Feed:
    """Tokens for the decoder, from position `at`. What follows those from `scored_from` on is wanted."""

    at: int
    tokens: list[int]
    scored_from: int = 0


@dataclass(frozen=True)
class Choice:
    token: int
    log_probability: float
    full_stop_probability: float


class Search:
    """The decoding of one window. A network runs its `feed` and has it `take` the result, until `done`."""

    def __init__(
        self, vocabulary: Vocabulary, seconds: float, most_characters: float, before: str, guess: str
    ) -> None:
        self.choices: list[Choice] = []
        self.covered_s = 0.0  # how far the last closing timestamp reached
        self.no_speech = 0.0
        self.done = False
        self._vocabulary = vocabulary
        self._seconds = seconds
        self._most_characters = most_characters
        context = [vocabulary.said_before, *vocabulary.encode(before)[-_CONTEXT_TOKENS:]] if before else []
        self._opening = len(context) + len(vocabulary.prompt)
        self.feed = Feed(
            0, context + vocabulary.prompt + vocabulary.encode(guess)[:MOST_TOKENS], len(context)
        )

    @property
    def tokens(self) -> list[int]:
        return [choice.token for choice in self.choices]

    @property
    def text(self) -> str:
        return self._vocabulary.decode(self.tokens)

    @property
    def overran(self) -> bool:
        """More text than anyone says in this time. Tokens would mislead: some letters take three."""
        return len(self.text) > self._most_characters

    @property
    def out_of_room(self) -> bool:
        return len(self.choices) >= MOST_TOKENS

    def take(self, rows: Iterable[Tensor]) -> None:
        """Condensed rows, of which a guess's last may be missing. It is kept as far as we choose the same."""
        rows = iter(rows)
        if not self.choices:
            unchosen = [next(rows) for _ in self._vocabulary.prompt[1:]]
            self.no_speech = float(unchosen[0][_NO_SPEECH])
        for guessed, row in zip([*self.feed.tokens[self._opening :], None], rows, strict=False):
            if self._choose(row) != guessed or self.done:
                break
        self.feed = Feed(self._opening + len(self.choices) - 1, [self.choices[-1].token])

    def _choose(self, row: Tensor) -> int:
        end, zero = self._vocabulary.end, self._vocabulary.zero_time
        word, word_weight, any_word, full_stop, end_weight = row[:_NO_SPEECH].tolist()
        earliest = round(self.covered_s / SECONDS_PER_TIMESTAMP)
        times = row[_FIRST_TIME + earliest :]
        any_time = float(times.sum())
        # Timestamps come in pairs, one closing and one opening, with text between.
        before, last = [zero, zero, *(choice.token for choice in self.choices[-2:])][-2:]
        just_closed = last >= zero > before
        if just_closed:
            word_weight = any_word = full_stop = 0.0
        elif last >= zero:
            any_time = 0.0

        token, weight = (int(word), word_weight) if word_weight >= end_weight else (end, end_weight)
        if any_time > weight:
            token, weight = zero + earliest + int(times.argmax()), any_time
            if not just_closed:
                self.covered_s = (token - zero) * SECONDS_PER_TIMESTAMP
                self.done = self.covered_s > self._seconds - NEAR_THE_END_S
        elif token == end and last < end:  # no timestamp at all: the text is for the whole window
            self.covered_s = self._seconds
        total = any_word + end_weight + any_time
        self.choices.append(Choice(token, math.log(weight / total), full_stop / total))
        self.done = self.done or token == end or self.overran or self.out_of_room
        return token
