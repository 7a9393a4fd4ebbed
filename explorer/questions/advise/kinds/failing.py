"""Steps that main has failed for weeks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from explorer.core.names import display
from explorer.questions.advise.advice import (
    Advice,
    Saving,
    StepOnQueue,
    examples,
    named,
    they,
)
from explorer.questions.advise.study import Study


def find(study: Study, steps: Sequence[StepOnQueue]) -> Iterator[Advice]:
    since = {step: build for step in steps if (build := red_since(study, step))}
    if study.goal == "time":
        since = {step: build for step, build in since.items() if step in study.critical}
    for batch in study.batches({step: study.spend(step) for step in since}):
        yield _advice(study, batch, since)


def _advice(study: Study, own: Sequence[StepOnQueue], since: Mapping[StepOnQueue, str]) -> Advice:
    records = [f"{display(step.name)} on {step.queue} since build {since[step]}" for step in own]
    return Advice(
        kind="failing",
        title=f"Switch off {named(own)} until {they(own, 'it is', 'they are')} fixed.",
        steps=own,
        saving=Saving.total(map(study.spend, own)),
        basis="measured",
        evidence=f"Main has failed every run for weeks: {examples(records)}.",
        gives_up=f"The coverage of whichever of {they(own, 'its', 'their')} tests still pass. "
        "A fix keeps that, and saves only the retries.",
        changes=tuple(replace(study.change(step), remove=True) for step in own),
        topic=study.book.is_priced(own[0].queue),
    )


def red_since(study: Study, step: StepOnQueue) -> str | None:
    on_trunk = study.jobs_of(step).filter("trunk")
    if on_trunk.is_empty() or step in study.needed:
        return None
    latest = on_trunk.row(-1, named=True)
    return None if latest["mended_build"] else latest["since_build"]
