import asyncio

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from antiphon.inference.checkpoint import Checkpoint
from antiphon.speak.vibevoice.load import load_tokenizer
from antiphon.speak.vibevoice.text import WINDOW, Passage, Words
from tests.speak.vibevoice.reference import TINY
from tests.support import stream_of

TOKENIZER = load_tokenizer(Checkpoint(TINY))  # it splits text as Qwen's does
PARTS = st.sampled_from(
    [
        *"ab é1.,?'’“”\n\t-",
        "e\u0301",
        "'s",
        "the",
        "  ",
        " \n",
        "...",
        "😀",
        "好",
        "。",
        "，",
        "<|endoftext|>",
    ]
)


async def all_words(*pieces):
    words = Words(stream_of(*pieces))
    await words.has(10**6)
    return list(words.waiting)


async def read_out(passage):
    tokens = []
    while window := await passage.next_window():
        tokens += window
    return TOKENIZER.decode(tokens)


async def passages(*pieces, most_tokens):
    words, texts = Words(stream_of(*pieces)), []
    while await words.skip_to_sound():
        texts.append(await read_out(Passage(words, TOKENIZER, most_tokens)))
    return texts


def spans_that_tokens_stay_within(text):
    normal = TOKENIZER.normalizer.normalize_str(text)
    return [piece for piece, _ in TOKENIZER.pre_tokenizer.pre_tokenize_str(normal)]


@given(st.lists(PARTS, max_size=14))
@example(["Hello", " ", "there", ".", " ", "\n"])
def test_any_tokenizer_of_this_kind_gives_the_ids_of_the_whole_text(parts):
    text = "".join(parts)
    whole = text.strip().replace("’", "'").replace("“", '"').replace("”", '"') + "\n"
    words = asyncio.run(all_words(*text))
    assert words == asyncio.run(all_words(text))
    spans = [span for word in words for span in spans_that_tokens_stay_within(word)]
    assert spans == spans_that_tokens_stay_within(whole)


@pytest.mark.parametrize(
    "text", ["今天很好。我们出去吧！", "ก" * 200, "Hello there, and welcome to all of you"]
)
async def test_the_first_window_does_not_wait_for_the_end(text):
    async def unfinished():
        yield text
        raise AssertionError("read too far")

    assert len(await Passage(Words(unfinished()), TOKENIZER, 1000).next_window()) == WINDOW


async def test_a_long_text_is_cut_at_sentence_ends_however_it_arrives():
    text = " ".join(f"The train will leave at {hour}, you see." for hour in range(30))
    cut = await passages(text, most_tokens=100)
    assert cut == await passages(*text, most_tokens=100)
    assert " ".join(passage.removesuffix("\n") for passage in cut) == text
    assert len(cut) > 3
    assert all(passage.endswith("see.\n") and len(TOKENIZER.encode(passage)) <= 100 for passage in cut)


@given(st.lists(st.sampled_from(["the", "train,", "left.", "x" * 9, "好。我"]), min_size=4, max_size=150))
def test_passages_lose_nothing_fit_and_are_never_very_short(words):
    cut = asyncio.run(passages(" ".join(words), most_tokens=150))
    assert "".join("".join(cut).split()) == "".join(words)
    assert all(len(TOKENIZER.encode(passage)) <= 150 for passage in cut)
    assert all(len(asyncio.run(all_words(passage))) >= 4 for passage in cut)


async def test_what_the_model_never_read_goes_to_the_next_passage():
    words = Words(stream_of("the train zzzzzzzzzzzz will leave."))
    first = Passage(words, TOKENIZER, 100)
    while "z" not in TOKENIZER.decode(await first.next_window()):
        pass
    first.return_unsaid(tokens_said=1000)
    assert await read_out(Passage(words, TOKENIZER, 100)) == "zzzzzzzzzzzz will leave.\n"


async def test_an_early_end_returns_what_was_read_but_not_yet_said():
    words = Words(stream_of("the train will leave at noon and that is the end of it."))
    first = Passage(words, TOKENIZER, 100)
    await first.next_window()
    await first.next_window()
    first.return_unsaid(tokens_said=len(TOKENIZER.encode("the train")))
    assert (await read_out(Passage(words, TOKENIZER, 100))).startswith("will leave at noon and")


async def test_a_text_without_spaces_is_cut_after_its_full_stops():
    cut = await passages("今天很好，我们出去吧。" * 20, most_tokens=300)
    assert len(cut) > 1
    assert all(passage.startswith("今") and passage.endswith("吧。\n") for passage in cut)


async def test_a_sentence_that_nothing_follows_for_a_while_is_spoken_to_its_end(monkeypatch):
    monkeypatch.setattr("antiphon.speak.vibevoice.text.PATIENCE_SECONDS", 0.01)
    more = asyncio.Event()

    async def typed():
        yield "Yes. "
        await more.wait()
        yield "And no."

    words = Words(typed())
    assert await read_out(Passage(words, TOKENIZER, 100)) == "Yes.\n"
    more.set()
    assert await read_out(Passage(words, TOKENIZER, 100)) == "And no.\n"


def test_a_special_token_in_the_text_is_only_text():
    assert len(TOKENIZER.encode("<|endoftext|>")) > 1
