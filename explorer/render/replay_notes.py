"""What a replay rests on, and what could mislead its reader."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from statistics import median

from explorer.core.changes import Retirement
from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.predict.model import Model
from explorer.render.words import days, listed, plural
from explorer.replay.build import Build
from explorer.replay.outcome import Outcome, Workload
from explorer.replay.timeline import peaks
from explorer.replay.whatif import Limit, Repricing, Row, ScenarioReplay

SHIFTED_BUILDS, SHIFT = 4, 1.25  # so many in a row, this far to one side of the median

_LINKS = {
    "inferred": "Dependencies{} are inferred from when each job became runnable.",
    "borrowed": "With no start times or dependencies on record{}, steps need what they need in "
    "the latest build that shows it, and a retry follows at once.",
    "unknown": "With no start times or dependencies on record{}, every step is taken as runnable "
    "from the start, and a retry follows at once. Real builds may be longer.",
}


def builds_note(builds: Sequence[Build]) -> str:
    first, last = builds[0], builds[-1]
    when = days(first.created_at, last.created_at)
    if len(builds) == 1:
        return f"A replay of build {first.name} of {first.pipeline}{when}."
    return (
        f"A replay of {len(builds)} builds of {first.pipeline}, {first.name} to {last.name}{when}. "
        "Wall time is the median; machine time, wait and cost are means."
    )


def assumptions(workload: Workload) -> Iterator[str]:
    counts = Counter(build.links for build in workload.builds)
    for links, words in _LINKS.items():
        if count := counts[links]:  # type: ignore[index]
            yield words.format("" if len(counts) == 1 else f" in {plural(count, 'build')}")
    used = {step.queue for build in workload.builds for step in build.steps if step.shards}
    others = ""
    if workload.others:
        others = f", with {plural(len(workload.others), 'other build')} that overlapped"
    if limits := [f"{q} ({plural(n, 'agent')})" for q, n in workload.agents.items() if q in used]:
        yield (
            f"Jobs wait for a free agent on {listed(limits)}{others}. The part of an observed "
            "wait that no job in the store explains, such as an agent's start-up, stays."
        )
    learned = workload.capacities.keys() & used - workload.agents.keys()
    if full := [f"{queue} (up to {workload.capacities[queue]})" for queue in sorted(learned)]:
        yield f"Waits follow the load where history shows agents running out: {listed(full, 3)}."
    if not (limits or full):
        yield "Waits are as observed: no queue has a limit on agents, or shows one."


def build_warnings(builds: Sequence[Build]) -> Iterator[str]:
    if unfinished := [build.name for build in builds if not build.finished]:
        yield f"Only finished jobs are replayed, and more were to come in {listed(unfinished)}."
    if unknown := list(dict.fromkeys(name for build in builds for name in build.unknown_needs)):
        names = listed([f'"{name}"' for name in unknown])
        yield f"depends_on names {names}, which the build does not have. Nothing waits for that."


def shift_warning(before: Outcome) -> Iterator[str]:
    """The median of many builds lags behind a change that the latest already show."""
    usual, walls = before.wall.expected, [each.wall_seconds for each in before.timelines][::-1]
    slower = list(takewhile(lambda wall: wall > usual * SHIFT, walls))
    latest = slower or list(takewhile(lambda wall: wall < usual / SHIFT, walls))
    if len(latest) >= SHIFTED_BUILDS:
        yield (
            f"The latest {len(latest)} builds took about {format_duration(median(latest))}, far "
            f"from the median of {format_duration(usual)}. To start from those, give "
            f"--last {len(latest)}."
        )


def change_warnings(
    comparison: ScenarioReplay, model: Model, observed: Mapping[str, int]
) -> Iterator[str]:
    new = comparison.new
    if crowded := [
        f"{peak} at once on {queue} (seen: {observed.get(queue, 0)})"
        for queue, peak in sorted(peaks(comparison.after.timelines).items())
        if queue not in new.limits and peak > observed.get(queue, 1)
    ]:
        yield (
            f"This runs more jobs at once than the store has seen: {listed(crowded, 3)}. If agents "
            "are short, waits will grow: give the queue a limit to simulate that."
        )
    said: dict[str, list[str]] = {}
    for row in comparison.rows:
        for name, words in _caveats(row, comparison, model):
            said.setdefault(words, []).append(display(name))
    for words, names in said.items():
        yield f"{listed(list(dict.fromkeys(names)), 3)}: {words}."


def _caveats(row: Row, comparison: ScenarioReplay, model: Model) -> Iterator[tuple[str, str]]:
    entry = row.entry
    if isinstance(entry, Limit | Repricing):
        return
    if not row.edits:
        name = entry.queue if isinstance(entry, Retirement) else entry.step
        yield name, "ran in none of the replayed builds, so the change has no effect here"
    elif not isinstance(entry, Retirement) and 2 * len(row.edits) < len(comparison.old.builds):
        count = f"{len(row.edits)} of the {len(comparison.old.builds)} replayed builds"
        yield entry.step, f"ran in only {count}, so their median may not show the change"
    latest = comparison.old.builds[-1].steps
    needed = {latest[need].name for step in latest if step.shards for need in step.needs}
    for old, new in {old.name: (old, new) for old, new in row.edits}.values():
        known = model.profiles.get(old.name, {})
        if not new.shards:
            if old.name in needed:
                yield old.name, "other steps need it, and are taken to run without it"
            continue
        if new is not old and not known:
            yield old.name, "no passed run, so the change is worked out from runs that failed"
        if any(job.state == "timed_out" for job in new.jobs()) and len(row.edits) == 1:
            yield old.name, "a job timed out, and is taken to hang as long after the change"
        if new.queue != old.queue:
            if misfit := comparison.new.book.misfit(old.name, old.queue, new.queue):
                yield old.name, f"{new.queue} may not fit, since {misfit}"
            if new.queue in known and known[new.queue].too_fast:
                yield (
                    old.name,
                    f"too fast to be true on {new.queue}, so its runs there are not used",
                )
            unlinked = model.speed(old.queue, new.queue).basis == "assumed"
            if new.basis == "assumed" and unlinked and not getattr(entry, "speed", None):
                yield old.name, f"assumed the same speed on {new.queue}"
