"""Rival ways to predict a next run. Run: python benchmarks/next_run_models.py STORE."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median

from explorer.predict.level import level
from explorer.questions.workspace import Workspace

Values = Sequence[float]


def recency_median(values: Values) -> float:
    """Each run weighs 0.6 of the next; interpolated between the two in the middle."""
    weighted = sorted((value, 0.6**age) for age, value in enumerate(reversed(values[-7:])))
    half, below, last = sum(weight for _, weight in weighted) / 2, 0.0, None
    for value, weight in weighted:
        at = below + weight / 2
        if at >= half:
            return (
                last[0] + (value - last[0]) * (half - last[1]) / (at - last[1]) if last else value
            )
        below, last = below + weight, (value, at)
    return weighted[-1][0]


MODELS: dict[str, Callable[[Values, Values], float]] = {
    "The last run": lambda past, _: past[-1],
    "Mean of the last 7": lambda past, _: fmean(past[-7:]),
    "Median of the last 3": lambda past, _: median(past[-3:]),
    "Median of the last 7": lambda past, _: median(past[-7:]),
    "Median weighted by recency": lambda past, _: recency_median(past),
    "Median of 7, or of 3 after a shift (ours)": lambda past, _: level(past),
    "With hindsight: median of 3 before and 3 after": lambda past, to_come: median(
        [*past[-3:], *to_come[:3]]
    ),
}


def jobs(space: Workspace, pipeline: str) -> list[list[float]]:
    series: dict[tuple[str, str, int, int], list[float]] = {}
    for run in space.history(pipeline).runs:
        for rank, seconds in enumerate(sorted(run.shard_seconds)):
            series.setdefault((run.step, run.queue, run.shards, rank), []).append(seconds)
    return list(series.values())


def main() -> None:
    space = Workspace(Path(sys.argv[1]))
    series = {pipeline: jobs(space, pipeline) for pipeline in space.main_pipelines()}
    print(f"| Model | {' | '.join(series)} |\n| --- |{' --: |' * len(series)}")
    for name, model in MODELS.items():
        errors = (
            median(
                abs(model(s[:i], s[i + 1 :]) / s[i] - 1)
                for s in each
                for i in range(1, len(s))
                if s[i]
            )
            for each in series.values()
        )
        print(f"| {name} | {' | '.join(f'{error:.2%}' for error in errors)} |")


if __name__ == "__main__":
    main()
