"""Whisper on a window little longer than the speech, with the guards that this needs."""

import math
import re
import statistics

import numpy as np

from antiphon.audio.pcm import LISTEN_RATE, Samples, silence
from antiphon.errors import AntiphonError
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.convert import converted
from antiphon.inference.decoder import Decoder
from antiphon.inference.download import fetch_model
from antiphon.inference.runtime import RunOptions, abandonable, open_session
from antiphon.inference.scheduler import Lane
from antiphon.listen.mel import FRAMES_PER_SECOND, LogMel
from antiphon.listen.stt import Transcript
from antiphon.listen.whisper_graph import build_whisper
from antiphon.listen.whisper_search import DECODER_ROOM, NEAR_THE_END_S, Search, Vocabulary

SHORTEST_WINDOW_S = 8.0  # at 6 s telephone speech suffers, and below that Whisper loops
FULL_WINDOW_S = 30.0
MOST_CHARACTERS_A_SECOND = 28
_LOOP = re.compile(r"(.{1,60}?)\1{2,}.{0,60}$", re.DOTALL)
_REPEAT = re.compile(r"(.{8,}?)\1|(.{2,7}?)\2{4}")
_RECENT_CHARACTERS = 400
_MORE_THAN_PUNCTUATION = re.compile(r"[^\s.,;:!?…。，！？-]")


class Whisper:
    def __init__(self, name: str, language: str = "en") -> None:
        checkpoint = Checkpoint(fetch_model(name))
        if checkpoint.config.get("model_type") != "whisper":
            raise AntiphonError(f"{name} is not a Whisper model. Try --stt openai/whisper-base.")
        self.name = name
        self.vocabulary = Vocabulary(checkpoint, language)
        graphs = converted(checkpoint.folder, "whisper-1", lambda folder: build_whisper(checkpoint, folder))
        self._mel = LogMel(checkpoint.config["num_mel_bins"])
        self._encoder = open_session(graphs / "encoder.onnx")
        self._decoder = open_session(graphs / "decoder.onnx")
        self.encode(silence(0), SHORTEST_WINDOW_S).feed(self.vocabulary.prompt)  # a first run is slow

    async def transcribe(
        self, audio: Samples, lane: Lane, *, before: str = "", guess: str = ""
    ) -> Transcript:
        seconds = len(audio) / LISTEN_RATE

        async def search_in(window_s: float, before: str) -> Search:
            with abandonable() as options:
                decoder = await lane.run(self.encode, audio, window_s, options)
            search = Search(decoder, self.vocabulary, seconds, MOST_CHARACTERS_A_SECOND * (seconds + 1))
            await lane.run(search.begin, before, guess)
            while not search.done:
                await lane.run(search.advance)
            return search

        search = await search_in(min(max(SHORTEST_WINDOW_S, seconds + 0.5), FULL_WINDOW_S), before)
        # People repeat themselves too: a repeat that is in the guess has been checked before.
        if search.overran or _repeats(before + search.text) > _repeats(before + guess):
            search = await search_in(FULL_WINDOW_S, before="")
        if search.out_of_room and not _repeats(search.text) and seconds > 2:
            first, second = np.array_split(audio, 2)
            transcript = await self.transcribe(first, lane, before=before)
            return transcript + await self.transcribe(second, lane, before=before + transcript.text)
        transcript = self._read(search)

        # Whisper may stop at a pause as if the audio ended there.
        if 0 < search.covered_s < seconds - NEAR_THE_END_S and not (search.overran or search.out_of_room):
            unread = audio[round(search.covered_s * LISTEN_RATE) :]
            rest = await self.transcribe(unread, lane, before=before + transcript.text)
            if not _letters(transcript.text).endswith(_letters(rest.text)):  # or only the timestamp was early
                return transcript + rest
        return transcript

    def encode(self, audio: Samples, window_s: float, options: RunOptions | None = None) -> Decoder:
        """A decoder that attends to `audio`."""
        mel = self._mel(audio, 2 * math.ceil(window_s * FRAMES_PER_SECOND / 2))
        names = [output.name for output in self._encoder.get_outputs()]
        encoded = self._encoder.run(names, {"mel": mel[None]}, options)
        return Decoder(self._decoder, DECODER_ROOM, dict(zip(names, encoded, strict=True)))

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


def _repeats(text: str) -> int:
    return len(_REPEAT.findall(_letters(text[-_RECENT_CHARACTERS:])))


def _invented(search: Search) -> bool:
    """Whisper puts words to any noise, but then doubts both the words and that there was speech."""
    return search.no_speech > 0.3 and _doubt(search) > 1.75


def _doubt(search: Search) -> float:
    return search.no_speech - statistics.fmean(choice.log_probability for choice in search.choices)
