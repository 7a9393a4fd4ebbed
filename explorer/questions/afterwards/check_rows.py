"""What `check` answers, whether or not the tests are listed."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Annotated, Any, Self

from explorer.questions.afterwards import comparison
from explorer.render.rows import About, Column, Row, Seconds, Usd
from explorer.render.view import Figure, Table
from explorer.render.words import change

OUTCOMES = ("passed", "skipped", "failed")


class Times(Row):
    wall_seconds: Seconds | None
    machine_seconds: Seconds | None

    @classmethod
    def of(cls, jobs: Sequence[float], **more: Any) -> Self:
        machine = sum(jobs) if jobs else None
        return cls(wall_seconds=max(jobs, default=None), machine_seconds=machine, **more)


class Side(Times):
    build: str
    tests: int | None
    passed: int | None
    skipped: int | None
    failed: int | None
    runs: Annotated[int, About("How many its times rest on.")] = 1
    queue: str | None = None
    shards: int | None = None
    cost_usd: Usd | None = None


class Shard(Row):
    shard: Annotated[int, Column("Shard")]
    predicted_seconds: Annotated[Seconds | None, Column("Predicted")]
    actual_seconds: Annotated[
        Seconds | None,
        Column("Actual"),
        Column("Off by", lambda row: change(row.predicted_seconds, row.actual_seconds, "0%")),
    ]


class Changed(Row):
    test: str
    before: str
    after: str


class Check(Row):
    pipeline: str
    step: str
    same: Annotated[bool | None, About("Whether the same tests ran; null if nothing tells.")]
    before: Side
    after: Side
    predicted: Times
    shards: list[Shard]
    missing: Annotated[Sequence[str], About("Tests that the run left out.")] = ()
    added: Sequence[str] = ()
    repeated: Annotated[Sequence[str], About("Tests that it ran more than once.")] = ()
    changed: Annotated[Sequence[Changed], About("Tests with another outcome.")] = ()

    def counts(self, names: Sequence[str] = OUTCOMES) -> dict[str, tuple[int, int]]:
        """Those that both sides have."""
        pairs = {name: (getattr(self.before, name), getattr(self.after, name)) for name in names}
        return {name: pair for name, pair in pairs.items() if None not in pair}

    def count_table(self, before: str) -> Table:
        rows = [
            (name.capitalize(), f"{was:,}", f"{now:,}", "same" if was == now else f"{now - was:+,}")
            for name, (was, now) in self.counts(("tests", *OUTCOMES)).items()
        ]
        return Table(("", before, f"Build {self.after.build}", ""), rows)

    def figures(self) -> list[Figure]:
        sides = self.before, self.predicted, self.after
        keys = "wall_seconds", "machine_seconds", "cost_usd"
        return comparison.figures(*([getattr(side, key, None) for side in sides] for key in keys))


def shards(predicted: Sequence[float], actual: Sequence[float]) -> list[Shard]:
    return [
        Shard(shard=number, predicted_seconds=foreseen, actual_seconds=took)
        for number, (foreseen, took) in enumerate(zip_longest(predicted, actual), 1)
    ]
