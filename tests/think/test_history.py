from hypothesis import given
from hypothesis import strategies as st

from antiphon.think.history import History, Item


def test_roles_alternate_and_empty_items_are_left_out():
    history = History(2048)
    for role, text in [("user", "Book a table."), ("assistant", ""), ("user", " For two.")]:
        history.add(Item(text, role, text))
    assert history.messages("Be brief.", "Tonight.") == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Book a table. For two. Tonight."},
    ]
    assert history.messages("") == [{"role": "user", "content": "Book a table. For two."}]


@given(
    st.lists(st.tuples(st.sampled_from(["user", "assistant"]), st.integers(0, 40)), max_size=120),
    st.booleans(),
)
def test_the_newest_tokens_are_kept_and_the_rest_is_bounded(said, tidies):
    history, total = History(100), 0
    for number, (role, words) in enumerate(said):
        history.add(Item(str(number), role, "word " * words))
        total += words + 4
        if tidies:
            history.tidy()
        kept = sum(len(item.text.split()) + 4 for item in history.items)
        assert min(total, 100) <= kept <= 200 + 2 * 44
        assert [int(item.id) for item in history.items] == list(range(number + 1))[-len(history.items) :]


def test_a_trimmed_conversation_starts_with_the_user():
    history = History(100)
    for number in range(40):
        history.add(Item(str(number), ("user", "assistant")[number % 2], "word " * 7))
        history.tidy()
        assert history.items[0].role == "user"
    assert len(history.items) <= 12
