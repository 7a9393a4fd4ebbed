"""A `time` attribute, which a runner writes in its machine's locale."""

import re

from explorer.core.durations import MAX_SECONDS

_PLAIN = re.compile(r"[0-9]{1,6}(\.[0-9]+)?")
_TIME = re.compile(r"([-+]?[\d.,]+(?:e[-+]?\d{1,3})?)(ms|s|sec)?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")


def decimal_mark(text: str) -> str | None:
    """The mark that a time uses, if it shows one beyond doubt."""
    mark = max(".,", key=text.rfind)
    return mark if text.count(mark) == 1 and not _GROUPED.fullmatch(text.strip()) else None


def seconds(text: str, decimal_marks: set[str | None]) -> float | None:
    if _PLAIN.fullmatch(text):
        return float(text)
    text = re.sub(r"\s", "", text[:60].lower())
    if text in ("", "nan", "null", "none", "undefined", "n/a"):
        return None
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("is not a number of seconds.")
    number, mark = match[1], decimal_mark(match[1])
    if _GROUPED.fullmatch(number):
        if len(decimal_marks) != 1:
            raise ValueError("can be read in two ways. Write it without a thousands separator.")
        [mark] = decimal_marks
    number = number.replace(".", "").replace(",", ".") if mark == "," else number.replace(",", "")
    try:
        value = float(number) / (1000 if match[2] == "ms" else 1)
    except ValueError:
        raise ValueError("is not a number of seconds.") from None
    if value > MAX_SECONDS:
        raise ValueError("is more than a year.")
    return value if value >= 0 else None  # gotestsum writes -1 for a test that never ended
