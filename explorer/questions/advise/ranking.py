"""What is listed, and in what order: proposals by their forecast, then what has no edit."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Annotated

from explorer.core.changes import Gate
from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.prices.billing import Bill
from explorer.model.triage.causes import FLAKY_BUILDS, is_flaky
from explorer.questions import regressions
from explorer.questions.advise import how, when, where
from explorer.questions.advise.study import WAIT_WORTH, Proposal, Study
from explorer.questions.findings import Finding
from explorer.questions.forecasts import forecast_of
from explorer.render import forecast_notes
from explorer.render.forecasts import build_change, month_change
from explorer.render.rows import About, Internal, Seconds, Usd
from explorer.render.words import plural
from explorer.store.waste import most_failed_test

Finder = Callable[[Study], Iterable[Proposal]]

_WHEN = when.duplicates, when.superseded, when.drafts, when.paths, when.default_branch_only
_HOW = how.cache, how.timeout
FINDERS: dict[str, Sequence[Finder]] = {
    "cost": (*_WHEN, where.cheaper, where.fewer_shards, how.merge_jobs, *_HOW),
    "time": (*_WHEN, where.agents, where.faster, where.more_shards, how.needs, *_HOW),
}
LEAST_COST_SHARE = 0.005  # of its pipeline's bill
LEAST_TIME_SHARE, LEAST_SECONDS = 0.02, 10  # of its pipeline's wall time, or its machine time
LEAST_NOTICED_SHARE = 0.001  # of its machine time
MOST_NOTICED = 5


class Priced:
    """A proposal's forecast, read as savings: a month's, or a build's where builds have no rate.

    It is that of `whatif`. A rough one only decides whether the proposal is worth that.
    """

    def __init__(self, study: Study, proposal: Proposal, *, may_be_rough: bool = False) -> None:
        self.study, self.proposal = study, proposal
        self.scenario = proposal.scenario(study.pipeline)
        self.is_rough = may_be_rough and not any(isinstance(c, Gate) for c in proposal.changes)
        self.overruns: list[str] = []
        if self.is_rough:
            old, new, self._is_whole = study.today, study.quick.trial(proposal.changes), True
        else:
            found = forecast_of(study.space, self.scenario, study.defined)
            old, new, self._is_whole = found.before, found.after, not found.not_priced
            self.overruns += forecast_notes.overruns(found)
        self.before, self.after = old, new
        self.period = "build" if old.monthly is None else "month"
        self.saved = (old.monthly or old.bill) - (new.monthly or new.bill)
        self.cost = month_change(old, new) or build_change(old, new)
        self.saving_usd = None if self.cost.usd is None else 0.0 - self.cost.usd
        self.wall_change_seconds = round(new.wall_seconds - old.wall_seconds, 6)
        self.least_seconds = max(LEAST_SECONDS, LEAST_TIME_SHARE * study.today.wall_seconds)
        # On the same builds: leaving the slow ones out makes none quicker.
        self.saves_time = new.rows is old.rows and -self.wall_change_seconds >= self.least_seconds
        # That of more machines is known only where the price book has it.
        self.has_price = proposal.kind != "agents" or self.saving_usd is not None

    @property
    def size(self) -> float:
        """What it saves: seconds of a build, or dollars with unpriced time at the assumed price."""
        if self.study.goal == "time":
            return -self.wall_change_seconds if self.saves_time else 0.0
        rate = self.study.book.ranking_rate
        assumed = sum(rate(queue) * seconds / 3600 for queue, seconds in self.cost.unpriced.items())
        return -self.cost.priced_usd - assumed

    def is_worth_it(self) -> bool:
        study, today = self.study, self.study.today
        if not self._is_whole:
            return False
        if study.goal == "cost":
            share = self.size / (study.ranking_usd or math.inf)
            longest = WAIT_WORTH * share * today.wall_seconds
            return share >= LEAST_COST_SHARE and self.wall_change_seconds <= longest
        least = max(LEAST_SECONDS, LEAST_TIME_SHARE * (today.monthly or today.bill).machine_seconds)
        is_free_gain = self.saved.machine_seconds >= least and not self.proposal.loses_coverage
        return self.saves_time or (
            is_free_gain and not study.ranking_usd + self.after.ranking_usd()
        )

    def order(self) -> tuple[bool, bool, bool, float, float]:
        """Last comes what loses coverage; before it, what misses the goal, and then a guess."""
        # A saving on each build counts for more in a pipeline that runs more often.
        is_a_builds = self.study.goal == "time" or self.period == "build"
        gain = self.size * (len(self.study.month.builds) if is_a_builds else 1)
        sizes = -round(gain, 6), -round(self.saved.machine_seconds, 6)
        return self.proposal.loses_coverage, not gain, self.proposal.basis == "assumed", *sizes

    def topic(self) -> Hashable:
        # A pool serves several pipelines, and its machines are bought once.
        kind, own = self.proposal.kind, self.proposal.topic or self.proposal.title
        return kind, own, None if kind == "agents" else self.study


def best(studies: Sequence[Study], top: int) -> list[Priced]:
    """The best takes its steps, and the kinds that wanted those look again without them."""
    finders = FINDERS[studies[0].goal]
    found = {(study, find): _look(study, find) for study in studies for find in finders}
    chosen: list[Priced] = []
    while len(chosen) < top:
        rows = [(row, own) for own in found.values() for row in own if row.is_worth_it()]
        if not rows:
            break
        row, own = min(rows, key=lambda each: each[0].order())
        own.remove(row)
        study, written = row.study, row.study.written
        if row.is_rough:
            own.append(Priced(study, row.proposal))
        elif _adds_to(chosen, row) and (not written or written.can_take(study, row.proposal)):
            chosen.append(row)
            taken = row.proposal.own_steps
            study.free = [placed for placed in study.free if placed.step not in taken]
            for find in finders if len(chosen) < top else ():
                if any(taken & each.proposal.own_steps for each in found[study, find]):
                    found[study, find] = _look(study, find)
    return sorted(chosen, key=Priced.order)


def _look(study: Study, find: Finder) -> list[Priced]:
    return [Priced(study, each, may_be_rough=study.goal == "cost") for each in find(study)]


def together(rows: Sequence[Priced]) -> Proposal:
    """Of one pipeline. Priced as one, they save no minute twice."""
    parts = [row.proposal for row in rows]
    changes = [change for part in parts for change in part.changes]
    agents = {queue: count for part in reversed(parts) for queue, count in part.agents.items()}
    return Proposal("", "Advice", changes, agents=agents, evidence="", gives_up="")


def _adds_to(chosen: Sequence[Priced], row: Priced) -> bool:
    if row.topic() in map(Priced.topic, chosen):
        return False
    above = [each for each in chosen if each.study is row.study]
    if row.study.goal == "cost" or not (above and row.saves_time):
        return True
    without, with_it = (Priced(row.study, together(rows)) for rows in (above, [*above, row]))
    return without.wall_change_seconds - with_it.wall_change_seconds >= row.least_seconds


class Noticed(Finding):
    """A step that keeps failing, is flaky, or got slower."""

    machine_seconds: Annotated[Seconds, About("What it takes a month.")]
    cost_usd: Usd | None
    brief: Annotated[str, Internal]


def noticed(studies: Sequence[Study]) -> list[Noticed]:
    """The costliest first."""
    found = []
    for study in studies:
        running = {placed.step for placed in study.steps}
        least = LEAST_NOTICED_SHARE * study.judged.machine_seconds
        for each in _troubles(study):
            if each.steps[0] in running and each.machine_seconds >= least:
                found.append(each)
    return sorted(found, key=lambda each: (-each.machine_seconds, each.steps))[:MOST_NOTICED]


def _troubles(study: Study) -> Iterator[Noticed]:
    def row(kind: str, step: str, bill: Bill, brief: str, more: str = "") -> Noticed:
        return Noticed(
            kind=kind,
            pipeline=study.pipeline,
            steps=[step],
            evidence=f'"{display(step)}": {brief}{more}.',
            machine_seconds=bill.machine_seconds,
            cost_usd=None if bill.has_unpriced else bill.cost_usd,
            brief=brief,
        )

    for group in study.judged.groups:
        step = group.steps[0]
        if group.kind in ("failing", "soft_failing") and not group.mended_build:
            yield row("failing", step, group.bill, f"fails on main since build {group.since_build}")
        elif group.kind == "flaky" and (words := _flakiness(study, step)):
            yield row("flaky", step, group.bill, *words)
    for rise in regressions.rises(study.space, study.pipeline):
        # A rise that came with a move, with more shards or with more tests has a known cause.
        if not rise.along_with:
            was, now = map(format_duration, (rise.before_seconds, rise.after_seconds))
            brief = f"{was} → {now} since build {rise.since_build}"
            yield row("slower", rise.step, rise.bill, brief)


def _flakiness(study: Study, step: str) -> tuple[str, str] | None:
    """How often it was flaky and by which test, if it still is."""
    jobs = study.judged.jobs.take(study.judged.jobs.step == step)
    flakes = jobs.take(jobs.kind == "flaky")
    builds = tuple(dict.fromkeys(flakes.build_id.tolist()))
    since = jobs.build_id[jobs.passed & (jobs.position > flakes.position.max())]
    if not is_flaky(len(builds), len(set(since))):
        return None
    test, count = study.space.ask(most_failed_test, step, builds)
    more = f"; {test} failed in {count:,} of them" if count >= FLAKY_BUILDS else ""
    return f"flaky in {len(builds):,} of {plural(len(set(jobs.build_id)), 'build')}", more
