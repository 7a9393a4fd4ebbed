"""The evidence for a verdict: in sentences, and as a chart of main's record."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from explorer.core.durations import format_duration
from explorer.core.names import UNKNOWN_QUEUE, display
from explorer.model.prices.billing import Bill
from explorer.model.triage.records import ShardRun
from explorer.model.triage.track import Observation, Track
from explorer.model.triage.verdicts import Failure, Rule, Settlement
from explorer.render import marks, style
from explorer.render.words import cost, day, days, listed, plural, shortened

COMMIT_LENGTH = 7
NAME_LENGTH = 140
MOST_ROWS = 14
MOST_BUILDS, MOST_LATER_BUILDS = 25, 4

# Shapes as well as colours, for readers who cannot tell those apart.
_LOOKS = {
    "passed": (style.SKY, "circle", 45),
    "failed": (style.RED, "square", 130),
    "passed on a retry": (style.ORANGE, "diamond", 130),
    "machine failed": (style.GREY, "triangle-up", 130),
}
_OUTCOMES = {"flaky": "passed on a retry", None: "machine failed"}


def title(verdict: str) -> str:
    return verdict.replace("_", " ").capitalize()


def said(verdict: str) -> str:
    """To follow "is"."""
    unusual = {"infrastructure": "down to the machines", "passes_on_main": "passing on main"}
    return unusual.get(verdict, verdict.replace("_", " "))


def tally(verdicts: Iterable[str]) -> str:
    """`1 is flaky and 2 are broken on main`."""
    counts = Counter(verdicts).items()
    return listed([f"{n:,} {'is' if n == 1 else 'are'} {said(verdict)}" for verdict, n in counts])


def short_name(name: str) -> str:
    return shortened(name, NAME_LENGTH, tail=60)


def price(bill: Bill | None) -> str:
    if bill is None:
        return "an unknown time"
    return f"{format_duration(bill.machine_seconds)}, {cost(bill.cost_usd, bill.unpriced_seconds)}"


def build_of(seen: Observation) -> str:
    build = seen.build
    commit = (build.commit or "")[:COMMIT_LENGTH]
    details = ", ".join(filter(None, (day(build.created_at) if build.created_at else "", commit)))
    return f"build {build.name}" + (f" ({details})" if details else "")


def compared_with(tracks: Iterable[Track]) -> str:
    builds = {seen.build for track in tracks for seen in track.observations}
    main = sum(build.trunk for build in builds)
    times = [build.created_at for build in builds if build.created_at]
    return (
        f"Compared with {plural(main, 'build')} of main and {len(builds) - main:,} of "
        f"other branches{days(min(times, default=None), max(times, default=None))}."
    )


def sentences(failure: Failure, settlement: Settlement | None) -> Iterator[str]:
    deciding = failure.deciding
    if deciding is not failure:
        yield _tests(failure)
    yield from _reason(deciding)
    yield from _doubts(deciding)
    if not failure.test and failure.job.failures and not failure.job.passed:
        yield from _attempts(failure.job)
        if failure.hangs_only_here:
            yield "Main's did not time out, so look for a second cause."
        if failure.cut_short and (failure.job.hung or failure.may_hide_more):
            yield "The step reported {:,} tests here, and {:,} on main.".format(*failure.cut_short)
    if deciding.track.others and not deciding.fault:
        yield _other_changes(deciding.track)
    if settlement:
        yield _settlement(failure, settlement)


def _tests(job: Failure) -> str:
    name = short_name(str(job.deciding.test))
    if len(job.tests) == 1:
        return f"Failed test: {name}."
    return f"Failed tests: {tally(test.verdict for test in job.tests)}; this is about {name}."


def _reason(failure: Failure) -> Iterator[str]:
    track = failure.track
    match failure.rule:
        case Rule.PASSED_ON_RETRY:
            yield "It passed on a retry."
            if failure.fault:
                yield f"Before that, {failure.fault}."
            if track.flakes:
                yield _flakes(track)
        case Rule.MACHINE_FAULT:
            yield f"The machine is at fault: {failure.fault}. Retry it."
        case Rule.FAILS_ON_MAIN | Rule.JOB_FAILS_ON_MAIN | Rule.FAILS_ON_MAIN_NEXT:
            yield from _broken(failure)
        case Rule.SAME_COMMIT_PASSED if track.same_commit_pass:
            yield f"The same commit passed in {build_of(track.same_commit_pass)}."
        case Rule.FLAKES:
            yield _flakes(track) if track.flakes else "It has passed on a retry on another branch."
            yield "Retry it."
        case Rule.OTHERS_HIT_IT:
            yield f"Main passed in {build_of(track.before[-1])}, but may have broken since."
        case Rule.PASSES_ON_MAIN:
            yield from _new(track)
        case Rule.PASSES_ON_MAIN_NEXT:
            yield f"Main's next run passed, in {build_of(track.after[0])}."
        case Rule.ENDS_ON_MAIN:
            ended = build_of(track.last or track.after[0])
            yield f"On main it ended in time in {ended}, and failed tests do not explain a hang."
        case Rule.NOT_ON_MAIN:
            yield "Main runs the step without this test: it is new or skipped there."
        case Rule.NO_RECENT_RUN if track.before:
            ended = "failed" if track.streak else "passed"
            yield f"Main has no recent result: it last {ended} in {build_of(track.before[-1])}."
        case Rule.NO_RECENT_RUN:
            yield "Main has no earlier result for it."


def _broken(failure: Failure) -> Iterator[str]:
    track, job, bad = failure.track, failure.job, failure.bad_runs
    runs, theirs = _last_runs(len(bad)), bad[-1].job
    if failure.rule is Rule.FAILS_ON_MAIN_NEXT:
        yield "Main's next run failed too."
    elif failure.rule is Rule.JOB_FAILS_ON_MAIN:
        yield f"Its job failed in {runs}."
        yield "Main's failed tests were not reported, so they may be others."
    else:
        moved = not failure.test and theirs.shards == job.shards and theirs.shard != job.shard
        yield f"It failed in {runs}, on shard {theirs.shard}." if moved else f"It failed in {runs}."
    if track.last_good:
        yield f"First bad: {build_of(bad[0])}. Last good: {build_of(track.last_good)}."
    else:
        yield f"First bad: {build_of(bad[0])} or earlier; no pass is on record."
    if track.mended:
        advice = "" if track.build.trunk else ": rebase"
        yield f"Main passes again in build {track.mended.build.name}{advice}."


def _new(track: Track) -> Iterator[str]:
    yield f"It passed in {_last_runs(track.passes)}. Last good: {build_of(track.before[-1])}."
    if track.flakes:
        yield _flakes(track)
    if track.next and track.next.failed:
        why = "" if track.build.trunk else ": this change was merged, or main broke meanwhile"
        yield f"Main's next run, build {track.next.build.name}, failed too{why}."
    elif track.next and track.build.trunk:
        yield f"Main passed again in build {track.next.build.name}."


def _last_runs(count: int) -> str:
    return "main's last run" if count <= 1 else f"main's last {count:,} runs"


def _flakes(track: Track) -> str:
    builds = [seen.build.name for seen in reversed(track.flakes)]
    return f"It flaked in {len(builds)} of {_last_runs(len(track.recent))} ({listed(builds, 3)})."


def _doubts(failure: Failure) -> Iterator[str]:
    """How far main's runs are like this one."""
    if failure.unreported and failure.rule in (Rule.FAILS_ON_MAIN, Rule.PASSES_ON_MAIN):
        yield (
            f"It may have begun with build {failure.unreported[0].build.name}: its job failed in "
            f"{plural(len(failure.unreported), 'build')} of main that reported no tests."
        )
    last, queue = failure.track.last, failure.job.queue
    if last and last.job.queue != queue and UNKNOWN_QUEUE not in (queue, last.job.queue):
        yield f"Main ran it on {last.job.queue}, not {queue}."
    if failure.message_matches:
        yield "The message matches main's."
    elif failure.message_matches is False:
        yield "The message differs from main's, so look for a second cause."


def _attempts(job: ShardRun) -> Iterator[str]:
    if job.hung:
        after = f" after {format_duration(time)}" if (time := job.failures[-1].seconds) else ""
        yield f"Here it timed out{after}."
    if len(job.failures) > 1:
        yield f"Here it failed on {len(job.failures)} attempts."


def _other_changes(track: Track) -> str:
    ran = len({seen.build.change for seen in track.others})
    others = "1 other branch" if ran == 1 else f"{ran:,} other branches"
    if hit := track.hit_changes:
        return f"It also hit {len(hit):,} of {others} around then ({listed(hit, 3)})."
    return f"It passed on {others}."


def _settlement(failure: Failure, settlement: Settlement) -> str:
    job = failure.job
    what = listed(settlement.tests, 2) or f'"{display(job.name)}"'
    where = "main's previous commit" if failure.track.build.trunk else "main"
    queue = "" if job.queue == UNKNOWN_QUEUE else f" ({job.queue})"
    if needs := dict.fromkeys(each.step for each in settlement.jobs if each is not job):
        where += f", after {listed([display(step) for step in needs])}"
    return f"To settle it, run only {what}{queue} on {where}: {price(settlement.bill)}."


def charts(rows: Sequence[tuple[str, Sequence[Observation]]], title: str) -> list[style.Chart]:
    """A row for each name, with a point for each observation in the column of its build."""
    if not rows:
        return []
    if len(rows) > MOST_ROWS:
        title += f" ({len(rows) - MOST_ROWS:,} more rows not drawn)"
    names, records = zip(*rows[:MOST_ROWS], strict=True)
    builds = {seen.build.offset: seen.build.name for record in records for seen in record}
    too_late = sorted(offset for offset in builds if offset > 0)[MOST_LATER_BUILDS:]
    offsets = sorted(builds.keys() - too_late)[-MOST_BUILDS:]
    cells = [
        {
            "column": offsets.index(seen.build.offset),
            "row": number,
            "Job": style.label(seen.job.name, 90),
            "Build": seen.build.name,
            "Result": _OUTCOMES.get(seen.outcome, seen.outcome),
        }
        for number, record in enumerate(records)
        for seen in record
        if seen.build.offset in offsets and seen.ran
    ]
    x = marks.across("column", [builds[offset] for offset in offsets], title)
    y, tooltip = marks.down("row", names, grid=True), marks.tooltip("Job", "Build", "Result")
    key = marks.key(cells, "Result", _LOOKS, marks.LEGEND | {"orient": "bottom"})
    layers = [marks.layer("point", cells, x, y, key, tooltip, filled=True, opacity=1)]
    if 0 in offsets:
        here = [{"column": offsets.index(0), "text": "this build"}]
        flag = marks.text(here, "text", x, align="center", y=-8, fontSize=12)
        layers = [marks.layer("rect", here, x, color=style.GREY, opacity=0.22), *layers, flag]
    return [marks.chart(*layers, height=26 * len(names))]
