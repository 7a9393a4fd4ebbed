"""Which advice is listed, and in what order. A step is in one row, so the savings add up."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.questions.advise.advice import Advice
from explorer.questions.advise.kinds import FINDERS, superseded
from explorer.questions.advise.study import Study

LEAST_COST_SHARE = 0.005  # of its pipeline's bill
LEAST_TIME_SHARE, LEAST_SECONDS = 0.02, 10  # of its pipeline's wall time
# Of what a row saves alone, the wall time that it must still save after the rows above it.
OWN_TIME_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Ranked:
    study: Study
    advice: Advice

    @property
    def gain(self) -> float:
        """Dollars a month or seconds a build. Builds with no dates are taken for a month's."""
        study = self.study
        if study.goal == "time":
            return -study.wall_change_seconds([self.advice])
        return study.usd(self.advice.saving) * (study.builds_a_month or study.build_count)

    @property
    def is_worth_it(self) -> bool:
        study = self.study
        if study.goal == "time":
            return self.gain >= max(LEAST_SECONDS, LEAST_TIME_SHARE * study.wall_seconds())
        return self.gain > 0 and study.usd(self.advice.saving) >= LEAST_COST_SHARE * study.whole_usd

    @property
    def order(self) -> tuple[bool, float]:
        """A guess comes after all that the history supports."""
        return self.advice.basis == "assumed", -round(self.gain, 6)


def best(studies: Sequence[Study], top: int) -> list[Ranked]:
    rows = sorted((row for study in studies for row in _of(study, top)), key=lambda r: r.order)
    rows = rows[:top]
    for study in studies:
        if study.goal == "cost":
            others = [row.advice for row in rows[: top - 1] if row.study is study]
            if (advice := superseded.find(study, others)) and Ranked(study, advice).is_worth_it:
                rows = sorted([*rows, Ranked(study, advice)], key=lambda row: row.order)[:top]
    return rows


def _of(study: Study, top: int) -> list[Ranked]:
    """The best advice takes its steps, and the kinds that wanted those look again without them."""
    steps, chosen = study.steps, list[Ranked]()
    found = {find: list(find(study, steps)) for find in FINDERS}
    while len(chosen) < top:
        rows = (Ranked(study, advice) for each in found.values() for advice in each)
        fitting = [row for row in rows if _adds_to(chosen, row)]
        if not fitting:
            break
        chosen.append(min(fitting, key=lambda row: row.order))
        taken = set(chosen[-1].advice.steps)
        steps = [step for step in steps if step not in taken]
        for find, each in found.items():
            if len(chosen) < top and any(taken.intersection(advice.steps) for advice in each):
                found[find] = list(find(study, steps))
    return chosen


def _adds_to(chosen: Sequence[Ranked], row: Ranked) -> bool:
    study, advice, above = row.study, row.advice, [each.advice for each in chosen]
    if advice.topic is not None and (advice.kind, advice.topic) in {
        (a.kind, a.topic) for a in above
    }:
        return False
    if study.goal == "cost":
        return row.is_worth_it
    if not (set(advice.steps).intersection(study.critical) and row.is_worth_it):
        return False
    on_top = study.wall_change_seconds(above) - study.wall_change_seconds([*above, advice])
    return on_top >= OWN_TIME_SHARE * row.gain
