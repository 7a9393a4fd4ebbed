"""Advice on when to run: builds and steps that need not start, or need not finish."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from explorer.core import globs
from explorer.core.changes import OCCASIONS, Gate
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.model.arrays import Mask
from explorer.model.forecast.history import SAMPLE
from explorer.model.optimize.candidates import Placed
from explorer.model.step import naming
from explorer.questions import forecasts
from explorer.questions.advise.study import Proposal, Study
from explorer.questions.findings import deploys
from explorer.render.words import percent, plural, quoted
from explorer.store.waste import JudgedJobs

DOCS = ("docs/**", "doc/**", "**/*.md", "**/*.rst")
LEAST_CELL_RUNS = 10
# No other step runs the same tests as one outside a matrix, so its record must be much longer.
LEAST_STEP_RUNS, LEAST_FAILED_BUILDS = 100, 20

_READS_DOCS = re.compile(r"\bdoc|spell|markdown|sphinx|links?\b|pre-commit|prettier|site\b", re.I)
_VERSION = re.compile(r"\D*\d+(?:\.\d+)+\D*")

Builds = Mapping[str, set[int]]  # by step
Movable = Iterator[tuple[list[Placed], str]]  # steps that go together, and what stands in for them


def _wasted_builds(study: Study, kind: str) -> str | None:
    """`12 of 80 builds`, if there are any."""
    jobs = study.judged.jobs
    count = len(np.unique(jobs.build_id[jobs.kind == kind]))
    if not count or study.history.stored_share < SAMPLE:
        return None
    return f"{count:,} of {plural(len(np.unique(jobs.build_id)), 'build')}"


def duplicates(study: Study) -> Iterator[Proposal]:
    builds, month = _wasted_builds(study, "duplicate"), study.month
    if not builds or (study.written and not study.written.builds_branches()):
        return
    # A step that only pushes run, such as a preview, would go with them.
    steps = [step for step in month.runs if _runs_on(study, step, "other_branch")]
    gives_up = "A branch is built only once it has a pull request."
    if lost := [step for step in steps if not _runs_on(study, step, "pull_request")]:
        gives_up += f" It loses {study.named(*lost)}, which no pull request runs."
    # No workflow can tell a duplicate from a push that has no pull request, so both stop.
    all_pushes = Gate(only_on=("default_branch",), on="push")
    yield Proposal(
        "duplicates",
        "Build a pull request's commit once, not also as a push",
        [all_pushes if month.builds.lone_pushes else Gate(skip_duplicates=True)],
        evidence=f"{builds} were pushes whose commit a pull request built too.",
        gives_up=gives_up,
        loses_coverage=bool(lost),
    )


def superseded(study: Study) -> Iterator[Proposal]:
    builds, month = _wasted_builds(study, "superseded"), study.month
    off_trunk = [step for step in month.runs if (month.has(step) & ~month.builds.trunk).any()]
    if not builds or deploys(study.pipeline, off_trunk):
        return
    if not study.written or study.written.may_cancel():
        yield Proposal(
            "superseded",
            "Cancel a pull request's running build when a new commit is pushed",
            [Gate(cancel_superseded=True)],
            evidence=f"{builds} ran on after a newer commit.",
            gives_up="The earlier commit gets no result. The default branch is never cancelled.",
        )


def drafts(study: Study) -> Iterator[Proposal]:
    builds = study.month.builds
    pulls = builds.on("pull_request") & study.month.started
    count = int((pulls & (builds.draft == 1)).sum())
    if count and (not study.written or study.written.on_pull_requests(draft=True)):
        yield Proposal(
            "drafts",
            "Skip pull requests while they are drafts",
            [Gate(skip_drafts=True)],
            evidence=f"{count:,} of {plural(pulls.sum(), 'pull request build')} were of drafts.",
            gives_up="A draft gets no result until it is marked ready, and then it is built.",
        )


def paths(study: Study) -> Iterator[Proposal]:
    """Changes to the documentation alone. No history tells which code a step depends on."""
    month = study.month
    if _READS_DOCS.search(study.pipeline) or not month.builds.on("pull_request").any():
        return
    files = forecasts.with_changed_files(study.space, study.history).today.builds.files
    known = np.array([bool(each) for each in files]) & month.started
    known &= month.builds.on("pull_request") | month.builds.on("push")
    only_docs = known & [bool(each) and all(globs.matches(DOCS, f) for f in each) for each in files]
    docs = sorted({file for each in files[only_docs] for file in each})
    ran = [step for step in month.runs if (month.has(step) & only_docs).any()]
    staying = month.upstream([step for step in ran if _READS_DOCS.search(step)])
    steps = [step for step in ran if step not in staying]
    if study.written and docs:
        running = study.written.on_pull_requests(changed=docs)
        steps = [step for step in steps if step in running]
    if not steps:
        return
    patterns = tuple(each for each in DOCS if any(globs.matches([each], file) for file in docs))
    gives_up = f"Nothing checks a change to only {quoted(patterns)}"
    if missed := int((month.failures(steps) & only_docs).sum()):
        gives_up += f", and {plural(missed, 'such build')} failed"
    if not staying:
        gives_up += ". A required check of a skipped workflow stays pending"
    yield Proposal(
        "paths",
        f"Skip {study.named(*steps) if staying else 'the build'} when only documentation changes",
        [Gate(step, paths_ignore=patterns) for step in (steps if staying else [None])],
        evidence=f"{only_docs.sum():,} of {plural(known.sum(), 'build')} with known files changed "
        "nothing else.",
        gives_up=f"{gives_up}.",
        loses_coverage=bool(missed),
    )


def default_branch_only(study: Study) -> Iterator[Proposal]:
    """Costly steps that have told a pull request nothing new."""
    jobs = study.judged.jobs
    ran, failed = _builds(jobs, jobs.is_verdict), _builds(jobs, jobs.is_verdict & jobs.is_caught)
    running = study.written.on_pull_requests() & ran.keys() if study.written else ran.keys()
    movable = [each for each in study.steps if each.step in running and _can_move(study, each.step)]
    found = [*_cells(study, movable, ran, failed), *_other_steps(study, movable, ran, failed)]
    for own, stand_in in found:
        steps = [placed.step for placed in own]
        subject, it = study.named(*steps), "it" if len(steps) == 1 else "they"
        if len(steps) > 1 and (cell := naming.cell_of(steps[0])):
            subject = f"{len(steps)} cells of {study.named(cell.matrix[0])} on {own[0].queue}"
        share = sum(study.share(placed) for placed in study.steps if placed.step in steps)
        record = f"{it} never failed"
        if failures := len(_in_any(failed, steps)):
            record = f"{it} failed in {failures:,}, and each time so did {stand_in}"
        yield Proposal(
            "default_branch_only",
            f"Run {subject} on the default branch only",
            [Gate(step, only_on=_other_occasions(study, step)) for step in steps],
            steps,
            evidence=f"That is {percent(share)} of the bill. In "
            f"{plural(len(_in_any(ran, steps)), 'build')} of other branches {record}.",
            gives_up=f"Pull requests lose the coverage of {quoted(map(display, steps), 4)}: a "
            f"fault that only {it} would find shows after the merge.",
            loses_coverage=True,
        )


def _builds(jobs: JudgedJobs, rows: Mask) -> Builds:
    by_step = grouped(zip(jobs.step[rows], jobs.build_id[rows].tolist(), strict=True))
    return {step: set(builds) for step, builds in by_step.items()}


def _in_any(builds: Builds, steps: Iterable[str]) -> set[int]:
    return set().union(*(builds.get(step, ()) for step in steps))


def _runs_on(study: Study, step: str, trigger: str) -> bool:
    return bool((study.month.has(step) & study.month.builds.on(trigger)).any())


def _other_occasions(study: Study, step: str) -> tuple[str, ...]:
    return tuple(on for on in OCCASIONS if on != "pull_request" and _runs_on(study, step, on))


def _can_move(study: Study, step: str) -> bool:
    # What needs a matrix, such as a job that sums up its results, does with fewer cells.
    is_needed = step in study.needed and not naming.cell_of(step)
    trunk = study.month.builds.on("default_branch")
    passes_there = any(trunk[runs.builds[runs.passed]].any() for runs in study.month.runs[step])
    return _runs_on(study, step, "pull_request") and passes_there and not is_needed


def _cells(study: Study, movable: Sequence[Placed], ran: Builds, failed: Builds) -> Movable:
    matrices = defaultdict(list)
    for placed in study.steps:
        if placed.step in ran and (cell := naming.cell_of(placed.step)):
            matrices[cell.matrix].append(placed)
    for cells in matrices.values():
        repeats = _on_dearer_runners(study, cells) | _between_versions(cells)
        caught = _in_any(failed, {cell.step for cell in cells} - repeats)
        known = [c for c in cells if c in movable and len(ran[c.step]) >= LEAST_CELL_RUNS]
        spare = [c for c in known if c.step in repeats and failed.get(c.step, set()) <= caught]
        for own in grouped((cell.queue, cell) for cell in spare).values():
            yield own, "a cell that stays"


def _on_dearer_runners(study: Study, cells: Sequence[Placed]) -> set[str]:
    """Those that another cell repeats on a cheaper runner."""
    queues, dearer = {cell.step: cell.queue for cell in cells}, set[str]()
    for twins in naming.on_other_runners({step: [queue] for step, queue in queues.items()}):
        rates = {step: study.book.ranking_rate(queues[step]) for step in twins}
        # A project's main platform is x64, even where ARM costs a little less.
        usual = [rates[step] for step in twins if study.book.of(queues[step]).arch == "x64"]
        dearer |= {step for step in twins if rates[step] > min(usual or rates.values())}
    return dearer


def _between_versions(cells: Sequence[Placed]) -> set[str]:
    """Those that other cells repeat with both an older and a newer version of something."""
    lines = defaultdict(list)
    for placed in cells:
        values = cell.values if (cell := naming.cell_of(placed.step)) else ()
        for axis, value in enumerate(values):
            if _VERSION.fullmatch(value):
                others = (*values[:axis], re.sub(r"[\d.]+", "", value), *values[axis + 1 :])
                version = [int(number) for number in re.findall(r"\d+", value)]
                lines[axis, others].append((version, placed.step))
    return {step for line in lines.values() for _, step in sorted(line)[1:-1]}


def _other_steps(study: Study, movable: Sequence[Placed], ran: Builds, failed: Builds) -> Movable:
    """The costliest first, each judged as if those before it were gone."""
    staying = {each for each in study.steps if not naming.cell_of(each.step)}
    to_catch: dict[str, set[int]] = {}  # by queue
    failed_builds = _in_any(failed, failed.keys())
    for placed in sorted(movable, key=study.share, reverse=True):
        step, queue = placed.step, placed.queue
        # One that has never failed may guard something of its own that seldom changes.
        if placed not in staying or step not in failed:
            continue
        if len(ran[step]) < LEAST_STEP_RUNS or len(ran[step] & failed_builds) < LEAST_FAILED_BUILDS:
            continue
        # Only a step on the same kind of machine can stand in for it.
        others = {each.step for each in staying - {placed} if each.queue == queue}
        own = failed[step] | to_catch.get(queue, set())
        if own <= _in_any(failed, others):
            staying.remove(placed)
            to_catch[queue] = own
            yield [placed], f"another step on {queue}"
