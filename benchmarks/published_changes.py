"""Fits the step model's priors to data/published-changes.csv, and writes explorer/model/priors.py.

    python benchmarks/published_changes.py

Each row becomes a history of one run, which the predictor is asked to change. A prior's value
is the one with the least log error, and its range the one with the least interval score. Where a
prior is the plain ratio of two times, its range is Student's for one more project. The scores
predict each project with priors that were fitted to the other projects alone.
"""

import csv
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import MISSING, astuple, fields, replace
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist, fmean, median
from typing import NamedTuple

from explorer.core.bundled import DATA
from explorer.core.changes import StepChange
from explorer.core.estimate import Estimate, Spread, log_ratio
from explorer.model import evidence
from explorer.model.evidence import Priors, Score
from explorer.model.prices.prices import Price, PriceBook
from explorer.model.step.history import History, Run
from explorer.model.step.imbalance import lumpiness_of
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor

TARGET = Path(evidence.__file__).with_name("priors.py")
LEVERS = ("shards", "cores", "workers", "arm", "hardware", "cache")
MOVES = ("arm", "hardware")  # to a machine of which nothing is known
SHARES = [number / 20 for number in range(21)]
# Where every fit starts, so that a project that is left out has no say in it.
ANY_SHARE = Estimate(0.5, 0.5, 0.5)
START = Priors(
    setup_share=Estimate(0.2, 0.2, 0.2),
    most_setup_seconds=120,
    hidden_share=Estimate(0, 0, 0),  # an expected share above 0 predicts no better
    lumpiness=ANY_SHARE,
    balanced_lumpiness=ANY_SHARE,
    parallel_share=ANY_SHARE,
    worker_share=ANY_SHARE,
    cached_share=ANY_SHARE,
    other_hardware=Spread(),
    step_scatter=Spread(),
)


class Row(NamedTuple):
    project: str
    lever: str
    counts: tuple[int, int]
    jobs_before: tuple[float, ...]
    seconds_after: float
    setup_seconds: float | None
    cores: int | None
    is_balanced: bool
    jobs_after: tuple[float, ...]

    @property
    def log_ratio(self) -> float:
        return log_ratio(self.seconds_after, max(self.jobs_before))


def read(path: Path = DATA / "published-changes.csv") -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = [_row(cells) for cells in csv.DictReader(file)]
    # The model takes a job to have one worker today.
    return [row for row in rows if row.lever != "workers" or row.counts[0] == 1]


def _row(cells: dict[str, str]) -> Row:
    def times(column: str) -> tuple[float, ...]:
        return tuple(float(each) for each in cells[column].split("|") if each)

    counts = int(cells["count_before"] or 4), int(cells["count_after"] or 4)
    shards = counts[0] if cells["lever"] == "shards" else 1
    setup = times("setup_seconds") or ((0.0,) if cells["timed"] == "command" else (None,))
    return Row(
        project=cells["project"],
        lever=cells["lever"],
        counts=counts,
        jobs_before=times("shard_seconds_before") or times("seconds_before") * shards,
        seconds_after=float(cells["seconds_after"]),
        setup_seconds=setup[0],
        cores=int(cells["cores"]) if cells["cores"] else None,
        is_balanced=cells["split"] in ("timings", "manual"),
        jobs_after=times("shard_seconds_after"),
    )


def predicted(row: Row, priors: Priors) -> Estimate:
    if row.setup_seconds is not None:  # then one prediction serves for every prior of the setup
        priors = replace(priors, setup_share=START.setup_share, most_setup_seconds=0)
    return _predicted(row, priors)


@cache
def _predicted(row: Row, priors: Priors) -> Estimate:
    (old, new), step = row.counts, "step"
    run = Run(step, "old", "1", 1, None, True, row.jobs_before, row.setup_seconds)
    if row.lever == "cache":  # no row names its phases, so the whole job stands for the cached one
        run = replace(run, phases=(("compile", run.wall_seconds, False),))
    model = Model(History("published", (run,)), priors=priors)
    sizes = {"old": Price(cores=old), "new": Price(cores=new)} if row.lever == "cores" else {}
    change = StepChange(step, queue="new")
    if row.lever == "shards":
        change = StepChange(step, shards=new, splitter="longest-first" if row.is_balanced else None)
    elif row.lever == "workers":
        sizes, change = {"old": Price(cores=row.cores)}, StepChange(step, workers=new)
    elif row.lever == "cache":
        change = StepChange(step, cache=("compile",))
    return Predictor(model, PriceBook(sizes)).predict(change).wall


def error(estimate: Estimate, actual: float) -> float:
    return abs(log_ratio(actual, estimate.expected))


def interval_score(estimate: Estimate, actual: float, tail: float) -> float:
    """Its mean is least for the range that leaves a share of `tail` out on either side."""
    outside = max(0, log_ratio(estimate.low, actual), log_ratio(actual, estimate.high))
    return log_ratio(estimate.high, estimate.low) + outside / tail


class Knob(NamedTuple):
    """One number of the priors, and the values to try."""

    prior: str
    part: str  # of its Estimate; empty for a plain number
    values: Sequence[float]

    def settings(self, priors: Priors) -> list[Priors]:
        old = getattr(priors, self.prior)
        if not self.part:
            new = list(self.values)
        elif self.part == "expected" and old.low == old.high:  # its range is yet to be fitted
            new = [Estimate(value, value, value) for value in self.values]
        else:
            every = (replace(old, **{self.part: value}) for value in self.values)
            new = [each for each in every if each.low <= each.expected <= each.high]
        return [replace(priors, **{self.prior: value}) for value in new]


def ends(prior: str, values: Sequence[float]) -> list[Knob]:
    return [Knob(prior, "low", values), Knob(prior, "high", values)]


SETUP_SHARES, SMALL_SHARES = SHARES[1:], [number / 50 for number in range(26)]
POINTS = {
    "shards": [
        Knob("setup_share", "expected", SETUP_SHARES[:10]),
        Knob("most_setup_seconds", "", [30, 60, 90, 120, 180, 240, 300, 420, 600]),
        Knob("lumpiness", "expected", SMALL_SHARES),
    ],
    "cores": [Knob("parallel_share", "expected", SHARES)],
    "workers": [Knob("worker_share", "expected", SHARES)],
}
RANGES = {
    "shards": [
        Knob("hidden_share", "high", SMALL_SHARES),
        Knob("lumpiness", "high", SHARES),
        *ends("setup_share", SETUP_SHARES),
    ],
    "cores": ends("parallel_share", SHARES),
    "workers": ends("worker_share", SHARES),
}


def descend(
    priors: Priors, knobs: list[Knob], rows: list[Row], loss: Callable[[Estimate, float], float]
) -> Priors:
    """Turn one knob at a time until none helps. A project's rows are not independent."""
    counts = Counter(row.project for row in rows)

    def total(priors: Priors, to_beat: float) -> float:
        so_far = 0.0
        for row in rows:
            case = loss(predicted(row, priors), row.seconds_after)
            so_far += case / math.sqrt(counts[row.project])
            if so_far >= to_beat:
                break
        return so_far

    before, least = None, total(priors, math.inf)
    while priors != before:
        before = priors
        for knob in knobs:
            for setting in knob.settings(priors):
                if (score := total(setting, least)) < least:
                    priors, least = setting, score
    return priors


def lumpiness(rows: list[Row]) -> Estimate:
    """Measured on the rows that give each shard's time. The fit may move its middle."""
    seen = (lumpiness_of(row.jobs_after, row.setup_seconds or 0) for row in rows if row.jobs_after)
    return Estimate(*(round(each, 2) for each in astuple(Estimate.of(filter(None, seen)))))


def grouped(rows: list[Row], key: Callable[[Row], object]) -> list[list[float]]:
    groups: dict[object, list[float]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row.log_ratio)
    return list(groups.values())


def student(variance: float, freedom: int) -> Spread:
    """An 80% range, by the first term of Fisher's series for Student's t."""
    z = NormalDist().inv_cdf(0.9)
    width = round((z + (z**3 + z) / (4 * freedom)) * math.sqrt(variance), 2)
    return Spread(width, width)


def cached_share(rows: list[Row]) -> Estimate:
    """Each project counts once."""
    projects = grouped(rows, lambda row: row.project)
    count, middle = len(projects), fmean(map(fmean, projects))
    scatter = sum(fmean((each - middle) ** 2 for each in own) for own in projects) / (count - 1)
    share = student(scatter * (1 + 1 / count), count - 1).around(math.exp(middle))
    return Estimate(*(round(each, 2) for each in astuple(share)))


def other_hardware(rows: list[Row]) -> Spread:
    """About no change, since any of these moves can be made the other way."""
    projects = grouped([row for row in rows if row.lever in MOVES], lambda row: row.project)
    return student(fmean(fmean(each**2 for each in own) for own in projects), len(projects))


def step_scatter(rows: list[Row]) -> Spread:
    """Between the steps of one project that made the same move."""
    moved = [row for row in rows if row.lever in (*MOVES, "cores")]
    moves = grouped(moved, lambda row: (row.project, row.lever, row.counts))
    freedom = len(moved) - len(moves)
    squares = sum((each - fmean(move)) ** 2 for move in moves for each in move)
    return student(squares / freedom, freedom)


def fitted(rows: list[Row], lever: str, priors: Priors) -> Priors:
    """`priors`, with those that `lever` informs fitted to its rows."""
    if lever in MOVES:
        return replace(priors, other_hardware=other_hardware(rows), step_scatter=step_scatter(rows))
    rows = [row for row in rows if row.lever == lever]
    if lever == "cache":
        return replace(priors, cached_share=cached_share(rows))
    if lever == "shards":
        priors = replace(
            priors,
            lumpiness=lumpiness([row for row in rows if not row.is_balanced]),
            balanced_lumpiness=lumpiness([row for row in rows if row.is_balanced]),
        )
    priors = descend(priors, POINTS[lever], rows, error)
    # To leave out a tenth of the cases to come, a range must leave out fewer of those seen.
    tail = max(0.1 - 0.9 / len(rows), 0.01)
    return descend(priors, RANGES[lever], rows, partial(interval_score, tail=tail))


def fit_all(rows: list[Row]) -> Priors:
    priors = START
    for lever in LEVERS:
        priors = fitted(rows, lever, priors)
    return priors


@cache
def shard_priors(rows: tuple[Row, ...]) -> Priors:
    """The other levers rest on their setup."""
    return fitted(list(rows), "shards", START)


def score(rows: list[Row], lever: str) -> Score:
    """With each project left out of the fit that predicts it."""
    scored = [row for row in rows if row.lever == lever]
    errors, in_range = [], 0
    for project in sorted({row.project for row in scored}):
        others = [row for row in rows if row.project != project]
        priors = shard_priors(tuple(row for row in others if row.lever == "shards"))
        priors = priors if lever == "shards" else fitted(others, lever, priors)
        for row in (row for row in scored if row.project == project):
            estimate = predicted(row, priors)
            errors.append(abs(estimate.expected / row.seconds_after - 1))
            in_range += estimate.low <= row.seconds_after <= estimate.high
    return Score(len(scored), round(median(errors), 3), in_range)


def baseline_error(rows: list[Row], lever: str) -> float:
    """Of the total over N for shards and workers, and of the same time for the others."""

    def guess(row: Row) -> float:
        divided = row.lever in ("shards", "workers")
        return sum(row.jobs_before) / (row.counts[1] if divided else 1)

    return median(abs(guess(row) / row.seconds_after - 1) for row in rows if row.lever == lever)


def module(priors: Priors, scores: dict[str, Score]) -> str:
    names = [each.name for each in fields(Priors) if each.default is MISSING]
    return "\n".join(
        [
            '"""The priors, as benchmarks/published_changes.py fits them. Do not edit."""',
            "",
            "from explorer.core.estimate import Estimate, Spread",
            "from explorer.model.evidence import Priors, Score",
            "",
            "PRIORS = Priors(",
            *(f"    {name}={getattr(priors, name)}," for name in names),
            ")",
            "",
            "# On published changes, each project predicted by priors that were fitted without it.",
            "SCORES = {",
            *(f'    "{lever}": {each},' for lever, each in scores.items()),
            "}\n",
        ]
    )


def main() -> None:
    rows = read()
    scores = {lever: score(rows, lever) for lever in LEVERS}
    TARGET.write_text(module(fit_all(rows), scores), encoding="utf-8")
    print("| Change | Cases | Median error | In the 80% range | Baseline's error |")
    print("| --- | --: | --: | --: | --: |")
    for lever, (cases, median_error, in_range) in scores.items():
        shares = median_error, in_range / cases, baseline_error(rows, lever)
        print(f"| {lever} | {cases} | " + " | ".join(f"{each:.0%}" for each in shares) + " |")


if __name__ == "__main__":
    main()
