"""Whisper on a window little longer than the speech, with the guards that this needs."""

import math
import re
import statistics
from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz

from antiphon.audio.pcm import LISTEN_RATE, Samples
from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.inference.scheduler import Lane
from antiphon.listen.stt import Span, Transcript
from antiphon.listen.whisper_align import find_spans
from antiphon.listen.whisper_network import (
    FULL_WINDOW_S,
    MOST_ALIGNED_TOKENS,
    SHORTEST_WINDOW_S,
    Network,
    alignment_heads,
)
from antiphon.listen.whisper_onnx import OnnxNetwork
from antiphon.listen.whisper_search import NEAR_THE_END_S, Search, Vocabulary

MOST_CHARACTERS_A_SECOND = 28
ROOMIER_S = 4.0  # this much more window ends most loops, at a quarter of the full window's cost
SAME_WORDS = 70  # percent of their letters
_LOOP = re.compile(r"(.{1,60}?)\1{2,}.{0,60}$", re.DOTALL)
_REPEAT = re.compile(r"(.{8,}?)\1|(.{2,7}?)\2{4}")
_RECENT_CHARACTERS = 400
_MORE_THAN_PUNCTUATION = re.compile(r"[^\s.,;:!?…。，！？-]")


class Whisper:
    def __init__(self, name: str, language: str = "en", device: str = "cpu") -> None:
        checkpoint = Checkpoint(fetch_model(name))
        if checkpoint.config.get("model_type") != "whisper":
            raise AntiphonError(f"{name} is not a Whisper model. Try --stt openai/whisper-base.")
        self.name = name
        self.vocabulary = Vocabulary(checkpoint, language)
        self._can_align = bool(alignment_heads(checkpoint))
        self.network: Network
        if device == "cuda":
            from antiphon.listen.whisper_batches import TorchNetwork

            self.network = TorchNetwork(checkpoint, self.vocabulary, device)
        else:
            self.network = OnnxNetwork(checkpoint, self.vocabulary)
        self.network.warm_up()

    async def transcribe(
        self, audio: Samples, lane: Lane, *, before: str = "", guess: str = ""
    ) -> Transcript:
        seconds = len(audio) / LISTEN_RATE

        async def search_in(window_s: float, before: str) -> Search:
            search = Search(self.vocabulary, seconds, MOST_CHARACTERS_A_SECOND * (seconds + 1), before, guess)
            await self.network.finish(search, audio, window_s, lane)
            return search

        first_window_s = min(max(SHORTEST_WINDOW_S, seconds + 0.5), FULL_WINDOW_S)
        search = await search_in(first_window_s, before)
        for window_s in sorted({min(first_window_s + ROOMIER_S, FULL_WINDOW_S), FULL_WINDOW_S}):
            # People repeat themselves too: a repeat that is in the guess has been checked before.
            if search.overran or _repeats(before + search.text) > _repeats(before + guess):
                search = await search_in(window_s, before="")
        if search.out_of_room and not _repeats(search.text) and seconds > 2:
            first, second = np.array_split(audio, 2)
            transcript = await self.transcribe(first, lane, before=before)
            return transcript + await self.transcribe(second, lane, before=before + transcript.text)
        transcript = self._read(search)

        # Whisper may stop at a pause as if the audio ended there.
        if 0 < search.covered_s < seconds - NEAR_THE_END_S and not (search.overran or search.out_of_room):
            unread = audio[round(search.covered_s * LISTEN_RATE) :]
            rest = await self.transcribe(unread, lane, before=before + transcript.text)
            if not _says_again(transcript.text, rest.text):  # or only the timestamp was early
                return transcript + rest
        return transcript

    async def align(self, words: Sequence[str], audio: Samples, lane: Lane) -> list[Span]:
        if not (self._can_align and words):
            return []
        vocabulary = self.vocabulary
        tokens = [*vocabulary.prompt[:-1], vocabulary.no_timestamps]
        rows, lengths = [], [0] * len(words)  # of the tokens that have a sound
        for index, word in enumerate(words):
            for token in vocabulary.encode(word)[: MOST_ALIGNED_TOKENS - len(tokens)]:
                if _MORE_THAN_PUNCTUATION.search(vocabulary.decode([token])):
                    rows.append(len(tokens) - 1)
                    lengths[index] += 1
                tokens.append(token)
        # Tokens that are given can't loop, so the window may be as short as the audio.
        attention = await self.network.attention(tokens, audio, len(audio) / LISTEN_RATE + 0.5, lane)
        read = max((index + 1 for index, length in enumerate(lengths) if length), default=0)
        return await lane.run(find_spans, attention[:, [*rows, len(tokens) - 1]], lengths[:read], audio)

    def _read(self, search: Search) -> Transcript:
        if not re.search(r"\w", search.text) or _invented(search):
            return Transcript("")
        if search.overran or search.out_of_room:
            return Transcript(_LOOP.sub(r"\1", search.text), doubt=math.inf)
        pieces = [self.vocabulary.decode([token]) for token in search.tokens]
        words = [index for index, piece in enumerate(pieces) if _MORE_THAN_PUNCTUATION.search(piece)]
        return Transcript(search.text, search.choices[words[-1] + 1].full_stop_probability, _doubt(search))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def _says_again(text: str, rest: str) -> bool:
    """Heard without its start, "iced coffee" comes out as "next coffee". Figures must match exactly."""
    again = _letters(rest)
    likeness = fuzz.ratio(_letters(text)[-len(again) :], again) if again else 100
    return likeness >= (100 if re.search(r"\d", again) else SAME_WORDS)


def _repeats(text: str) -> int:
    return len(_REPEAT.findall(_letters(text[-_RECENT_CHARACTERS:])))


def _invented(search: Search) -> bool:
    """Whisper puts words to any noise, but then doubts both the words and that there was speech."""
    return search.no_speech > 0.3 and _doubt(search) > 1.75


def _doubt(search: Search) -> float:
    return search.no_speech - statistics.fmean(choice.log_probability for choice in search.choices)
