"""What a forecast rests on, and what could mislead its reader."""

from collections.abc import Collection, Iterable, Iterator
from itertools import filterfalse, takewhile

import numpy as np

from explorer.core.changes import Change, Gate, Retirement, StepChange
from explorer.core.durations import DAY, DAYS_A_MONTH, format_duration
from explorer.core.groups import grouped
from explorer.core.moments import from_epoch
from explorer.core.names import display
from explorer.model.fleet.pools import Pool
from explorer.model.forecast.edits import ARTIFACT_SECONDS
from explorer.model.forecast.forecast import Effect, Forecast
from explorer.model.forecast.history import SAMPLE, History
from explorer.model.forecast.month import Remark
from explorer.model.forecast.outcome import Outcome
from explorer.model.forecast.runs import TIMED_OUT
from explorer.model.prices.billing import Bill
from explorer.render import step_notes
from explorer.render.pools import overload
from explorer.render.words import (
    billing,
    days,
    listed,
    money,
    percent,
    plural,
    quoted,
    trigger_builds,
)

_SHIFTED_BUILDS, _SHIFT = 4, 1.25  # so many in a row, this far to one side of the median

_LINKS = {
    "defined": "Dependencies are those of the definition.",
    "inferred": "Dependencies are inferred from when each job became runnable.",
    "borrowed": "With no start times or dependencies on record, steps need what they need in "
    "builds that show it, and a retry follows at once.",
    "unknown": "With no start times or dependencies on record, every step is taken as runnable "
    "from the start, and a retry follows at once. Real builds may be longer.",
}
_MONTH_SECONDS = DAYS_A_MONTH * DAY


def warnings(found: Forecast) -> list[str]:
    """The weightiest first."""
    today = found.history.today
    has_requests = "pull_request" in today.builds.trigger[today.started]
    return [
        *overruns(found),
        *_not_priced(found),
        *_lost(found),
        *_remarks(filter(_is_alarming, found.remarks)),
        *fleet_notes(found),
        *required_check(found.scenario.changes if has_requests else ()),
        *_shifted(found),
        *_of_changes(found),
        *_remarks(filterfalse(_is_alarming, found.remarks)),
        *_crowded(found),
        *of_builds(found.history),
    ]


def but_late(*every: Forecast) -> str:
    """To end a headline: the jobs that would time out because of the change, if any."""
    late = [each for found in every for each in found.overruns]
    if jobs := sum(each.jobs for each in late if each.cause == "longer"):
        return f", but {plural(jobs, 'job')} would time out"
    jobs = sum(each.jobs for each in late if each.cause == "timeout")
    return f", but stops {plural(jobs, 'job')} that passed" if jobs else ""


def overruns(found: Forecast) -> Iterator[str]:
    """Those that the change causes, and then those that it only adds to."""
    by_cause = grouped((each.cause, each) for each in found.overruns)
    if cut := by_cause.get("timeout"):
        jobs, passes = sum(each.jobs for each in cut), sum(each.passes for each in cut)
        steps = _names(each.step for each in cut)
        yield f"{steps}: the timeout would have stopped {jobs:,} of {passes:,} jobs that passed."
    for seconds, alike in grouped(
        (e.timeout_seconds, e) for e in by_cause.get("longer", ())
    ).items():
        jobs = sum(each.jobs for each in alike)
        late = f"{plural(jobs, 'job')} that passed would" if jobs else "jobs may"
        yield (
            f"{_names(each.step for each in alike)}: {late} run into the timeout of "
            f"{format_duration(seconds)}. The figures take them to finish, so give a longer "
            "`timeout`."
        )
    if steps := _names(each.step for each in by_cause.get("today", ())):
        yield f"Jobs of {steps} already pass after their timeout today, so it may not be enforced."


def notes(found: Forecast) -> list[str]:
    before, after = found.before, found.after
    said = [*left_out(found.history), builds_note(found), *_month(found), *assumptions(found)]
    if any(isinstance(c, StepChange) and c.build_once for c in found.scenario.changes):
        time = format_duration(ARTIFACT_SECONDS)
        said.insert(0, f"What is built once is taken to need {time} for each upload or download.")
    if any(r.kind == "missed_failures" and r.detail == "skip_drafts" for r in found.remarks):
        said.insert(0, "A further build when a draft is marked ready is not counted.")
    if len(before.rows) > 1 and before.wall_with_manual_seconds > before.wall_seconds:
        old, new = (format_duration(side.wall_with_manual_seconds) for side in (before, after))
        said.append(
            f"Wall time leaves out what people retried or unblocked. With it: {old} before, "
            f"{new} after."
        )
    if any(unpriced := [side.bill.unpriced_seconds for side in (before, after)]):
        was, now = map(format_duration, unpriced)
        amount = now if was == now else f"{was} before and {now} after"
        said.append(f"Costs leave out a build's machine time on unpriced queues: {amount}.")
    return [*said, *billing(after.bills, after.month.book)]


def left_out(history: History) -> Iterator[str]:
    """What has run, but would not today or under the definition, or not in that way."""
    if not history.is_chosen and (count := int(history.skips.unstarted.sum())):
        yield (
            f"Left out: {plural(count, 'build')} of a kind that has stopped coming, as drafts, "
            "duplicates or changes to some files do once the pipeline skips them."
        )
    if gone := [step for step in history.left_out if not history.today.runs[step]]:
        yield f"Left out, since the definition no longer runs them: {_names(gone)}."
    if fewer := [step for step in history.left_out if history.today.runs[step]]:
        yield f"Left out of the builds that the definition now skips: {_names(fewer)}."
    if taken := listed(list(dict.fromkeys(map(_taken, history.predicted))), 3):
        yield f"Taken from the definition, since recent builds do not show it: {taken}."


def _taken(change: StepChange | Gate) -> str:
    if isinstance(change, Gate):
        return _for_steps("cancel_superseded", [change.step])
    how = f"on {change.queue}" if change.queue else f"as {plural(change.shards or 1, 'shard')}"
    if change.add:
        how = "in more builds" if change.like == change.step else "as a new cell"
    return f'"{display(change.step)}" {how}'


def builds_note(found: Forecast) -> str:
    history, names = found.history, found.builds
    created = history.today.builds.created
    ends = np.fmin.reduce(created), np.fmax.reduce(created)
    when = days(*(None if np.isnan(end) else from_epoch(end) for end in ends))
    if len(created) == 1:
        return f"A replay of build {names[0]} of {history.pipeline}{when}."
    how = "as they ran" if history.is_chosen else "with each step as it is today"
    return (
        f"A replay of {len(created):,} builds of {history.pipeline}{when}, {how}. A build's "
        f"figures come from {len(names):,} complete ones."
    )


def _month(found: Forecast) -> Iterator[str]:
    share, builds = found.history.stored_share, found.history.today.builds
    if found.before.monthly is None or found.scenario.builds_per_day is not None:
        return
    if found.history.is_chosen and round(builds.weight.mean(), 6) < 1:
        yield f"The month has only {listed(list(map(trigger_builds, builds.by_trigger)))}."
    if share < SAMPLE:
        yield f"The store has {percent(share)} of the builds that ran; the month is scaled to all."
    else:
        yield f"A month is {DAYS_A_MONTH} days at the rate of the builds in the store."


def assumptions(found: Forecast) -> Iterator[str]:
    if words := _LINKS.get(found.history.links):
        yield words
    if steps := _names(found.history.unnamed):
        yield f"Not named by the definition, but counted, since they may still run: {steps}."
    month = found.changed
    agents = {queue: month.fleet.agents_of(queue) for queue in found.after.bills}
    if limits := [f"{queue} ({plural(n, 'agent')})" for queue, n in agents.items() if n]:
        yield (
            f"Jobs wait for a free agent on {listed(limits, 3)}, among those of all pipelines. The "
            "part of a wait that no load explains, such as an agent's start-up, stays."
        )
    elif found.history.has_waits:
        yield "Waits are as observed: no queue has a limit on agents, or shows one."
    for cap in month.caps:
        if any(map(month.runs.get, cap.steps)):
            yield f"At most {plural(cap.most, 'job')} of {_names(cap.steps)} run at once."


def of_builds(history: History) -> Iterator[str]:
    builds = history.today.builds
    counts = history.is_chosen or not builds.complete.any()
    if counts and (unfinished := list(builds.name[~builds.finished])):
        yield f"Only finished jobs are replayed, and more were to come in {listed(unfinished)}."
    if unknown := quoted(history.unknown_needs):
        yield f"depends_on names {unknown}, which the build does not have. Nothing waits for that."


def _names(steps: Iterable[str]) -> str:
    return quoted(dict.fromkeys(map(display, steps)), 3)


def _for_steps(edit: str, steps: Iterable[str | None]) -> str:
    names = _names(step for step in steps if step)
    return f"{edit} for {names}" if names else edit


def _not_priced(found: Forecast) -> Iterator[str]:
    alike = grouped(((edit.edit, edit.why), edit) for edit in found.not_priced)
    for (edit_words, why), edits in alike.items():
        what = _for_steps(edit_words, (edit.step for edit in edits))
        most = sum(edit.at_most_usd_per_month or 0.0 for edit in edits)
        bound = f" It could save {money(most)} a month at the most." if most else ""
        yield f"Not priced: {what}, since {why}.{bound}"


def _lost(found: Forecast) -> Iterator[str]:
    alike = grouped((tuple(triggers), step) for step, triggers in found.lost_steps.items())
    for on, steps in alike.items():
        where = f" on {listed(list(map(trigger_builds, on)))}" if on else ""
        stop, them = ("stops", "it checks") if len(steps) == 1 else ("stop", "they check")
        yield (
            f"{plural(len(steps), 'step')} {stop} running{where}, and so does whatever {them}: "
            f"{_names(steps)}."
        )


def _is_alarming(remark: Remark) -> bool:
    return (remark.kind == "missed_failures" and remark.cases > 0) or remark.kind == "no_match"


def _remarks(remarks: Iterable[Remark]) -> Iterator[str]:
    """Those of a pattern's steps are said once."""
    return map(_remark, grouped(((each.kind, each.detail), each) for each in remarks).values())


def _remark(alike: list[Remark]) -> str:
    kind, _, cases, of, detail = alike[0]
    steps = _names([each.step for each in alike if each.step])
    total, among = sum(each.cases for each in alike), sum(each.of for each in alike)
    if kind == "no_match":
        return f'"{detail}" matches none of the {plural(of, "changed file")}. Is it a typo?'
    if kind == "missed_failures":
        skipped = f"{plural(among, 'run')} of {steps}" if steps else plural(among, "build")
        rule = "Skipping drafts" if detail == "skip_drafts" else "The path filter"
        return f"{rule} would have left out {skipped}, of which {total or 'none'} failed."
    if kind == "already_so":
        return f"The latest builds already go by {_for_steps(detail, (r.step for r in alike))}."
    if kind == "new_builds":
        builds = plural(cases, f"{detail.replace('_', ' ')} build")
        return f"This adds {builds} a month, which are counted."
    source = "the default branch's recent changes" if detail == "recent changes" else "the others"
    lacking = {"skip_drafts": "Draft state is", "skip_duplicates": "The commit is"}
    return (
        f"{lacking.get(detail, 'Changed files are')} unknown for {cases:,} of "
        f"{plural(of, 'build')}. They are skipped as often as {source}."
    )


def required_check(changes: Iterable[Change]) -> Iterator[str]:
    gates = (c for c in changes if isinstance(c, Gate) and c.step is None)
    if any(gate.paths or gate.paths_ignore for gate in gates if gate.on in (None, "pull_request")):
        yield (
            "If this pipeline is a required check, a pull request that skips it cannot be merged. "
            "Filter its steps instead."
        )


def _shifted(found: Forecast) -> Iterator[str]:
    """The median of builds as they ran lags behind a change that the latest already show."""
    if not found.history.is_chosen:
        return
    usual, walls = found.before.wall_seconds, np.median(found.before.walls, axis=0)[::-1]
    slower = list(takewhile(lambda wall: wall > usual * _SHIFT, walls))
    latest = slower or list(takewhile(lambda wall: wall < usual / _SHIFT, walls))
    if len(latest) >= _SHIFTED_BUILDS:
        took = format_duration(float(np.median(latest)))
        yield (
            f"The latest {len(latest)} builds took about {took}, far from the median of "
            f"{format_duration(usual)}. To start from those, give --last {len(latest)}."
        )


def _crowded(found: Forecast) -> Iterator[str]:
    seen, month = found.history.peaks, found.changed
    if found.changed.traffic != 1 or not found.months:
        return
    # A peak is a matter of luck, so one that is only a little higher says nothing.
    crowded = [
        f"{peak} at once on {queue} (seen: {seen.get(queue, 0)})"
        for queue, peak in found.after.peaks.items()
        if peak > _SHIFT * max(seen.get(queue, 0), 1)
        and peak > found.before.peaks.get(queue, 0)
        and not (month.fleet.agents_of(queue) or month.book.of(queue).service)
    ]
    if crowded:
        yield (
            f"This runs more jobs at once than the store has seen: {listed(crowded, 3)}. If agents "
            "are short, waits will grow: give the queue a limit to simulate that."
        )


def _of_changes(found: Forecast) -> Iterator[str]:
    said = grouped((words, name) for e in found.effects for name, words in _caveats(e, found))
    for words, names in said.items():
        yield f"{_names(names)}: {words}."


def _caveats(effect: Effect, found: Forecast) -> Iterator[tuple[str, str]]:
    entry, old, new = effect.entry, effect.before.month, effect.after.month
    absent = "ran in none of the replayed builds, so the change has no effect here"
    if isinstance(entry, Retirement):
        if entry.queue not in found.history.today.queues:
            yield entry.queue, absent
    elif isinstance(entry, StepChange):
        ran = (old.has(entry.step) | new.has(entry.step)) & new.builds.on(entry.on)
        counted, rows = int(ran[found.before.rows].sum()), len(found.before.rows)
        if not ran.any() and entry.step in found.history.today.runs:
            yield entry.step, absent
        elif 2 * counted < rows and not entry.on:
            some = f"only {counted}" if counted else "none"
            count = f"{some} of the {rows} builds that set the wall time"
            yield entry.step, f"runs in {count}, so their median may not show the change"
        yield from ((entry.step, words) for words in _of_step(entry, effect))
    else:
        return
    for step in effect.steps:
        yield from ((step, words) for words in _of_runs(step, effect, found))


def _of_step(entry: StepChange, effect: Effect) -> Iterator[str]:
    if effect.prediction and (entry.shards or entry.workers or entry.queue or entry.drop_tests):
        for warning in step_notes.warnings(effect.prediction):
            is_name = warning.startswith(effect.prediction.queue)
            yield (warning if is_name else warning[0].lower() + warning[1:]).removesuffix(".")
    if entry.drop_tests:
        yield f"{listed(entry.drop_tests, 2)} will no longer be tested"
    is_one_hang = effect.new and len(effect.new) == 1 and TIMED_OUT in effect.new.jobs["state"]
    if is_one_hang and not entry.timeout:
        yield "a job timed out, and is taken to hang as long after the change"


def _of_runs(step: str, effect: Effect, found: Forecast) -> Iterator[str]:
    month, model = effect.after.month, found.history.predictor.model
    if not month.runs[step]:
        if any(step in needs and month.runs.get(other) for other, needs in month.needs.items()):
            yield "other steps need it, and are taken to run without it"
        return
    queues = {runs.queue for runs in effect.before.month.runs.get(step, ())}
    for runs in month.runs[step]:
        if not (runs.change and runs.prediction):
            continue
        known, source = model.profiles.get(runs.change.step, {}), str(runs.change.from_queue)
        if not known and step in found.history.today.runs:
            yield "no passed run, so the change is worked out from runs that failed"
        if runs.queue not in queues and runs.queue != source:
            if misfit := month.book.misfit(step, source, runs.queue):
                yield f"{runs.queue} may not fit, since {misfit}"
            if runs.queue in known and known[runs.queue].too_fast:
                yield f"too fast to be true on {runs.queue}, so its runs there are not used"
            speed = runs.prediction.assumptions.speed
            if speed and speed.is_unknown:
                yield f"assumed the same speed on {runs.queue}"
            elif speed and speed.basis == "assumed" and not runs.change.speed:
                yield f"work is assumed to take {speed.factor:.2f} times as long on {runs.queue}"


def fleet_notes(found: Forecast) -> list[str]:
    """Of pools, own machines and included minutes. The weightiest first."""
    notes = list(_agents_that_cannot_help(found))
    if found.before.monthly is None:
        return notes
    for pool in found.after.month.fleet.pools:
        if pool.is_elastic:
            continue
        is_used = _monthly(found.after, pool.queues).machine_seconds > 0
        if is_used and (load := _load(found.after, pool)) >= 1:
            notes.append(overload(pool.queues, load))
        if found.scenario.changes:
            notes += _own_machines(found, pool)
    if found.before.included_usd != found.after.included_usd:
        notes.append(
            f"A build is at list price. The plan's included minutes take "
            f"{money(found.before.included_usd)} off the month today, and "
            f"{money(found.after.included_usd)} with the change."
        )
    return notes


def _agents_that_cannot_help(found: Forecast) -> Iterator[str]:
    before = found.before.month
    for queue, agents in found.scenario.agent_limits.items():
        jobs = [runs.jobs[runs.present] for runs in before.on(queue)]
        waited, queued = (sum(each[part].sum() for each in jobs) for part in ("wait", "queued"))
        if agents > (before.fleet.agents_of(queue) or agents) and queued < waited / 2:
            yield (
                f'More agents will not help "{queue}" much: {percent(1 - queued / waited)} of its '
                "waiting was while an agent stood idle, or ran jobs that the store lacks."
            )


def _own_machines(found: Forecast, pool: Pool) -> Iterator[str]:
    """Time on them is a wait, not dollars. Against a hosted queue, both count."""
    before, after, book = found.before, found.after, found.after.month.book
    gained = (_monthly(after, pool.queues) - _monthly(before, pool.queues)).machine_seconds
    if not (fixed := pool.monthly_usd(book)) or abs(gained) < 1:
        return
    own = quoted(pool.queues, 1)
    hosted = [
        queue
        for queue in sorted({*before.monthly_bills, *after.monthly_bills})
        if book.of(queue).usd_per_hour
        and (_monthly(after, [queue]) - _monthly(before, [queue])).machine_seconds * gained < 0
    ]
    old, new = (_monthly(side, hosted).priced_usd for side in (before, after))
    if old == new:
        yield (
            f"The machines of {own} cost {money(fixed)} a month, busy or idle, so time there "
            "changes waits and not the bill."
        )
        return
    # The share of a month in which an agent's work would cost its price on the hosted queue.
    break_even = fixed / len(pool.agents) / (abs(new - old) / abs(gained) * _MONTH_SECONDS)
    yield (
        f"On {own}, jobs wait {_waits(found, pool.queues)} and its machines cost {money(fixed)} a "
        f"month, busy or idle. On {quoted(hosted, 2)}, they wait {_waits(found, hosted)} and cost "
        f"{money(old)} → {money(new)}. The break-even load is {percent(break_even)}: a busier "
        f"machine is cheaper to own, and these would be {percent(_load(after, pool))} busy."
    )


def _monthly(side: Outcome, queues: Collection[str]) -> Bill:
    return Bill.total(side.monthly_bills.get(queue, Bill()) for queue in queues)


def _load(side: Outcome, pool: Pool) -> float:
    others = Bill.total(side.history.others_monthly.get(queue, Bill()) for queue in pool.queues)
    work = _monthly(side, pool.queues) + others * side.month.traffic
    return work.machine_seconds / (len(pool.agents) * _MONTH_SECONDS)


def _waits(found: Forecast, queues: Collection[str]) -> str:
    """The mean wait of the pipeline's jobs there, on each side that has any."""
    means = []
    for side in (found.before, found.after):
        there = [times for times in side.schedule.every() if times.runs.queue in queues]
        if waits := [wait for t in there for wait in (t.start - t.runnable)[t.ran]]:
            means.append(format_duration(float(np.mean(waits))))
    return " → ".join(dict.fromkeys(means))
