from contextlib import aclosing

from hypothesis import given
from hypothesis import strategies as st

from antiphon.speak.windows import LEAD_SECONDS, Hinted, Window, Windows
from tests.speak.streams import Stream, tokens_of


def windows_of(stream):
    return Windows(stream, clock=lambda: 0.0)


async def all_windows(pieces):
    windows, cut = windows_of(Stream(pieces)), []
    while window := await windows.next():
        cut.append(window)
        windows.add_audio(10)
    return cut


async def test_a_small_window_comes_first_and_clauses_follow():
    windows = await all_windows(tokens_of("The capital of France is Paris, a big city. Go there!"))
    assert ["".join(window.words) for window in windows] == [
        "The capital",
        " of France is Paris,",
        " a big city.",
        " Go there!",
    ]
    assert [window.ends_sentence for window in windows] == [False, False, True, True]
    assert windows[1].before == ("The", " capital")
    assert windows[3].before == ()


async def test_the_first_window_looks_ahead_to_the_token_that_completed_it():
    stream = Stream(tokens_of("We are open today."))
    assert await windows_of(stream).next() == Window((), ("We", " are"), (" open",), unfinished=True)
    assert stream.read == 3


async def test_a_hint_is_looked_ahead_to_but_not_spoken():
    first, second = await all_windows([Hinted("We are ", "ope"), "open."])
    assert first.after == (" ope",)
    assert second.words == (" open.",)


async def test_a_full_width_stop_ends_a_window_at_once():
    async with aclosing(windows_of(Stream("今天很好。", stall=True))) as windows:
        windows.add_audio(10)
        assert "".join((await windows.next()).words) == "今天很好。"


async def test_a_stall_sends_out_what_has_come_before_the_audio_ends():
    now = 0.0

    async def stalling():
        nonlocal now
        yield "and then we "
        now = 0.02
        await anext(Stream([], stall=True))

    async with aclosing(Windows(stalling(), clock=lambda: now)) as windows:
        windows.add_audio(LEAD_SECONDS + 0.01)
        assert await windows.next() == Window((), ("and", " then", " we"), (), unfinished=True)


async def test_slow_text_gets_a_longer_first_window():
    now = 0.0

    async def slowly():
        nonlocal now
        for word in ["We", "are", "open", "all", "day,", "every", "day."]:
            yield f"{word} "
            now += 0.4

    assert "".join((await Windows(slowly(), clock=lambda: now).next()).words) == "We are open all day,"


async def test_text_without_marks_or_spaces_still_makes_short_windows():
    for text in ["word " * 2000, "a" * 5000, "好" * 1000]:
        windows = await all_windows([text])
        assert max(len("".join([*each.before, *each.words, *each.after])) for each in windows) < 200
        assert windows[-1].ends_sentence or not "".join(windows[-1].words).strip()


@given(st.lists(st.text("ab .,!\n好。1", max_size=40), max_size=12))
async def test_windows_hold_all_the_text_once(pieces):
    windows = await all_windows(pieces)
    assert "".join(word for window in windows for word in window.words) == "".join(pieces)
