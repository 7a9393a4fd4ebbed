import random

import pytest

from explorer import ExplorerError
from explorer.core.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), (90, 90), ("19m", 1140), ("1h30m", 5400), ("1 h 12 min", 4320), ("1.5H", 5400),
     ("45s", 45), ("2d", 172_800), ("0", 0), (" 4 minutes 30 seconds ", 270)],
)  # fmt: skip
def test_durations_are_read_as_people_type_them(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize(
    "typed", ["", "m", "-5", -5, "1h30", "1 2", "5x", "30m1h", "nan", float("inf"), True, "9" * 99]
)
def test_anything_else_is_refused_by_name(typed):
    with pytest.raises(ExplorerError, match="The budget must be like"):
        parse_duration(typed, "The budget")


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (0.26, "0.3 s"), (45, "45 s"), (59.7, "1 min"), (270, "4 min 30 s"),
     (2460, "41 min"), (3599, "1 h"), (4320, "1 h 12 min"), (8_238 * 3600, "8,238 h"),
     (-120, "−2 min"), (None, "unknown")],
)  # fmt: skip
def test_durations_are_shown_in_round_units(seconds, text):
    assert format_duration(seconds) == text


def test_what_is_shown_can_be_typed_back():
    rng = random.Random(1)
    for _ in range(2000):
        seconds = 10 ** rng.uniform(0, 5.5)
        assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.051)


def test_random_text_gives_a_duration_or_a_message():
    rng = random.Random(2)
    for _ in range(5000):
        text = "".join(rng.choices("0123456789.hms dinoue-+,٣\n", k=rng.randint(0, 8)))
        try:
            assert parse_duration(text) >= 0
        except ExplorerError as error:
            assert "must be like" in str(error)
