"""Each record of the store, held against the builds that came after it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from explorer.core.errors import ExplorerError
from explorer.questions.verify import landing, queries
from explorer.questions.verify.outcome import USUAL_RUNS, StepOutcome
from explorer.questions.verify.queries import FinishedBuild, FinishedRun
from explorer.questions.verify.record import Record, RecordedChange, read
from explorer.questions.workspace import Workspace
from explorer.store import records
from explorer.store.step_index import Found, StepIndex

# Only the first runs count, so that what happens to the step months later changes no verdict.
MAX_RUNS = 50


@dataclass(frozen=True)
class Landed:
    """Where the user says that the change is: on one branch, from one build on, or both."""

    branch: str | None = None
    since: records.Cutoff | None = None  # the builds after it have the change

    @property
    def is_told(self) -> bool:
        return self.branch is not None or self.since is not None


@dataclass(frozen=True)
class RecordOutcome:
    name: str
    recorded_at: datetime
    pipeline: str
    steps: Sequence[StepOutcome]


def of_store(space: Workspace, pipeline: str | None) -> tuple[list[RecordOutcome], list[str]]:
    """The latest record first, and why any could not be read."""
    found, problems = [], []
    for saved in space.ask(records.saved):
        try:
            record = read(saved)
        except ExplorerError as error:
            problems.append(str(error))
            continue
        if pipeline in (None, record.pipeline):
            compute = partial(of_record, space, saved, record, Landed())
            found.append(space.remember(("verify", saved.name), compute))
    return found, problems


def of_record(
    space: Workspace, saved: records.SavedPrediction, record: Record, landed: Landed
) -> RecordOutcome:
    pipeline, index = record.pipeline, space.step_index()
    names = [_names(index, pipeline, change) for change in record.changes]
    steps = tuple(sorted({name for each in names for name in each}))
    cutoff = landed.since or record.cutoff
    runs: dict[str, list[FinishedRun]] = defaultdict(list)
    builds: Sequence[FinishedBuild] = ()
    with space.store.read() as con:
        for run in queries.finished_runs(con, pipeline, steps, cutoff):
            runs[run.step].append(run)
        if any(change.after is None for change in record.changes):
            builds = queries.finished_builds(con, pipeline, steps, cutoff)
    outcomes = []
    for change, known_as in zip(record.changes, names, strict=True):
        own = sorted((run for name in known_as for run in runs[name]), key=lambda r: r.position)
        own = [run for run in own if _counts(run, change, landed)]
        outcome = StepOutcome(saved.name, pipeline, change, _earlier(own, change))
        later = [run for run in own if run.is_later]
        if change.after is None:
            counted = [build for build in builds if _counts(build, change, landed)]
            outcomes.append(_removed(outcome, known_as[0], later, counted, landed))
        else:
            outcomes.append(_changed(outcome, later, landed))
    return RecordOutcome(saved.name, saved.recorded_at, pipeline, outcomes)


def _names(index: StepIndex, pipeline: str, change: RecordedChange) -> list[str]:
    """What the store calls the step now. A matrix cell's name may hold its queue."""
    labels = [change.step]
    if change.before and change.after and change.before.queue != change.after.queue:
        old, new = change.before.queue, change.after.queue
        labels += [change.step.replace(old, new), change.step.replace(new, old)]
    found = (index.find(label, pipeline) for label in dict.fromkeys(labels))
    steps = [each.step for each in found if isinstance(each, Found)]
    return list(dict.fromkeys(steps)) or [change.step]


def _counts(where: FinishedRun | FinishedBuild, change: RecordedChange, landed: Landed) -> bool:
    if where.is_later and landed.branch is not None:
        return where.branch == landed.branch
    return change.trunk in (None, where.trunk)


def _earlier(runs: Sequence[FinishedRun], change: RecordedChange) -> list[FinishedRun]:
    if (before := change.before) is None:
        return []
    passed = [run for run in runs if run.passed and not run.is_later]
    alike = [run for run in passed if (run.queue, run.shards) == (before.queue, before.shards)]
    return alike[-USUAL_RUNS:]


def _removed(
    outcome: StepOutcome,
    step: str,
    later: Sequence[FinishedRun],
    builds: Sequence[FinishedBuild],
    landed: Landed,
) -> StepOutcome:
    assert outcome.change.before is not None
    queue = outcome.change.before.queue
    without = landing.builds_without(step, queue, builds, is_certain=landed.is_told)
    return replace(outcome, without=without[:MAX_RUNS], others=later)


def _changed(outcome: StepOutcome, later: Sequence[FinishedRun], landed: Landed) -> StepOutcome:
    change = outcome.change
    alike = [run for run in later if landing.is_as_recorded(run, change)]
    runs: Sequence[FinishedRun] = [run for run in alike if run.passed]
    failed = [run for run in alike if not run.passed]
    is_inferred = not (landing.shows_in_jobs(change) or landed.is_told)
    if is_inferred:
        assert change.before is not None
        runs = landing.since_the_shift(runs, change.before)
        failed = [run for run in failed if runs and run.position > runs[0].position]
    runs = runs[:MAX_RUNS]
    if len(runs) == MAX_RUNS:
        failed = [run for run in failed if run.position < runs[-1].position]
    taken = {(run.position, run.queue) for run in (*runs, *failed)}
    others = [run for run in later if (run.position, run.queue) not in taken]
    return replace(outcome, runs=runs, failed=failed, others=others, is_inferred=is_inferred)
