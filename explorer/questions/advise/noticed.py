"""What is wrong but has no edit: a step that keeps failing, is flaky, or got slower."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import polars as pl

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.prices.billing import Bill
from explorer.model.triage.causes import FLAKY_BUILDS, is_flaky
from explorer.questions import regressions
from explorer.questions.advise.study import Study
from explorer.questions.findings import Finding
from explorer.render.rows import About, Internal, Seconds, Usd
from explorer.render.words import plural
from explorer.store.waste import most_failed_test

LEAST_SHARE = 0.001  # of its pipeline's machine time
MOST_NOTICED = 5


class Noticed(Finding):
    machine_seconds: Annotated[Seconds, About("What it takes a month.")]
    cost_usd: Usd | None
    brief: Annotated[str, Internal]


def noticed(studies: Sequence[Study]) -> list[Noticed]:
    found = []
    for study in studies:
        running = {placed.step for placed in study.steps}
        least = LEAST_SHARE * study.judged.machine_seconds
        found += [n for n in _all(study) if n.steps[0] in running and n.machine_seconds >= least]
    return sorted(found, key=lambda each: (-each.machine_seconds, each.steps))[:MOST_NOTICED]


def _all(study: Study) -> Iterator[Noticed]:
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
            yield row(
                "slower", rise.step, rise.bill, f"{was} → {now} since build {rise.since_build}"
            )


def _flakiness(study: Study, step: str) -> tuple[str, str] | None:
    """How often it was flaky and by which test, if it still is."""
    jobs = study.judged.jobs.filter(step=step)
    flakes = jobs.filter(kind="flaky")
    builds = tuple(flakes["build_id"].unique(maintain_order=True))
    since = jobs.filter(pl.col("position") > flakes["position"].max(), state="passed")
    if not is_flaky(len(builds), since["build_id"].n_unique()):
        return None
    test, count = study.space.ask(most_failed_test, step, builds)
    more = f"; {test} failed in {count:,} of them" if count >= FLAKY_BUILDS else ""
    return f"flaky in {len(builds):,} of {plural(jobs['build_id'].n_unique(), 'build')}", more
