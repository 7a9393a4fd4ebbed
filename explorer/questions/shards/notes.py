"""What a reader must know to trust a shards-and-queues answer."""

import math

from explorer.core.durations import format_duration
from explorer.predict.curve import ShardCurve, drift
from explorer.predict.fit import Fit
from explorer.predict.planner import Planner
from explorer.predict.prediction import Prediction
from explorer.predict.profile import Profile
from explorer.predict.recommend import meets
from explorer.questions.shards.sweep import Sweep
from explorer.render import timings_notes
from explorer.render.words import billing, change, days, money, plural
from explorer.runners.prices import PriceBook

NOTABLE_DRIFT = math.log(1.2)


def warnings(sweep: Sweep, chosen: Prediction) -> list[str]:
    found = [_too_fast(profile) for profile in sweep.suspects]
    budget = sweep.budget_seconds
    if budget is not None and not any(meets(option, budget) for option in sweep.options):
        found.append(f"No option here meets the {format_duration(budget)} budget.")
    elif budget is not None and meets(chosen, budget) and chosen.wall.high > budget:
        safe = [
            o.shards for o in sweep.options if o.queue == chosen.queue and o.wall.high <= budget
        ]
        found.append(
            f"It may miss the budget: the 80% range reaches {format_duration(chosen.wall.high)}."
            + (f" With {plural(safe[0], 'shard')} the whole range is within it." if safe else "")
        )
    if why := sweep.objections.get(chosen.queue):
        found.append(f"A move to {chosen.queue} is not advised: {why}.")
    return found


def _too_fast(profile: Profile) -> str:
    flag = profile.too_fast
    assert flag is not None
    run = flag.run
    sign = "about its setup time"
    if flag.lost_tests and run.tests_passed is None:
        sign = "with far fewer passed tests"
    elif flag.usual_passed and run.tests_passed is not None:
        sign = (
            f"with {plural(run.tests_passed, 'passed test')} where it had {flag.usual_passed:.0f}"
        )
    return (
        f"Too fast to be true: on {run.queue} the step fell from "
        f"{format_duration(flag.usual_seconds)} to {format_duration(run.machine_seconds)} "
        f"(build {run.build}), {sign}. Check that it still runs its tests."
    )


def of_timings(
    sweep: Sweep, chosen: Prediction, fit: Fit | None, planner: Planner | None
) -> list[str]:
    """The warnings that test timings give."""
    if fit is None or (fit.borrowed_from and planner is None):
        return []
    found = timings_notes.coverage_warnings(fit)
    if planner is None:
        return [" ".join([*found, "So this answer rests on job totals alone."])]
    split, budget = planner.split(chosen.shards), sweep.budget_seconds
    least = timings_notes.floor_seconds(planner, split)
    if budget is not None and least and least > budget and not meets(chosen, budget):
        found.append(
            f"It is over budget at any count of shards: {timings_notes.floor_cause(split)}, "
            f"after {format_duration(fit.setup.seconds)} of setup."
        )
    return found + timings_notes.empty_shards(split)


def basis(curve: ShardCurve, chosen: Prediction, planner: Planner | None) -> str:
    setup = curve.setup
    assumed = f"Each job pays {format_duration(setup.seconds)} of setup ({setup.source})"
    if planner and chosen.shards > 1:
        assumed += f"; tests are {timings_notes.how(planner)}"
    elif chosen.shards not in (1, curve.anchor.shards):
        assumed += f"; {curve.imbalance.source}"
    return f"Basis: {chosen.basis}. {assumed}."


def notes(sweep: Sweep, chosen: Prediction, book: PriceBook, planner: Planner | None) -> list[str]:
    today = sweep.today
    known = runs(sweep.profile) if not planner or planner.fit.has_jobs else "from its tests alone"
    queues = list(dict.fromkeys([today.queue, *sweep.curves]))
    return [
        *(timings_notes.floor(planner, planner.split(chosen.shards)) if planner else ()),
        f"Today: {plural(today.shards, 'shard')}{timings_notes.on(today.queue)}, {known}.",
        *(timings_notes.notes(planner.fit) if planner else ()),
        *(
            _other_queue(other, sweep.objections.get(queue))
            for queue, other in sweep.curves.items()
            if queue != today.queue
        ),
        basis(sweep.curves[chosen.queue], chosen, planner),
        f"{prices(queues, book)} Waiting for a machine is not included.",
        *billing(queues, book),
    ]


def runs(profile: Profile) -> str:
    """Which runs a profile is made from."""
    first, last = profile.runs[0], profile.runs[-1]
    builds = f"build {last.build}" if first is last else f"builds {first.build} to {last.build}"
    when = days(first.created_at, last.created_at)
    return f"from {plural(len(profile.runs), 'passed run')} ({builds}{when})"


def prices(queues: list[str], book: PriceBook) -> str:
    """The prices behind a cost."""
    rates = ", ".join(f"{queue} {money(book.of(queue).usd_per_hour)}" for queue in queues)
    text = f"Prices an hour: {rates}."
    priced = list(map(book.is_priced, queues))
    if not priced[0] and any(priced):
        text += f" To rank queues, {queues[0]} is taken at {money(book.ranking_rate(queues[0]))}."
    return text


def _other_queue(curve: ShardCurve, objection: str | None) -> str:
    if (speed := curve.speed) is None:
        text = runs(curve.anchor)
        moved = drift(curve.today, curve.anchor)
        if abs(moved) > NOTABLE_DRIFT:
            by = change(1, math.exp(moved))
            text += f"; its time on {curve.today.queue} has since changed by {by}"
    elif speed.factor == 1 and speed.basis == "assumed":
        text = speed.source if "assumed" in speed.source else f"the same speed, {speed.source}"
    else:
        text = f"tests take {speed.factor:.2f} times as long ({speed.source})"
    return f"On {curve.queue}: {text}." + (f" Not advised: {objection}." if objection else "")
