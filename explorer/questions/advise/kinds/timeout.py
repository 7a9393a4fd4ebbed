"""A timeout for steps that hang."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.questions.advise.advice import (
    Advice,
    Saving,
    StepOnQueue,
    examples,
    named,
)
from explorer.questions.advise.study import Study
from explorer.render.words import plural

LEAST_PASSES = 5
MARGIN = 1.5  # a timeout over the longest pass, and a hang over that timeout
ROUND_SECONDS = 300


class _Hangs(NamedTuple):
    step: StepOnQueue
    longest_pass_seconds: float
    timeout_seconds: float
    job_seconds: list[float]
    saving: Saving


def find(study: Study, steps: Sequence[StepOnQueue]) -> Iterator[Advice]:
    # One query rules out most steps, which is far quicker than one for each.
    longest_pass = pl.col("duration_seconds").filter(pl.col("state") == "passed").max()
    outliers = study.jobs.filter(
        pl.col("duration_seconds") > MARGIN * longest_pass.over("step", "queue")
    )
    suspects = set(outliers.select("step", "queue").rows())
    found = {step: hangs for step in steps if step in suspects and (hangs := _hangs(study, step))}
    for batch in study.batches({step: hangs.saving for step, hangs in found.items()}):
        yield _advice(study, [found[step] for step in batch])


def _advice(study: Study, found: Sequence[_Hangs]) -> Advice:
    own = [hangs.step for hangs in found]
    title = f"Give {named(own)} a timeout that ends a hang sooner."
    if len(found) == 1:
        title = f"Give {named(own)} a timeout of {format_duration(found[0].timeout_seconds)}."
    records = [
        f"{display(hangs.step.name)} passes within {format_duration(hangs.longest_pass_seconds)}, "
        f"but {plural(len(hangs.job_seconds), 'job')} ran on for up to "
        f"{format_duration(max(hangs.job_seconds))}: stop it at "
        f"{format_duration(hangs.timeout_seconds)}"
        for hangs in found
    ]
    saving = Saving.total(hangs.saving for hangs in found)
    changes = tuple(replace(study.change(h.step), timeout=h.timeout_seconds) for h in found)
    # Hangs are rare, so the usual replay's few builds may have none, or more than their share.
    replayed = Saving.total(map(study.saving, own, changes))
    is_typical = math.isclose(study.usd(replayed), study.usd(saving), rel_tol=0.1)
    return Advice(
        kind="timeout",
        title=title,
        steps=own,
        saving=saving,
        basis="measured",
        evidence=f"{examples(records)}.",
        gives_up="A run that takes half as long again as the longest pass would be stopped.",
        changes=changes,
        last=None if is_typical or study.goal == "time" else study.build_count,
        topic=study.book.is_priced(own[0].queue),
    )


def _hangs(study: Study, step: StepOnQueue) -> _Hangs | None:
    jobs = study.jobs_of(step)
    passes = jobs.filter(state="passed")["duration_seconds"].to_list()
    if len(passes) < LEAST_PASSES:
        return None
    limit = ROUND_SECONDS * max(1, math.ceil(MARGIN * max(passes) / ROUND_SECONDS))
    if (today := study.timeout_seconds(step)) and today <= limit:
        return None
    # What a superseded job ran too long is for other advice to save.
    stopped = jobs.filter(
        pl.col("duration_seconds") > limit, pl.col("kind").ne_missing("superseded")
    )
    seconds = [min(each, today or each) for each in stopped["duration_seconds"]]
    if "timed_out" not in stopped["state"] and max(seconds, default=0) < MARGIN * limit:
        return None
    saving = study.saving_of_jobs(step.queue, seconds, [limit] * len(seconds))
    return _Hangs(step, max(passes), float(limit), stopped["duration_seconds"].to_list(), saving)
