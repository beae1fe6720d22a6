import jiwer
import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from antiphon.audio.files import read_audio
from antiphon.audio.pcm import LISTEN_RATE, silence
from antiphon.audio.resample import resample
from antiphon.errors import AntiphonError
from antiphon.listen.mel import LogMel
from antiphon.listen.silero import Silero
from antiphon.listen.whisper import Whisper, _says_again
from bench.word_errors import listen
from tests.support import default_whisper, synthesise, words_of

QUESTION = "What is the weather like in London today?"


@pytest.fixture(scope="module")
def vad():
    vad = Silero()
    yield vad
    vad.close()


@pytest.mark.parametrize("bands", [80, 128])
def test_the_features_match_transformers(bands):
    audio = synthesise(QUESTION, LISTEN_RATE)
    expected = WhisperFeatureExtractor(bands)(audio, sampling_rate=LISTEN_RATE).input_features[0]
    np.testing.assert_allclose(LogMel(bands)(audio, 3000), expected.T, atol=1e-3)


def test_the_logits_match_transformers():
    whisper, audio = default_whisper(), synthesise(QUESTION, LISTEN_RATE)
    tokens = whisper.vocabulary.prompt + whisper.vocabulary.encode(f" {QUESTION}")
    with torch.inference_mode():
        expected = WhisperForConditionalGeneration.from_pretrained(whisper.name)(
            torch.tensor(LogMel(80)(audio, 3000).T[None]), decoder_input_ids=torch.tensor([tokens])
        ).logits[0]
    decoder = whisper.network.encode(audio, 30)
    logits = np.concatenate([decoder.feed(tokens[:-1], len(tokens) - 1), decoder.feed(tokens[-1:])])
    assert np.corrcoef(logits.ravel(), expected.ravel())[0, 1] > 0.99
    assert logits[3:-2].argmax(-1).tolist() == expected[3:-2].argmax(-1).tolist()


@pytest.mark.parametrize("guess", ["", " What is the", " What is the leather like", f" {QUESTION} And more"])
async def test_a_guess_does_not_change_the_words(lane, guess):
    transcript = await default_whisper().transcribe(synthesise(QUESTION, LISTEN_RATE), lane, guess=guess)
    assert words_of(transcript.text) == words_of(QUESTION)
    assert transcript.finality > 0.5


async def test_a_sentence_cut_short_is_not_final(lane, speech):
    audio = read_audio(speech / "requests/coffee-18ae57a1.flac", LISTEN_RATE)
    whole = await default_whisper().transcribe(audio[: int(3.05 * LISTEN_RATE)], lane)
    cut = await default_whisper().transcribe(audio[: int(2.55 * LISTEN_RATE)], lane)
    assert words_of(cut.text)[-2:] == ["lots", "of"]
    assert cut.finality < 0.3 < 0.7 < whole.finality


async def test_a_long_turn_with_pauses_keeps_every_word_once(vad):
    sentences = [
        "I would like to change the address on my account.",
        "We moved to a new house near the river last month.",
        "The old one was too small for the whole family.",
        "Please send the new card there as soon as you can.",
    ] * 3
    pauses = [silence(int(seconds * LISTEN_RATE)) for seconds in (0.1, 2.5, 0.4) * 4]
    parts = [
        part
        for text, pause in zip(sentences, pauses, strict=True)
        for part in (synthesise(text, LISTEN_RATE), pause)
    ]
    heard = await listen(np.concatenate(parts), default_whisper(), vad)
    assert jiwer.wer(" ".join(words_of(" ".join(sentences))), " ".join(words_of(heard))) < 0.04


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (48000, 1), (16000, 0.02)])
async def test_rate_and_level_do_not_change_the_words(vad, rate, gain):
    audio = resample(synthesise(QUESTION, rate) * gain, rate, LISTEN_RATE)
    assert words_of(await listen(audio, default_whisper(), vad)) == words_of(QUESTION)


@pytest.mark.parametrize(
    ("clip", "language", "begins", "ends"),
    [
        ("turns/bank-s22-02e416-07", "en", "myaddressis", "0023"),
        ("turns/bank-s22-02e416-18", "en", "sure", "its70023"),
        ("turns/bank-s22-02e416-03", "en", "himynameisjenniferwilliamsand", "ineedanewcheckbook"),
        ("requests/home-fr-combien-de-temps-reste-t-il", "fr", "combiendetemps", ""),
    ],
)
async def test_real_turns_keep_both_ends(vad, speech, clip, language, begins, ends):
    audio = read_audio(speech / f"{clip}.flac", LISTEN_RATE)
    heard = "".join(words_of(await listen(audio, Whisper("openai/whisper-base", language), vad)))
    assert heard.startswith(begins) and heard.endswith(ends), heard


@pytest.mark.parametrize("clip", ["clock-42139", "hum-glass", "keyboard", "rain-21189", "music-guitar"])
async def test_noise_gives_no_words(vad, speech, clip):
    assert await listen(read_audio(speech / f"noise/{clip}.flac", LISTEN_RATE), default_whisper(), vad) == ""


@pytest.mark.parametrize(
    ("name", "language", "cause"),
    [
        ("openai/whisper-base", "english", "no language 'english'"),
        ("HuggingFaceTB/SmolLM2-360M-Instruct", "en", "not a Whisper"),
    ],
)
def test_a_wrong_setting_is_named(name, language, cause):
    with pytest.raises(AntiphonError, match=cause):
        Whisper(name, language)


async def test_an_early_timestamp_does_not_repeat_the_last_words(vad, speech):
    audio = np.pad(read_audio(speech / "turns/bank-s60-00d676-03.flac", LISTEN_RATE), (250, 0))
    assert words_of(await listen(audio, default_whisper(), vad))[-3:] == ["between", "my", "accounts"]


@pytest.mark.parametrize(
    ("text", "rest", "expected"),
    [
        ("An iced coffee.", " Next coffee.", True),
        ("An iced coffee.", " With cream.", False),
        ("It is 4021", " 4022", False),
        ("It is 4021.", " 21", True),
    ],
)
def test_the_last_words_heard_again_are_told_from_new_ones(text, rest, expected):
    assert _says_again(text, rest) == expected
