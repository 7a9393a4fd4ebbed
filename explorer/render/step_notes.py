"""What a prediction for one step rests on, and how its kind has fared, in words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from explorer.core.durations import format_duration
from explorer.core.names import UNKNOWN_QUEUE, display
from explorer.model.prices.prices import PriceBook
from explorer.model.priors import SCORES
from explorer.model.splitting.suite import Split
from explorer.model.step.baseline import Fit
from explorer.model.step.counts import BY_COUNTS
from explorer.model.step.dealing import NOISE
from explorer.model.step.phases import AS_GIVEN, SETUP, Phase, sums
from explorer.model.step.planner import Planner
from explorer.model.step.prediction import Prediction
from explorer.model.step.profile import Failing, Profile
from explorer.model.step.setups import FROM_GAP
from explorer.render.words import change, days, listed, percent, plural, shortened

NOTABLE_PHASE = 0.02  # of the job
NEAR_TIMEOUT = 0.9
MANY_GONE = 0.3  # of the tests of the run before, where no job shows that the rest are all
NOTABLE_SCALE = 0.03


def runs(profile: Profile) -> str:
    """Which runs a profile is made from."""
    first, last = profile.runs[0], profile.runs[-1]
    builds = f"build {last.build}" if first is last else f"builds {first.build} to {last.build}"
    when = days(first.created_at, last.created_at).removeprefix(", ")
    return f"{plural(len(profile.runs), 'passed run')} ({when or builds})"


def notes(option: Prediction) -> list[str]:
    """What each job pays, how the tests are divided, and by which timings."""
    told, planner, setup = option.assumptions, option.planner, option.loads[0].setup_seconds
    text = f"Each job pays {format_duration(setup)} of setup" if setup else "No setup is counted"
    text += f" ({told.setup.source})"
    is_shown = any(phase.is_partly_fixed for phase in option.phases)
    if is_shown and not option.phases[0].is_recorded:
        text = f"Each job repeats {format_duration(option.loads[0].fixed_seconds)} ({BY_COUNTS})"
    elif (option.shards > 1 or is_shown) and (repeating := _repeating(option)):
        text += f"{', and' if setup else '; each shard'} repeats {repeating}"
    if planner and option.shards > 1:
        text += f". Tests are {how(planner)}"
    elif told.imbalance:
        text += f". With no test timings, it assumes {told.imbalance.source}"
    found = [f"{text}."] if setup or is_shown or option.shards > 1 else []
    if planner:
        floor = floor_of(option).note
        return list(filter(None, [*found, floor, timings(planner.fit)]))
    if told.workers_used > 1:
        serial = "It assumes that tests run one at a time today, and gain as published suites did."
        return [serial, f"{text}."]
    return found


def not_passing(failing: Failing) -> str:
    """What follows a step's name."""
    how = "timing out" if failing.timed_out else "failing"
    after = f" after {format_duration(failing.wall_seconds)}" if failing.wall_seconds else ""
    return f"has not passed in its last {failing.runs} runs, {how}{after}"


def warnings(option: Prediction) -> Iterator[str]:
    workers, failing = option.assumptions.workers, option.assumptions.failing
    if failing:
        passes = f"its passes before build {failing.since_build}"
        yield f"It {not_passing(failing)}, so it is predicted from {passes}."
    if dealt := option.assumptions.dealt:
        how = "by hash" if dealt == "hash" else "in the order of the reports"
        yield (
            f"The reports name no shard, so the tests are taken to fill today's shards {how}. "
            "The wall time rests on that: import each report with its job's name as --step."
        )
    if workers and workers.used < workers.asked:
        yield (
            f"{option.queue} has room for {plural(workers.used, 'worker')}, so "
            f"{workers.asked} gain no more than that."
        )
    elif workers and workers.most is None and workers.used > 1:
        yield (
            f"The cores of {option.queue} are not known, so it is taken to have one for each "
            "worker. Give its cores in the price book."
        )
    if option.shards > 1 and any(phase.is_doubtful for phase in option.phases):
        yield "Nothing shows that it runs tests, and if it runs none, shards gain nothing."
    if option.shards > 1 and not any(phase.role == "splits" for phase in option.phases):
        yield f"Each shard does all of the work: {why_not_split(option)}."


def shard_warnings(option: Prediction, timeout_seconds: float | None) -> Iterator[str]:
    """With those about single shards, for an answer that shows them."""
    wall = option.wall
    yield from warnings(option)
    if timeout_seconds and wall.high >= NEAR_TIMEOUT * timeout_seconds:
        verb = "would pass" if wall.expected > timeout_seconds else "would be near"
        yield (
            f"The slowest shard {verb} the {format_duration(timeout_seconds)} timeout: it takes "
            f"{format_duration(wall.expected)}, and may take {format_duration(wall.high)}."
        )
    if option.planner:
        yield from coverage_warnings(option.planner.fit)
    if option.split and (empty := [str(shard) for shard in option.split.empty_shards]):
        which = f"Shard {empty[0]} is" if len(empty) == 1 else f"Shards {listed(empty)} are"
        yield (
            f"{which} empty when {option.split.splitter} makes {option.shards}. An empty shard "
            "still pays for its setup."
        )


def why_not_split(option: Prediction) -> str:
    if any(phase.reason == AS_GIVEN for phase in option.phases):
        return "all of its phases repeat"
    if max(option.phases, key=lambda phase: phase.seconds).reason == BY_COUNTS:
        return "its jobs took as long at another count"
    return "none of its phases is known to run tests"


def _repeating(option: Prediction) -> str:
    least, named = NOTABLE_PHASE * option.wall.expected, []
    for phase in sorted(option.phases, key=lambda phase: -phase.repeated_seconds):
        if not phase.in_setup and phase.repeated_seconds > least:
            name = shortened(phase.name, 40) if phase.is_recorded else "unnamed work"
            name = name if phase.role == "repeats" else f"a part of {name}"
            named.append(f"{name} ({format_duration(phase.repeated_seconds)})")
    return listed(named, 3)


def job_phases(today: Prediction) -> list[Phase]:
    """The mean job from start to end. The setup is what its own phases leave of it."""
    setup_seconds = sum(load.setup_seconds for load in today.loads) / today.shards
    setup_seconds -= sums(today.phases, "repeats").in_setup
    setup = Phase(SETUP, setup_seconds, "repeats", today.assumptions.setup.source)
    return [setup, *today.phases] if setup_seconds > 1e-6 else list(today.phases)


def reason(phase: Phase) -> str:
    """For its role."""
    if phase.role == "splits" and round(phase.repeated_seconds):
        return f"{phase.reason}; {format_duration(phase.repeated_seconds)} of it repeats"
    return phase.reason


def on(queue: str) -> str:
    return "" if queue == UNKNOWN_QUEUE else f" on {queue}"


def short(test: str, among: Iterable[str] = ()) -> str:
    """A test or a file, short enough for a sentence. A test's file tells it from a namesake."""
    path, bracket, parameters = test.partition("[")
    name = path.rpartition("::")[2] + bracket + parameters
    ending = f"::{name}"
    name = test if any(other != test and other.endswith(ending) for other in among) else name
    return shortened(name, 70, tail=24)


def coverage_warnings(fit: Fit) -> list[str]:
    """Warnings that the timings may be of only a part of the step."""
    reports, gone, found = fit.timings.reports, fit.timings.gone, []
    report, build = reports[0], reports[0].build
    if fit.gap:
        found.append(f"The test timings (build {build}) are incomplete: {fit.gap}.")
    elif report.shards == (1,) and not fit.has_jobs:
        found.append(f"The test timings (build {build}) are of shard 1 alone. Are there others?")
    elif gone and not report.job_states and gone > MANY_GONE * reports[1].tests:
        found.append(
            f"The latest report (build {build}) lacks {plural(gone, 'test')} of the one "
            "before. If each is of one shard or command, import them in one go."
        )
    if fit.untimed_seconds:
        found.append(
            f"The test timings cover only {percent(fit.coverage)} of the step's work. The other "
            f"{format_duration(fit.untimed_seconds)} is in its jobs and in no report: a shard's "
            "or a command's may be missing."
        )
    if fit.setup.source == FROM_GAP and fit.setup.basis != "measured":
        found.append(
            f"Each job takes {format_duration(fit.setup.seconds)} more than its tests, which is "
            "taken as setup. If a command or a shard has no report, give the real one with --setup."
        )
    is_from_here = report.queue in (fit.today.queue, UNKNOWN_QUEUE)
    if fit.setup.is_given and is_from_here and fit.scale < 1 - NOISE and not fit.overlapping:
        found.append(
            f"The given setup and the tests do not fit in today's jobs, so test times are changed "
            f"by {change(1, fit.scale)}. The setup is a part of each job's time."
        )
    return found


def floor_name(split: Split) -> str:
    assert split.floor is not None
    return short(split.floor.tests[0], (test for shard in split.shards for test in shard.tests))


class Floor(NamedTuple):
    """The wall time on today's queue that no count of shards beats."""

    seconds: float | None = None
    reached: str = ""  # a headline's ending, if the option is at it
    note: str = ""  # if it is not


def floor_of(option: Prediction) -> Floor:
    planner = option.planner
    if not planner or planner.fit.overlapping or not (split := planner.split(option.shards)).floor:
        return Floor()
    fit, longest, asked = planner.fit, split.floor, option.change
    seconds = fit.setup.seconds + longest.seconds
    if option.queue != fit.today.queue or asked.workers or asked.phase_times:
        return Floor(seconds)  # it holds only for today's times
    cause = f"{floor_name(split)} takes {format_duration(longest.seconds)}"
    if longest.shared_seconds:
        cause += f" with its {format_duration(longest.shared_seconds)} of shared fixture"
    if split.at_floor and not fit.untimed_seconds:
        finer = ", unless it is split by test" if split.unit == "file" else ""
        return Floor(seconds, reached=f"{cause}, so more shards cannot help{finer}")
    if fit.setup.seconds:
        cause += f", after {format_duration(fit.setup.seconds)} that each shard repeats"
    note = f"No count of shards gets below {format_duration(seconds)}{on(option.queue)}: {cause}."
    return Floor(seconds, note="" if planner.splitter == "even" else note)


def timings(fit: Fit) -> str:
    """Which timings these are, and what was done to them."""
    reports, cases = fit.timings.reports, fit.suite.cases
    latest, first = reports[0], reports[-1]
    held = [plural(len(cases), "test")]
    if shared := {name for case in cases for name in case.needs}:
        held.append(plural(len(shared), "shared fixture"))
    when = days(first.created_at, latest.created_at)
    text = f"Timings: {listed(held)}, from {plural(len(reports), 'run')} "
    text += f"(the latest is build {latest.build}{when})."
    if fit.borrowed_from:
        text += f" They are those of {display(fit.borrowed_from)}, since its mirror has none."
    if guessed := sum(not case.timed for case in cases):
        text += f" Times are guessed for {plural(guessed, 'test')}, from similar ones."
    if fit.overlapping:
        text += " They add up to more than the jobs, so tests are taken to run side by side."
    elif abs(fit.scale - 1) > NOTABLE_SCALE:
        text += f" Their times are changed by {change(1, fit.scale)} to match today's jobs."
    if whole := fit.timings.whole_commands:
        text += f" {plural(len(whole), 'command')} with no test times cannot be split."
    return text


def how(planner: Planner) -> str:
    if planner.splitter == "even":
        return "split perfectly evenly, which no real splitter does"
    return f"split by {planner.unit} with {planner.splitter}"


class TrackRecord(NamedTuple):
    """docs/model/accuracy.md has the method. A test holds these to what the benchmarks give."""

    cases: int
    what: str
    median_error: float
    in_range: int | None

    def __str__(self) -> str:
        text = f"{self.cases} {self.what}, median error {percent(self.median_error)}"
        return text if self.in_range is None else f"{text}, {self.in_range} inside the 80% range"


TIMED_SHARDS = TrackRecord(6, "sharded runs of real suites planned from timings", 0.05, None)
LEARNED_MOVES = TrackRecord(30, "of vLLM's moves to a queue that other steps had tried", 0.21, 23)
ASSUMED_MOVES = TrackRecord(30, "of vLLM's moves, most to an untried queue", 0.30, 24)


def _published(lever: str, what: str) -> TrackRecord:
    cases, median_error, in_range = SCORES[lever]
    return TrackRecord(cases, f"published {what}", median_error, in_range)


def track_record(after: Prediction, book: PriceBook) -> str:
    """How this kind of prediction has fared, for the foot of its card."""
    told, records = after.assumptions, []
    if told.unit and after.shards > 1:
        records.append(TIMED_SHARDS)
    elif told.imbalance:
        records.append(_published("shards", "shard changes"))
    if told.workers_used > 1:
        records.append(_published("workers", "changes of workers"))
    if told.speed and told.speed.by_phase:
        records.append(_published("cores", "changes of cores"))
    elif told.speed and told.speed.basis != "assumed":
        records.append(LEARNED_MOVES)
    elif told.speed and told.speed.is_unknown:  # a speed that the user gave has no record
        if book.of(after.queue).devices:
            records.append(ASSUMED_MOVES)
        elif book.is_other_architecture(after.from_queue, after.queue):
            records.append(_published("arm", "moves to ARM"))
        else:
            records.append(_published("hardware", "moves to other machines"))
    if after.change.cache and after.basis == "assumed":
        records.append(_published("cache", "caches"))
    if records:
        return f"Track record: {'; '.join(map(str, records))}."
    if after.basis == "measured":
        return (
            "Track record: this has run exactly so, and backtest scores such figures on your store."
        )
    return "Track record: none for this kind of change. It is arithmetic on today's runs."
