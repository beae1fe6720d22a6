"""Choosing Whisper's tokens: greedy, with timestamps, one step at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint, Tensor
from antiphon.inference.decoder import Decoder

SECONDS_PER_TIMESTAMP = 0.02
NEAR_THE_END_S = 0.5  # Whisper, asked to go on from closer than this, repeats what it has said
MOST_TOKENS = 220
DECODER_ROOM = 256  # for those, the prompt and the context
_CONTEXT_TOKENS = 24
_TOKENS_PER_STEP = 16
_FULL_STOPS = (".", "?", "!", "。", "？", "！", " ?", " !")  # French puts a space before them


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
        self.zero_time = special["<|notimestamps|>"] + 1
        self.no_speech = self.zero_time - 2
        self.said_before = special["<|startofprev|>"]
        self.prompt = [special[name] for name in ("<|startoftranscript|>", *task)] + [self.zero_time]
        self.full_stops = [tokens[0] for tokens in map(self.encode, _FULL_STOPS) if len(tokens) == 1]
        suppressed = checkpoint.settings("generation_config.json").get("suppress_tokens") or []
        self.never = np.array([*suppressed, *range(self.end + 1, self.zero_time)])

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([token for token in tokens if token < self.end]))


@dataclass(frozen=True)
class Choice:
    token: int
    log_probability: float
    full_stop_probability: float


class Search:
    """The decoding of one window."""

    def __init__(
        self, decoder: Decoder, vocabulary: Vocabulary, seconds: float, most_characters: float
    ) -> None:
        self.choices: list[Choice] = []
        self.covered_s = 0.0  # how far the last closing timestamp reached
        self.no_speech = 0.0
        self.done = False
        self._decoder = decoder
        self._vocabulary = vocabulary
        self._seconds = seconds
        self._most_characters = most_characters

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

    def begin(self, before: str, guess: str) -> None:
        """Check the guess in one pass, and keep it as far as we would have chosen the same."""
        vocabulary = self._vocabulary
        context = [vocabulary.said_before, *vocabulary.encode(before)[-_CONTEXT_TOKENS:]] if before else []
        prompt, guessed = vocabulary.prompt, vocabulary.encode(guess)[:MOST_TOKENS]
        logits = self._decoder.feed([*context, *prompt, *guessed], scored=len(prompt) + len(guessed))
        self.no_speech = float(_softmax(logits[0])[self._vocabulary.no_speech])
        for row, token in zip(logits[len(prompt) - 1 :], [*guessed, None], strict=True):
            if self._choose(row) != token or self.done:
                break
        self._decoder.rewind(len(context) + len(prompt) + len(self.choices) - 1)

    def advance(self) -> None:
        for _ in range(_TOKENS_PER_STEP):
            if not self.done:
                self._choose(self._decoder.feed([self.choices[-1].token])[0])

    def _choose(self, logits: Tensor) -> int:
        end, zero = self._vocabulary.end, self._vocabulary.zero_time
        before, last = [zero, zero, *self.tokens][-2:]
        just_closed = last >= zero > before
        logits[self._vocabulary.never] = -np.inf
        logits[zero : zero + round(self.covered_s / SECONDS_PER_TIMESTAMP)] = -np.inf
        if last >= zero:  # timestamps come in pairs, one closing and one opening, with text between
            logits[slice(end) if just_closed else slice(zero, None)] = -np.inf
        probabilities = _softmax(logits)

        token = int(probabilities[:zero].argmax())
        probability = float(probabilities[token])
        if (any_time := float(probabilities[zero:].sum())) > probability:
            token, probability = zero + int(probabilities[zero:].argmax()), any_time
            if not just_closed:
                self.covered_s = (token - zero) * SECONDS_PER_TIMESTAMP
                self.done = self.covered_s > self._seconds - NEAR_THE_END_S
        elif token == end and last < end:  # no timestamp at all: the text is for the whole window
            self.covered_s = self._seconds
        full_stop = float(probabilities[self._vocabulary.full_stops].sum())
        self.choices.append(Choice(token, math.log(probability), full_stop))
        self.done = self.done or token == end or self.overran or self.out_of_room
        return token


def _softmax(logits: Tensor) -> Tensor:
    weights: Tensor = np.exp(logits - logits.max())
    weights /= weights.sum()
    return weights
