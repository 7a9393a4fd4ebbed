"""A figure in words that still knows its value."""

from typing import Literal, Self

Unit = Literal["seconds", "usd", "share", "count"]


class Number(str):
    """Text such as `4 min` or `$12`, by whose `value` a table can sort. None is unknown."""

    value: float | None
    unit: Unit

    def __new__(cls, text: str, value: float | None = None, unit: Unit = "count") -> Self:
        number = super().__new__(cls, text)
        number.value, number.unit = value, unit
        return number
