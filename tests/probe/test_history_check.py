import pytest

from bench.history_check import faults

LABEL = "no um the amount is one hundred and thirty two dollars and my code is seven zero two"


@pytest.mark.parametrize(
    ("history", "found"),
    [
        ("No. The amount is $132, and my code is 702.", []),
        ("No, um, the mount is $132 and my coat is 7-0-2.", []),
        ("The amount is $132, and my code is 702.", ["missing: no"]),
        ("No. The amount is $132, and my code is 70.", ["missing: two"]),
        ("No. And my code is 702.", ["missing: the amount is one three two"]),
        ("No. The amount is $132, and my code my code is 702.", ["added: my code"]),
    ],
)
def test_a_part_that_is_lost_or_doubled_is_told_from_a_misheard_word(history, found):
    assert faults(LABEL, history) == found


def test_parts_out_of_order_and_an_empty_history_are_faults():
    assert faults(LABEL, "No. And my code is 702. The amount is $132.")
    assert faults("yes", "") == ["missing: yes"]


def test_leading_zeros_count():
    assert faults("it is zero zero one main street", "It is 001 Main Street.") == []
