"""Word errors of a call's listener beside stock Whisper with 30 s windows: `python -m bench.word_errors`."""

import asyncio

import jiwer
import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import FRAME_MS, LISTEN_RATE, Framer, samples_in, silence
from antiphon.inference.scheduler import Scheduler, Urgency
from antiphon.listen.listener import Listener
from antiphon.listen.silero import Silero
from antiphon.listen.whisper import Whisper
from bench.corpus import clips

MODEL = "openai/whisper-base"
# The texts of the meeting clips were written by Whisper, so they can't judge it.
SETS = {"read": ["read/*"], "turns": ["turns/bank-*"]}
# Where a clip starts within a frame moves a few words, which on sets this small is a point or two.
OFFSETS = (0, 90, 170, 250)


async def listen(audio, whisper, vad):
    """The transcript of one turn, as a call gets it."""
    listener = Listener(
        vad.stream(), whisper, Scheduler(), lambda: Urgency.DRAFT, lambda caption: None, print
    )
    rest = silence(LISTEN_RATE // 2)
    for frame in Framer(samples_in(FRAME_MS, LISTEN_RATE)).push(np.concatenate([rest, audio, rest])):
        await listener.hear(frame)
    transcript = await listener.transcript()
    await listener.close()
    return transcript.text


def main():
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)
    whisper, vad = Whisper(MODEL), Silero()

    def stock(audio):
        features = processor(audio, sampling_rate=LISTEN_RATE, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", task="transcribe")
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    engines = {"stock": stock, "antiphon": lambda audio: asyncio.run(listen(audio, whisper, vad))}
    normalise = processor.tokenizer.normalize
    for name, patterns in SETS.items():
        truths = [normalise(clip.text) for clip in clips(*patterns)]
        audios = [read_audio(clip.path, LISTEN_RATE) for clip in clips(*patterns)]
        print(f"{name}: {len(truths)} clips, {len(' '.join(truths).split())} words")
        for engine, transcribe in engines.items():
            rates = [
                100
                * jiwer.wer(truths, [normalise(transcribe(np.pad(audio, (offset, 0)))) for audio in audios])
                for offset in OFFSETS
            ]
            print(f"  {engine:9} {np.mean(rates):.1f}%, by offset {np.round(rates, 1)}")


if __name__ == "__main__":
    main()
