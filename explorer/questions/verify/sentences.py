"""What became of a recorded change, in words."""

from collections.abc import Iterator, Sequence

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.questions.verify import landing
from explorer.questions.verify.outcome import StepOutcome, too_fast
from explorer.questions.verify.record import RecordedChange
from explorer.render.words import change as relative_change
from explorer.render.words import listed, more_or_less, plural, span

FEW_RUNS = 3
FEWER_TESTS = 0.9  # of those that passed before


def what(change: RecordedChange) -> str:
    """`1 → 4 shards, to h200`."""
    before, after = change.before, change.after
    if after is None:
        return "removed"
    if before is None:
        return f"added on {after.queue}"
    parts = []
    if before.shards != after.shards:
        parts.append(f"{before.shards} → {plural(after.shards, 'shard')}")
    if before.queue != after.queue:
        parts.append(f"to {after.queue}")
    return ", ".join(parts) or "same queue and shards"


def headline(outcome: StepOutcome) -> str:
    step, after = display(outcome.change.step), outcome.change.after
    if outcome.status == "waiting":
        return f'"{outcome.name}" is waiting for {step}: {why_waiting(outcome)}.'
    if after is None:
        return f'"{outcome.name}" held: {step} is gone from {plural(outcome.count, "build")}.'
    text = (
        f'"{outcome.name}" {outcome.status}: {step} took {format_duration(outcome.actual_seconds)} '
        f"over {plural(outcome.count, 'run')}, where {format_duration(after.wall.expected)} "
        f"({span(after.wall)}) was predicted"
    )
    return f"{text}; {cause(outcome)}." if outcome.cause else f"{text}."


def cause(outcome: StepOutcome) -> str:
    """`setup took 3 min more`."""
    if (part := outcome.cause) is None:
        return ""
    off_by = outcome.off_by
    amount = more_or_less(off_by[part] or 0.0, format_duration)
    if part == "setup":
        return f"setup took {amount}"
    if part == "speed":
        whose = "a job" if off_by["setup"] is None else "a job's work"
        return f"speed was off: {whose} took {amount}"
    if part == "imbalance":
        return f"imbalance between shards cost {amount}"
    return f"it waited {amount} for a machine"


def why_waiting(outcome: StepOutcome) -> str:
    change, others = outcome.change, outcome.others
    if outcome.failed:
        return f"it has failed in all of its {plural(len(outcome.failed), 'run')} with the change"
    if change.after is None:
        if others:
            return f"it last ran in build {others[-1].build}"
        return "too few later builds lack it to tell"
    if not others:
        return "no later build has run it"
    if outcome.is_inferred and any(landing.is_as_recorded(run, change) for run in others):
        return f"its {plural(len(others), 'later run')} show no lasting change in time"
    latest = others[-1]
    return f"build {latest.build} ran it as {plural(latest.shards, 'shard')} on {latest.queue}"


def finding(outcome: StepOutcome) -> str:
    """For a table's last column."""
    return why_waiting(outcome) if outcome.status == "waiting" else cause(outcome)


def warnings(outcomes: Sequence[StepOutcome]) -> Iterator[str]:
    """One for each kind of trouble, however many steps have it."""
    lost, collapsed, failing, waiting = [], [], [], []
    for each in outcomes:
        step = display(each.change.step)
        was, now = each.tests_passed
        if was and now is not None and now < FEWER_TESTS * was:
            lost.append(f"{step} ({was:,.0f} → {now:,.0f})")
        elif (old := each.change.before) and too_fast(each.earlier, each.runs, old.setup_seconds):
            times = map(format_duration, (old.wall.expected, each.actual_seconds))
            collapsed.append(f"{step} ({' → '.join(times)})")
        if len(each.failed) > len(each.runs):
            failing.append(f"{step} ({len(each.failed)} of {len(each.failed) + len(each.runs)})")
        if each.waits_longer:
            waiting.append(f"{step} ({' → '.join(map(format_duration, each.wait_seconds))})")
    if lost:
        yield f"Fewer tests pass than before, so this is not the same work: {listed(lost)}."
    if collapsed:
        yield f"Too fast to be true; check that the tests still run: {listed(collapsed)}."
    if failing:
        yield f"Most runs with the change failed, and only passed ones count: {listed(failing)}."
    if waiting:
        yield f"The wait for a machine grew, which wall time leaves out: {listed(waiting)}."


def notes(outcomes: Sequence[StepOutcome]) -> Iterator[str]:
    def steps(chosen: Sequence[StepOutcome]) -> str:
        return listed([display(each.change.step) for each in chosen], 3)

    if tried := [o for o in outcomes if o.builds and not any(b.trunk for b in o.builds)]:
        yield f"Not seen on the default branch, only on others: {steps(tried)}."
    if few := [each for each in outcomes if 0 < len(each.runs) < FEW_RUNS]:
        yield f"With under {FEW_RUNS} runs, the verdict may still turn: {steps(few)}."
    if inferred := [each for each in outcomes if each.is_inferred]:
        yield (
            f"No job shows the change to {steps(inferred)}, so it is taken to land where the time "
            "leaves its old range. One that did little stays waiting: name the first build or the "
            "branch that has it."
        )
    if len(outcomes) == 1 and outcomes[0].runs:
        yield from _parts(outcomes[0])


def _parts(outcome: StepOutcome) -> Iterator[str]:
    off_by, change = outcome.off_by, outcome.change
    assert change.after is not None
    known = [
        f"{part} {more_or_less(seconds, format_duration)}"
        for part, seconds in off_by.items()
        if seconds is not None and abs(seconds) >= 1
    ]
    error = relative_change(outcome.predicted_seconds, outcome.actual_seconds, same="0%")
    text = f"Off by {error}: {listed(known)}." if known else f"Off by {error}."
    if off_by["setup"] is None:
        text += " Setup is not measured, so it counts as speed."
    yield text
    assumed = {
        **change.assumptions,
        "setup": f"{format_duration(change.after.setup_seconds)} of setup "
        f"({change.assumptions.get('setup', 'as recorded')})",
    }
    yield f"The prediction was {change.after.basis}, with {'; '.join(assumed.values())}."
