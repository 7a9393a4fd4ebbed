"""Builds that were left running after a newer commit of their branch."""

from collections.abc import Sequence

from explorer.core.durations import format_duration
from explorer.questions.advise.advice import Advice, Saving, StepOnQueue
from explorer.questions.advise.study import Study
from explorer.render.words import plural


def find(study: Study, others: Sequence[Advice]) -> Advice | None:
    """What cancelling them saves once the `others` are done, so that no minute counts twice."""
    left = dict.fromkeys(study.steps, 1.0)
    for advice in others:
        spend = study.usd(Saving.total(map(study.spend, advice.steps)))
        is_removed = any(change.remove for change in advice.changes)
        share = 1.0 if is_removed or not spend else study.usd(advice.saving) / spend
        left |= dict.fromkeys(advice.steps, min(1.0, max(0.0, 1 - share)))

    savings: dict[StepOnQueue, Saving] = {}
    builds: set[int] = set()
    seconds, is_shared = 0.0, False
    for step in study.steps:
        jobs = study.jobs_of(step).filter(kind="superseded")
        if jobs.is_empty() or (study.defined and study.defined.cancels_superseded(step)):
            continue
        # What a job had run when the newer commit came is spent either way.
        whole = jobs["duration_seconds"]
        spent = (whole - jobs["outlived_seconds"]).clip(lower_bound=0)
        builds.update(jobs["build_id"])
        seconds += sum(whole - spent)
        is_shared = is_shared or left[step] < 1
        if left[step]:
            savings[step] = study.saving_of_jobs(step.queue, whole, spent) * left[step]
    if not savings:
        return None
    evidence = (
        f"{len(builds):,} of {plural(study.build_count, 'build')} ran on after a newer commit, for "
        f"{format_duration(seconds)} of machine time."
    )
    if is_shared:
        evidence += " What the other rows save of that is not counted again."
    return Advice(
        kind="superseded",
        title="Cancel a pull request's running build when a new commit is pushed.",
        steps=list(savings),
        saving=Saving.total(savings.values()),
        basis="measured",
        evidence=evidence,
        gives_up="The earlier commit gets no result.",
    )
