import pytest

from explorer.render.words import change, shortened


@pytest.mark.parametrize(
    ("after", "said"), [(1000, "no change"), (1003, "about the same"), (1120, "+12%"), (None, "")]
)
def test_only_equal_figures_are_called_no_change(after, said):
    assert change(1000, after) == said


@pytest.mark.parametrize(
    ("most", "tail", "said"), [(6, 2, "abcdef"), (5, 2, "ab…ef"), (5, 0, "abcd…")]
)
def test_a_long_name_is_cut_to_its_length(most, tail, said):
    assert shortened("abcdef", most, tail) == said
