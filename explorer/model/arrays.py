"""The kinds of column that builds and jobs are held in."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Names = NDArray[np.object_]


def rows_by_name(names: Iterable[str]) -> dict[str, Indexes]:
    found = defaultdict(list)
    for row, name in enumerate(names):
        found[name].append(row)
    return {name: np.array(rows) for name, rows in found.items()}
