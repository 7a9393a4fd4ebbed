"""Arguments as people pass them in Python."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def flattened(given: Iterable[T]) -> tuple[T, ...]:
    """The items of `*args`, where a list or a tuple stands for its own."""
    return tuple(x for each in given for x in (each if isinstance(each, list | tuple) else [each]))
