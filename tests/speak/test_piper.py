import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from piper import PiperVoice, SynthesisConfig

from antiphon.audio.pcm import Framer, level_db, samples_in, silence
from antiphon.inference.download import fetch_file
from antiphon.speak.catalogue import list_voices
from antiphon.speak.piper.phonemes import phonemize
from antiphon.speak.piper.polish import LONGEST_GAP_MS, GapCutter, from_onset, limit
from antiphon.speak.piper.utterance import Utterance
from antiphon.speak.windows import Window
from tests.speak.streams import Stream, collect, tokens_of

SENTENCE = "I think the best way to learn a language is to speak it with other people every single day."
AUDIBLE_DB = -45


def words_of(text):
    return tuple(re.findall(r"\s*\S+", text))


def decibels_alike(one, other):
    return level_db(one) - level_db(one - other)


def audible(samples, rate):
    return np.array([level_db(frame) > AUDIBLE_DB for frame in Framer(samples_in(20, rate)).push(samples)])


def say(voice, *windows):
    utterance = Utterance(voice.model, voice.gain)
    speeches = []
    for window in windows:
        utterance.add(window)
        speeches.append(utterance.render(10_000))
    return speeches


def test_words_that_espeak_merges_or_splits_keep_their_own_phonemes():
    phonemes = phonemize(words_of("I am in the 21 club, no no"), "en-us")
    assert phonemes == ["aɪ", "ɐm", " ɪn", "ðə", " twˈɛnti wˈʌn", " klˈʌb,", " nˈoʊ", " nˈoʊ"]


def test_a_lone_capital_a_is_the_letter():
    assert "eɪ" in phonemize(words_of("plan A is"), "en-us")[1]


def test_two_languages_at_once_do_not_mix():
    accents = ["en-us", "fr"] * 100
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda accent: phonemize(["nation"] * 20, accent), accents))
    assert results == results[:2] * 100
    assert results[0] != results[1]


def test_the_stages_sound_as_stock_piper_does(voice, monkeypatch):
    monkeypatch.setattr(voice.model, "_longest", lambda *_: np.inf)
    entry = next(entry for entry in list_voices() if entry.name == voice.name)
    stock = PiperVoice.load(fetch_file(entry.source, next(iter(entry.files))))
    phonemes = phonemize(words_of("Good morning, everyone."), "en")
    ids = stock.phonemes_to_ids(list("".join(phonemes)))
    expected = stock.phoneme_ids_to_audio(ids, SynthesisConfig(noise_scale=0, noise_w_scale=0))

    frames = voice.model.encode(phonemes, noise=0).frames
    pieces = [voice.model.decode(frames, start, start + 16) for start in range(0, frames.shape[1], 16)]
    assert decibels_alike(expected, voice.model.decode(frames, 0, frames.shape[1])) > 60
    assert decibels_alike(expected, np.concatenate(pieces)) > 25


@pytest.fixture
def steady_voice(voice, monkeypatch):
    monkeypatch.setattr(voice.model.config, "noise_scale", 0)
    monkeypatch.setattr(voice.model.config, "noise_w_scale", 0)
    return voice


def test_a_window_gets_no_closing_melody(steady_voice):
    words = words_of(SENTENCE)

    def length_of_last_word(window, index):
        word = say(steady_voice, window)[0].words[index]
        return word.end - word.start

    in_sentence = length_of_last_word(Window((), words, (), unfinished=False), 1)
    in_window = length_of_last_word(Window((), words[:2], words[2:3], unfinished=True), 1)
    alone = length_of_last_word(Window((), words[:2], (), unfinished=False), 1)
    assert in_window == pytest.approx(in_sentence, rel=0.2)
    assert alone > in_window


def test_joins_do_not_click(steady_voice):
    words = words_of("We were all away on our own one morning.")
    windows = [Window(words[:at], (words[at],), words[at + 1 :][:1], True) for at in range(len(words))]
    pieces = [speech.samples for speech in say(steady_voice, *windows)]
    for one, other in pairwise(pieces):
        assert abs(other[0] - one[-1]) <= 1.5 * np.abs(np.diff(one[-256:])).max()


async def test_streamed_speech_is_like_the_whole_sentence(steady_voice, lane):
    samples, words = await collect(steady_voice.speak(Stream(tokens_of(SENTENCE)), lane))
    (whole,) = say(steady_voice, Window((), words_of(SENTENCE), (), unfinished=False))
    assert "".join(word.text for word in words) == SENTENCE
    assert len(samples) == pytest.approx(len(whole.samples), rel=0.1)
    assert -25 < level_db(samples) < -17
    heard = np.flatnonzero(audible(samples, steady_voice.rate))
    assert heard[0] <= 1
    assert 20 * (np.diff(heard).max() - 1) <= 150


async def test_word_times_match_the_sound(steady_voice, lane):
    samples, words = await collect(steady_voice.speak(Stream(["Monday. Noon. Room eleven."]), lane))
    heard = audible(samples, steady_voice.rate)
    for word, following in pairwise(words[:3]):
        quiet = np.flatnonzero(~heard[round(word.end * 50) - 5 : round(following.start * 50) + 5])
        pause = (round(word.end * 50) - 5 + quiet) / 50
        assert pause[0] == pytest.approx(word.end, abs=0.12)
        assert pause[-1] == pytest.approx(following.start, abs=0.12)
        assert 0.15 < pause[-1] - pause[0] < 0.7


@pytest.mark.parametrize("text", ["a" * 90, "... , \n", "x\0y \ud83d [[h@l]] <b>", "नमस्ते", "Stop here   "])
async def test_odd_text_is_spoken_to_its_end(voice, lane, text):
    samples, words = await collect(voice.speak(Stream([text]), lane))
    assert "".join(word.text for word in words) == text
    assert np.abs(samples).max(initial=0) < 1
    assert level_db(samples[-100:]) < -80


def test_leading_silence_goes():
    tone = np.full(1000, 0.1, np.float32)
    assert len(from_onset(np.concatenate([silence(800), tone]), 8000)) == 1000 + samples_in(5, 8000)
    assert not len(from_onset(silence(800), 8000))


def test_only_peaks_are_limited():
    limited = limit(np.array([-3, -0.5, 0.7, 0.9, 1.0], np.float32))
    assert limited[1:3] == pytest.approx([-0.5, 0.7])
    assert np.abs(limited).max() < 1
    assert (np.diff(limited) > 0).all()


def test_a_long_silence_is_shortened_except_at_punctuation():
    sound = np.full(10, 0.1, np.float32)
    samples = np.concatenate([sound, silence(400), sound])
    assert len(GapCutter(10, 1000).cut(samples, 0, pauses=())) == 20 + LONGEST_GAP_MS
    assert len(GapCutter(10, 1000).cut(samples, 0, pauses={2})) == len(samples)
