"""Histories from plain values. A minute on any queue costs $1, so a bill is a count of minutes."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from explorer.core.durations import DAY
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.history import learn
from explorer.model.forecast.month import Builds
from explorer.model.forecast.observed import JobColumns, Recorded
from explorer.model.forecast.runs import STATES
from explorer.model.prices.prices import Price, PriceBook
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor

NAN = float("nan")
BOOK = PriceBook({queue: Price(60.0, round_up_seconds=60) for queue in ("q", "a", "b", "c")})


class Job(NamedTuple):
    step: str
    seconds: float
    queue: str = "q"
    shard: int = 0
    attempt: int = 0
    state: str = "passed"
    start: float = NAN
    wait: float = NAN
    priority: int = 0
    setup: float = 0.0
    phases: tuple = ()
    soft: bool = False


@dataclass
class Build:
    day: float
    jobs: list[Job]
    trigger: str = "pull_request"
    about: dict = field(default_factory=dict)  # its other columns in `Builds`

    @property
    def trunk(self):
        return self.about.get("trunk", self.trigger != "pull_request")


def build(day, jobs, trigger="pull_request", **about):
    return Build(day, jobs, trigger, about)


def daily(jobs, trigger="pull_request", days=range(30), at=0.5, **about):
    return [build(day + at, jobs, trigger, **about) for day in days]


def recorded(builds, needs=None, only=None):
    rows = []
    for number, each in enumerate(builds):
        shards = defaultdict(int)
        for job in each.jobs:
            shards[job.step, job.queue] = max(shards[job.step, job.queue], job.shard + 1)
        for job in each.jobs:
            place = job.step, job.queue, shards[job.step, job.queue], number, job.shard, job.attempt
            times = float(job.seconds), float(job.wait), float(job.start), NAN
            rows.append((*place, STATES.index(job.state), False, job.priority, *times, job.soft))
    columns = zip(*sorted(rows), strict=True)
    jobs = JobColumns(*(np.array(c, object if n < 2 else None) for n, c in enumerate(columns)))
    traffic = Builds.made_up([str(number) for number in range(len(builds))], "")
    for row, each in enumerate(builds):
        is_complete = all(job.state != "canceled" for job in each.jobs)
        own = {"created": (1 + each.day) * DAY, "trigger": each.trigger, "trunk": each.trunk}
        for name, value in {**own, "complete": is_complete, "ref": str(row), **each.about}.items():
            getattr(traffic, name)[row] = value
    given = {step: tuple(its) for step, its in (needs or {}).items()}
    chosen = np.ones(len(builds), bool) if only is None else np.arange(len(builds)) == only
    return Recorded("p", traffic, jobs, chosen, given)


def predictor(builds, book):
    runs = []
    for position, each in enumerate(builds):
        steps = defaultdict(dict)
        for job in each.jobs:
            steps[job.step, job.queue][job.shard] = job
        for (step, queue), shards in steps.items():
            if all(job.state == "passed" for job in shards.values()):
                when = datetime(2026, 1, 1) + timedelta(days=each.day)
                seconds = tuple(job.seconds for job in shards.values())
                own = step, queue, str(position), position, when, each.trunk, seconds
                runs.append(Run(*own, shards[0].setup, phases=shards[0].phases))
    return Predictor(Model(History("p", tuple(runs))), book)


def history(builds, needs=None, book=BOOK, **more):
    """The builds are those of 30 days, so the month's bill is their sum."""
    builds = sorted(builds, key=lambda each: each.day)
    rate = len(builds) / 30
    return learn(recorded(builds, needs), predictor(builds, book), builds_per_day=rate, **more)


def replayed(builds, number):
    """One of these builds, as `--build` gives it."""
    return learn(recorded(builds, only=number), predictor(builds, BOOK), is_chosen=True)


def tried(known, *changes, **more):
    """The forecast of these `[[change]]` tables."""
    scenario = Scenario(**more)
    for change in changes:
        scenario = scenario.change(**change)
    return forecast(known, scenario)


def saving(found):
    """In dollars a month."""
    return round(found.before.cost_per_month_usd - found.after.cost_per_month_usd, 6)


def walls(found):
    return found.before.wall_seconds, found.after.wall_seconds
