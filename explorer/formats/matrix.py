"""Which of a build's jobs are shards, where only their names tell.

`test (1)` to `test (4)` are shards. `test (18)` and `test (20)`, or `test (3.11)`, are steps.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from explorer.core.names import MAX_SHARDS

MAX_NAME = 500  # both services cut names well before this

_WORD = r"(?:shard|split|chunk|partition|slice|group|batch)(?:[ _-]?(?:index|id))?"
_NUMBER = re.compile(
    rf"(?:(?<![a-z])(?P<word>{_WORD})[ _:=#-]{{0,2}}|(?<![\w./-]))(?P<index>[0-9]{{1,4}})"
    r"(?:(?: ?/ ?|[ -]of[ -])(?P<total>[0-9]{1,4}))?(?![\w./-])",
    re.IGNORECASE,
)
# A number after one of these is a version, even where the versions are 1 and 2.
_VERSIONED = re.compile(r"(?:python|node|java|pydantic|numpy|vue|api|version|v)[ :=]+$", re.I)


class StepShard(NamedTuple):
    step: str
    shard: int = 1
    shards: int = 1


def steps_and_shards(names: Iterable[str]) -> dict[str, StepShard]:
    """The step and shard of each job name of one build."""
    return _steps_and_shards(frozenset(names))


@lru_cache(maxsize=64)  # a pipeline's builds mostly have the same jobs
def _steps_and_shards(names: frozenset[str]) -> dict[str, StepShard]:
    found = {name: StepShard(" ".join(name.split())) for name in names}
    families: dict[tuple[str, str, int], dict[str, int]] = {}
    for name in sorted(names):
        for before, index, total, after in _numbers(found[name].step):
            families.setdefault((before, after, total), {})[name] = index
    taken: set[str] = set()
    # Two numbers of a name may both count from 1. The surer, longer, then later one is the shard.
    for family in sorted(families, key=lambda f: (f[2], len(families[f]), len(f[0])), reverse=True):
        reading = _reading(*family, families[family])
        if taken.isdisjoint(reading):
            taken.update(reading)
            found.update(reading)
    return found


def _numbers(name: str) -> Iterator[tuple[str, int, int, str]]:
    """Each number that may be a shard's: the text before it, itself, its total or 0, the rest."""
    for match in _NUMBER.finditer(name) if len(name) <= MAX_NAME else ():
        before, after = name[: match.start()], name[match.end() :]
        in_matrix = sum(map(before.count, "([")) > sum(map(before.count, ")]"))
        if match["word"] or match["total"] or (in_matrix and not _VERSIONED.search(before)):
            yield before, int(match["index"]), int(match["total"] or 0), after


def _reading(before: str, after: str, total: int, members: dict[str, int]) -> dict[str, StepShard]:
    """The steps and shards of names that differ in one number; none, if they are no shards."""
    indexes = set(members.values())
    first = min(*indexes, 1)
    count = total or len(indexes)
    stated = re.match(rf", {count}(?=[,)\]])", after) if not total else None
    if max(indexes) - first >= count or count > MAX_SHARDS or len(indexes) < len(members):
        return {}
    if count == 1 and not (total or stated):
        return {}
    step = _joined(before, after[stated.end() :] if stated else after)
    return {name: StepShard(step, index - first + 1, count) for name, index in members.items()}


def _joined(before: str, after: str) -> str:
    before = before.rstrip(" ,_#:-")
    if before.endswith(("(", "[")):
        after = after.lstrip(" ,")
        if after.startswith((")", "]")):
            before, after = before[:-1].rstrip(" :"), after[1:]
    return (before + after).strip(" ,:") or "shards"
