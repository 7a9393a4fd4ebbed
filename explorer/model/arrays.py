"""Builds and jobs are held in columns: the kinds of column, and a table of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Names = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Columns:
    """A table: each field of a subclass is an array, and all have one length."""

    def _columns(self) -> list[NDArray[Any]]:
        return [getattr(self, column.name) for column in fields(self)]

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: Mask | Indexes) -> Self:
        every = np.arange(len(self))
        if np.array_equal(every[rows], every):
            return self  # with all that it has worked out
        return type(self)(*(column[rows] for column in self._columns()))

    def followed_by(self, *others: Self) -> Self:
        tables = (table._columns() for table in (self, *others))
        return type(self)(*map(np.concatenate, zip(*tables, strict=True)))


def rows_by_name(names: Iterable[str]) -> dict[str, Indexes]:
    found = defaultdict(list)
    for row, name in enumerate(names):
        found[name].append(row)
    return {name: np.array(rows) for name, rows in found.items()}
