"""Builds and jobs are held in columns: the kinds of column, and a table of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from explorer.core.groups import grouped

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Names = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Columns:
    """A table: each field of a subclass is an array, and all have one length."""

    def _columns(self) -> list[NDArray[Any]]:
        return [getattr(self, column) for column in self.__dataclass_fields__]

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def take(self, rows: Mask | Indexes) -> Self:
        every = np.arange(len(self))
        if np.array_equal(every[rows], every):
            return self  # with all that it has worked out
        return type(self)(*(column[rows] for column in self._columns()))

    def followed_by(self, *others: Self) -> Self:
        tables = (table._columns() for table in (self, *others))
        return type(self)(*map(np.concatenate, zip(*tables, strict=True)))


def rows_by_name(names: Iterable[str]) -> dict[str, Indexes]:
    found = grouped(zip(names, count()))
    return {name: np.array(rows) for name, rows in found.items()}
