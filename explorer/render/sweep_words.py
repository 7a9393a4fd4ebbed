"""One option of a sweep in words: the answer, what could change it, and what it rests on."""

import math
from collections.abc import Iterator
from dataclasses import replace

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.prices.prices import PriceBook
from explorer.model.step.curve import ShardCurve
from explorer.model.step.prediction import Load, Prediction
from explorer.model.step.profile import TooFast
from explorer.model.step.queues import drift
from explorer.model.sweep import (
    MOST_SEARCHED_SHARDS,
    NOTABLY_SLOWER,
    SPEED_IS_ASSUMED,
    Goal,
    Sweep,
    least_wall_seconds,
)
from explorer.render import step_notes
from explorer.render.step_notes import on
from explorer.render.totals import Totals, price_phrase
from explorer.render.words import billing, change, money, percent, plural, quoted, shortened

NOTABLE_DRIFT = math.log(1.2)
NOTABLE_WAIT = 0.1  # of the wall time, or of the wait before
WAIT_EATS = 0.5  # of the gain in wall time


def _workers(option: Prediction) -> str:
    used = option.assumptions.workers_used
    return f"{used} workers" if used > 1 else ""


def remark(sweep: Sweep, option: Prediction) -> str:
    empty = option.split.empty_shards if option.split else ()
    remarks = {
        "today": sweep.is_today(option),
        "recommended": sweep.is_advice(option),
        "untried": option.assumptions.is_speed_assumed,
        "less memory": option.assumptions.less_memory,
        f"{len(empty)} empty": empty,
    }
    return ", ".join(words for words, holds in remarks.items() if holds)


def other(sweep: Sweep, option: Prediction) -> str:
    """The name of one of the sweep's `others`."""
    if not option.change.cache:
        return _workers(option)
    [phase] = option.change.cache
    has_cache = sweep.cache_hit_rates[phase] is not None
    return f"{shortened(phase, 20)} {'always cached' if has_cache else 'cached'}"


def headline(sweep: Sweep, chosen: Prediction) -> str:
    today, step = sweep.today, quoted([display(chosen.step)])
    was, now = format_duration(today.wall.expected), format_duration(chosen.wall.expected)
    how = f"{_how(sweep, chosen)}{_against_budget(sweep, chosen)}"
    if (failing := today.assumptions.failing) and (failing.is_slower or sweep.is_today(chosen)):
        how = _how(sweep, chosen) if failing.is_slower else how  # no budget is known to be met
        answer = f"{step} {step_notes.not_passing(failing)}; by its earlier passes it takes {now}"
        answer += f" as {how}"
    elif sweep.is_today(chosen):
        curve = sweep.curves[chosen.queue]
        is_settled = sweep.is_advice(chosen) and curve.can_split == curve.may_split
        verb = "is best left as it is" if is_settled else "runs today"
        answer = f"{step} {verb}: {now} as {how}"
        here = [(o.wall.expected, other(sweep, o)) for o in sweep.others if o.queue == today.queue]
        seconds, name = min(here, default=(today.wall.expected, ""))
        if seconds * NOTABLY_SLOWER < today.wall.expected:
            answer += f"; with {name} it could take {format_duration(seconds)}"
    else:
        verb = "slows" if chosen.wall.expected > today.wall.expected * NOTABLY_SLOWER else "goes"
        move = f"stays at {now}" if was == now else f"{verb} from {was} to {now}"
        old, new = (Totals.of_steps([each], sweep.book) for each in (today, chosen))
        answer = f"{step} {move} as {how}, {price_phrase(old, new, 'run')}"
    return "; ".join([answer, *_caveats(sweep, chosen), *_ruled_out(sweep, chosen)]) + "."


def _how(sweep: Sweep, chosen: Prediction) -> str:
    planner, text = chosen.planner, f"{plural(chosen.shards, 'shard')}{on(chosen.queue)}"
    if _workers(chosen):
        text += f" with {_workers(chosen)}"
    if planner and planner.dropped.cases:
        text += f", without {plural(len(planner.dropped.cases), 'test')}"
    for phase, seconds in chosen.change.phase_times:
        text += f", if {shortened(phase, 40)} takes {format_duration(seconds)}"
    if planner and chosen.shards == sweep.today.shards > 1 and not sweep.is_today(chosen):
        text += f", split by {planner.splitter}"
    return text


def _against_budget(sweep: Sweep, chosen: Prediction) -> str:
    goal, wait = sweep.goal, sweep.goal.wait_seconds(chosen)
    text = f" plus a wait of {format_duration(wait)}"
    text = text if wait > NOTABLE_WAIT * chosen.wall.expected else ""
    if goal.budget_seconds is None:
        return text
    side = "within" if goal.is_met(chosen) else "over"
    with_wait = " with its wait" if wait and not text and side == "over" else ""
    return f"{text}, {side} the {format_duration(goal.budget_seconds)} budget{with_wait}"


def _caveats(sweep: Sweep, chosen: Prediction) -> Iterator[str]:
    curve, told = sweep.curves[chosen.queue], chosen.assumptions
    unhindered = Goal(sweep.goal.budget_seconds).best_count(sweep.on(chosen.queue))
    if told.less_memory:
        yield f"but {told.less_memory}"
    elif told.is_speed_assumed:
        yield "its speed there is only assumed"
    if not curve.may_split and chosen.phases[0].seconds:
        yield f"shards cannot help, since {step_notes.why_not_split(chosen)}"
    elif chosen.shards > sweep.today.shards and not curve.can_split:
        yield "that holds only if it runs tests"
    elif sweep.is_advice(chosen) and unhindered.shards > chosen.shards:
        more = f"{unhindered.shards} shards"
        if curve.can_split:
            yield f"{more} would lose their gain in waiting for a machine"
        else:
            yield f"if it runs tests, {more} would take {format_duration(unhindered.wall.expected)}"
    elif reached := step_notes.floor_of(chosen).reached:
        yield reached


def _ruled_out(sweep: Sweep, chosen: Prediction) -> list[str]:
    """The first queue that the user asked about, and that an assumption keeps from winning."""
    if chosen is not sweep.recommended:
        return []
    for queue, curve in sweep.curves.items():
        why, speed = sweep.objections.get(queue), curve.change.speed
        if queue == chosen.queue or not (speed or (queue in sweep.named and why)):
            continue
        if sweep.would_win(queue):
            return [f"{queue} would do better, but {why}"]
        if speed:
            return [f"{queue} is ruled out at the given {speed:g} times today's test time"]
    return []


def warnings(sweep: Sweep, chosen: Prediction, timeout_seconds: float | None) -> list[str]:
    """The weightiest first."""
    profiles = sweep.baseline.model.profiles.get(chosen.step, {})
    queues = (sweep.today.queue, *sweep.curves)
    return [
        *(_too_fast(own.too_fast) for q, own in profiles.items() if own.too_fast and q in queues),
        *_move(sweep, chosen),
        *_budget(sweep, chosen),
        *_slower(sweep, chosen),
        *_waits(sweep, chosen),
        *step_notes.shard_warnings(chosen, timeout_seconds),
        *_unused_timings(sweep, chosen),
        *_triggers(sweep),
    ]


def _too_fast(flag: TooFast) -> str:
    run, sign = flag.run, "about its setup time"
    if flag.lost_tests and run.tests_passed is None:
        sign = "with far fewer passed tests"
    elif flag.usual_passed and run.tests_passed is not None:
        passed = plural(run.tests_passed, "passed test")
        sign = f"with {passed} where it had {flag.usual_passed:.0f}"
    return (
        f"Too fast to be true: on {run.queue} the step fell from "
        f"{format_duration(flag.usual_seconds)} to {format_duration(run.machine_seconds)} "
        f"(build {run.build}), {sign}. Check that it still runs its tests."
    )


def _move(sweep: Sweep, chosen: Prediction) -> Iterator[str]:
    why = sweep.objections.get(chosen.queue)
    if why == SPEED_IS_ASSUMED:
        speed = _speed(sweep.curves[chosen.queue])
        yield f"Try {chosen.queue} once before you rely on it: {speed}."
    elif why:
        yield f"A move to {chosen.queue} is not advised: {why}."


def _budget(sweep: Sweep, chosen: Prediction) -> Iterator[str]:
    goal, budget, curve = sweep.goal, sweep.goal.budget_seconds, sweep.curves[chosen.queue]
    if budget is None:
        return
    if goal.is_met(chosen):
        safe = [o for o in sweep.on(chosen.queue) if o.wall.high + goal.wait_seconds(o) <= budget]
        if chosen not in safe:
            high = format_duration(chosen.wall.high + goal.wait_seconds(chosen))
            text = f"It may miss the budget: the 80% range reaches {high}."
            yield f"{text} With {safe[0].shards} shards all of it is within." if safe else text
    elif curve.may_split and (least := least_wall_seconds(curve)) > budget:
        repeated = curve.loads(1)[0].fixed_seconds
        cause = f"every shard repeats {format_duration(repeated)}"
        if curve.planner and least > repeated:
            test = step_notes.floor_name(curve.planner.split(1))
            cause = f"{test} takes {format_duration(least - repeated)}, and {cause}"
        yield f"It is over budget at any count of shards{on(chosen.queue)}: {cause}."
    elif not any(map(goal.is_met, sweep.options)):
        text = f"No option here meets the {format_duration(budget)} budget"
        if goal.wait_seconds(chosen):
            text += ", with its wait for a machine"
        elif sweep.has_default_counts and curve.may_split:
            text += f", nor does any count up to {MOST_SEARCHED_SHARDS}"
        yield f"{text}."


def _slower(sweep: Sweep, chosen: Prediction) -> Iterator[str]:
    before, after = sweep.today.wall.expected, chosen.wall.expected
    if after > before * NOTABLY_SLOWER:
        but = "" if sweep.goal.is_slower(chosen) else ", but makes up for that in a shorter wait"
        yield f"It is slower than today, by {format_duration(after - before)}{but}."


def _waits(sweep: Sweep, chosen: Prediction) -> Iterator[str]:
    today, waits = sweep.today, sweep.goal.waits
    before, after = waits(today), waits(chosen)
    if before is None or after is None:
        return
    gain, loss = today.wall.expected - chosen.wall.expected, after.own_seconds - before.own_seconds
    if gain > 0 and loss >= WAIT_EATS * gain:
        yield (
            f"Waiting eats {'all' if loss >= gain else 'much'} of the gain: "
            f"{plural(chosen.shards, 'job')} would wait {format_duration(after.own_seconds)} for "
            f"{chosen.queue}, against {format_duration(before.own_seconds)} today."
        )
    if chosen.queue != today.queue:  # its jobs do not wait behind this step today
        before = waits(replace(chosen, loads=(Load(0, 0, 0),)))
    was, now = before.others_seconds if before else None, after.others_seconds
    if was is not None and now and now - was > max(NOTABLE_WAIT * was, 30):
        yield (
            f"Other jobs on {chosen.queue} would wait longer: {format_duration(now)} on average, "
            f"against {format_duration(was)} today."
        )


def _unused_timings(sweep: Sweep, chosen: Prediction) -> list[str]:
    fit = sweep.baseline.fit
    if fit is None or fit.borrowed_from or chosen.planner:
        return []
    found = step_notes.coverage_warnings(fit)
    if fit.stands_for_step:
        return found
    return [" ".join([*found, "So this answer rests on job totals alone."])]


def _triggers(sweep: Sweep) -> Iterator[str]:
    profile, trunk = sweep.baseline.profile, sweep.baseline.model.trunk
    builds = {True: "the default branch", False: "pull requests"}
    if trunk is not None and not any(run.trunk == trunk for run in profile.sound_runs):
        yield f"It has no passed run on {builds[trunk]}, so these times are of {builds[not trunk]}."
    elif trunk is None and (times := profile.by_trigger):
        used = profile.runs[-1].trunk
        other = format_duration(times[not used])
        yield f"These times are of {builds[used]}. On {builds[not used]} it takes {other} today."


def notes(sweep: Sweep, chosen: Prediction) -> list[str]:
    """The first three are for the card: the runs, the machine, and the shards."""
    today, book, fit = sweep.today, sweep.book, sweep.baseline.fit
    has_jobs = not fit or fit.has_jobs
    known = step_notes.runs(sweep.baseline.profile) if has_jobs else "its tests alone"
    found = [
        f"Basis: {chosen.basis}. Today is {plural(today.shards, 'shard')}{on(today.queue)}, "
        f"from {known}."
    ]
    others = {queue: _other_queue(sweep, queue) for queue in sweep.curves if queue != today.queue}
    if chosen.queue in others:
        found.append(others.pop(chosen.queue))
    found += step_notes.notes(chosen)
    found += [
        f"The cache of {shortened(phase, 40)} hits {percent(rate)} of the time today."
        for phase, rate in sweep.cache_hit_rates.items()
        if rate is not None
    ]
    found += others.values()
    if any(map(_workers, sweep.others)):
        found.append("Workers help only if its tests can run side by side, as with pytest-xdist.")
    queues = list(dict.fromkeys([today.queue, *sweep.curves]))
    return [*found, _prices(queues, book), *billing(queues, book)]


def _prices(queues: list[str], book: PriceBook) -> str:
    """Today's queue is the first."""
    if not any(map(book.is_priced, queues)):
        return f"The price book has no price for {quoted(queues)}."
    rates = ", ".join(f"{queue} {money(book.of(queue).usd_per_hour)}" for queue in queues)
    text = f"Prices an hour: {rates}."
    if not book.is_priced(queues[0]):
        text += f" To rank queues, {queues[0]} is taken at {money(book.ranking_rate(queues[0]))}."
    return text


def _other_queue(sweep: Sweep, queue: str) -> str:
    why = sweep.objections.get(queue, SPEED_IS_ASSUMED)
    against = "" if why == SPEED_IS_ASSUMED else f" Not advised: {why}."
    return f"On {queue}: {_speed(sweep.curves[queue])}.{against}"


def _speed(curve: ShardCurve) -> str:
    """What the times on another queue really rest on."""
    speed, anchor, today = curve.there.speed, curve.anchor, curve.today
    if speed is None:
        text = f"from {step_notes.runs(anchor)}"
        text += f" of {quoted([display(anchor.step)])}" if anchor.step != today.step else ""
        if abs(moved := drift(today, anchor)) > NOTABLE_DRIFT:
            text += f"; its time on {today.queue} has since changed by {change(1, math.exp(moved))}"
        return text
    if speed.is_unknown:
        return f"each test is assumed to take as long as on {today.queue}"
    if curve.there.is_resized and curve.workers:
        return f"the workers set the tests' time, and the cores the rest ({speed.source})"
    return f"its work takes {speed.factor:.2f} times as long ({speed.source})"
