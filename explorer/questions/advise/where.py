"""Advice on where to run: on which machines, on how many, and as how many shards."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import mode

from explorer.core.changes import Change
from explorer.core.durations import format_duration
from explorer.core.estimate import weakest
from explorer.model.optimize.candidates import Option, Placed
from explorer.model.prices.billing import billed_seconds
from explorer.model.step import naming
from explorer.model.sweep import Goal
from explorer.model.timeouts import TIGHT_SHARE
from explorer.questions import pools
from explorer.questions.advise.study import Proposal, Study, examples
from explorer.render.words import money, percent, plural, quoted

LEAST_GAIN = 0.1  # of a step's own cost, or of its time, for it to move
LEAST_WAIT_SHARE = 0.05  # of the wall time, for a pool to be worth a look
MOST_CRITICAL_STEPS = 3
MOST_SHARDED_STEPS, MOST_ADDED_SHARDS = 8, 7
SHARD_WORTH = 0.01  # of the build's wall time: what a step must save by its shards
LEAST_OVERHEAD = 1 / 3  # of the billed time, for shards to be too many

_COMPILER = re.compile(r"(?<![a-z])(gcc|clang|llvm|msvc|mingw|xcode|bazel|vs ?20\d\d)", re.I)


def agents(study: Study) -> Iterator[Proposal]:
    """So many more machines for a full pool that its waits halve, as `fleet` has it."""
    least = LEAST_WAIT_SHARE * study.today.wall_seconds
    slow = {step.queue for step in study.today.steps.values() if step.wait_seconds >= least}
    for sizing in pools.sizings(study.space):
        pool = sizing.pool
        if pool.is_elastic or pool.basis == "plan" or slow.isdisjoint(pool.queues):
            continue
        if count := sizing.halving():
            more, limits = plural(count - sizing.today, "machine"), sizing.agent_limits(count)
            serves, kinds = quoted(pool.queues), ""
            if len(pool.queues) > 1:
                serves = f"{len(pool.queues)} queues"
                kinds = f" The new ones are for {quoted(limits, 3)}."
            wait = format_duration(sizing.waits(sizing.today).mean_seconds)
            yield Proposal(
                "agents",
                f"Add {more} to the {sizing.today} that serve {serves}",
                agents=limits,
                evidence=f"Jobs there wait {wait} on average, and the machines are busy "
                f"{percent(sizing.busy_share)} of the time.{kinds}",
                gives_up=f"The price of {more}. `ci-explorer fleet` compares other sizes.",
                basis="estimated",
                topic=pool.queues,
            )


def faster(study: Study) -> Iterator[Proposal]:
    """A faster or a freer machine, for a step that builds wait for."""
    for placed in study.critical(study.free)[:MOST_CRITICAL_STEPS]:
        seconds = study.today.steps[placed.step].wait_seconds + placed.today.wall_seconds
        for move in placed.moves:
            if move.wall_seconds <= (1 - LEAST_GAIN) * seconds:
                yield _moving(study, [move])


def cheaper(study: Study) -> Iterator[Proposal]:
    """The moves that save most, without the slowest where they would hold the build up."""
    groups: dict[tuple[str, str, bool], dict[Placed, Option]] = defaultdict(dict)
    for placed in study.free:
        for move in placed.moves:
            is_cheaper = study.share_saved(move) > LEAST_GAIN * study.share(placed)
            if is_cheaper and _is_in_time(move):
                new = move.prediction
                groups[placed.queue, new.queue, new.basis == "assumed"][placed] = move
    for moves in groups.values():
        [batch] = study.batches({placed: study.share_saved(move) for placed, move in moves.items()})
        kept = [moves[placed] for placed in batch]
        while kept and not _pays(study, kept):
            kept.remove(max(kept, key=lambda move: move.wall_seconds))
        if kept:
            yield _moving(study, kept)


def _is_in_time(option: Option) -> bool:
    timeout = option.placed.timeout_seconds
    return option.is_within(timeout and TIGHT_SHARE * timeout)


def _pays(study: Study, options: Sequence[Option]) -> bool:
    saved = sum(map(study.share_saved, options))
    return saved > 0 and study.is_worth_waiting(_changes(options), saved)


def _changes(options: Sequence[Option]) -> list[Change]:
    return [option.change for option in options]


def _moving(study: Study, moves: Sequence[Option]) -> Proposal:
    book, steps = study.book, [move.placed.step for move in moves]
    source, target = moves[0].placed.queue, moves[0].prediction.queue
    assumptions = {move.placed.step: move.prediction.assumptions for move in moves}
    speeds = {step: each.speed for step, each in assumptions.items() if each.speed}
    title = f"Move {study.named(*steps)} from {source} to {target}"
    basis = weakest(*(move.prediction.basis for move in moves))
    if basis == "assumed":
        is_speed = any(speed.basis == "assumed" for speed in speeds.values())
        title += f", at an assumed {'speed' if is_speed else 'setup time'}"
    was, now = (money(book.of(each).usd_per_hour) for each in (source, target))
    evidence, gives_up = f"{target} costs {now} an hour, not {was}: {_times(study, moves)}.", []
    if speeds:
        evidence += f" Speed: {mode(each.source for each in speeds.values())}."
        gives_up.append(f"It is untried for {study.named(*speeds)}, so try one build first.")
    if is_port := book.is_other_architecture(source, target):
        gives_up.append(f"The coverage of {book.of(source).arch}.")
    if limit := _machines_seen(study, _changes(moves), target):
        gives_up.append(f"Jobs are taken to wait for the {limit[target]} machines seen there.")
    return Proposal(
        "queue",
        title,
        _changes(moves),
        steps,
        evidence=evidence,
        gives_up=" ".join(gives_up) or "Nothing that the history shows.",
        basis=basis,
        loses_coverage=is_port,
        agents=limit,
        topic=(source, target),
    )


def _machines_seen(study: Study, changes: Sequence[Change], queue: str) -> dict[str, int]:
    """A limit for a queue of own machines that would run more jobs at once than it ever has."""
    # A hosted queue grows as needed, and a history with no waits shows no limit.
    is_unbounded = study.book.of(queue).service or not study.history.has_waits
    if is_unbounded or study.month.fleet.agents_of(queue):
        return {}
    seen = study.history.peaks.get(queue, 0)
    return {queue: seen} if 1 < seen < study.quick.trial(changes).peaks[queue] else {}


def _times(study: Study, options: Sequence[Option]) -> str:
    def time(option: Option) -> str:
        placed, count = option.placed, option.change.shards
        was, now = (format_duration(each.wall_seconds) for each in (placed.today, option))
        shards = f" as {plural(count, 'shard')}" if count else ""
        return f"{study.named(placed.step)} {was} → {now}{shards}"

    return examples([time(option) for option in options])


def more_shards(study: Study) -> Iterator[Proposal]:
    """One proposal for them all, since a step gains little while the next ends as late."""
    if not (options := _trimmed(study, _grown(study))):
        return
    steps = [option.placed.step for option in options]
    counts = [option.prediction.shards for option in options]
    title = f"Run {study.named(*steps)} as {counts[0] if len(counts) == 1 else 'more'} shards"
    basis = weakest(*(option.prediction.basis for option in options))
    added = sum(counts) - sum(option.placed.shards for option in options)
    yield Proposal(
        "more_shards",
        f"{title}, at an assumed setup time" if basis == "assumed" else title,
        _changes(options),
        steps,
        evidence=f"Builds wait for {_times(study, options)}.",
        gives_up=f"Each added job ({added} a build) pays the setup again, and the test command "
        "must divide its tests.",
        basis=basis,
        topic="critical path",
    )


def _grown(study: Study) -> list[Option]:
    """Each step that builds then wait for the most, at the count where `shards` stops."""
    options: list[Option] = []
    untried = [placed for placed in study.free if _runs_tests(study, placed)]
    while len(options) < MOST_SHARDED_STEPS:
        for placed in study.critical(untried, _changes(options)):
            untried.remove(placed)
            counts = [count for count in placed.counts() if count > placed.shards]
            tried = [placed.today, *map(placed.option, counts[:MOST_ADDED_SHARDS])]
            best = Goal().best_count([option.prediction for option in tried])
            if best.shards > placed.shards:
                options.append(placed.option(best.shards))
                break
        else:
            break
    return options


def _runs_tests(study: Study, placed: Placed) -> bool:
    """A step that is named for its compiler may only compile, unless something shows tests."""
    if (profile := placed.profile) is None:
        return False
    names = placed.step, *(name for name, _, _ in profile.runs[-1].phases)
    has_counts = any(run.tests_passed or run.test_seconds for run in profile.runs)
    defined = study.written and study.written.of(placed)
    kinds = map(naming.kind_of_step, (*names, *(defined.commands if defined else ())))
    shows_tests = has_counts or profile.shards > 1 or "tests" in kinds
    return shows_tests or not _COMPILER.search(placed.step)


def _trimmed(study: Study, options: list[Option]) -> list[Option]:
    """Without the steps, and then the shards, that the build does not gain from."""
    margin = SHARD_WORTH * study.today.wall_seconds

    def is_as_quick(fewer: Sequence[Option]) -> bool:
        trial = study.quick.trial
        return trial(_changes(fewer)).wall_seconds < trial(_changes(options)).wall_seconds + margin

    for option in options[::-1]:
        without = [other for other in options if other is not option]
        if is_as_quick(without):
            options = without
    for index, option in enumerate(options):
        for count in range(option.prediction.shards - 1, option.placed.shards, -1):
            fewer = [*options[:index], option.placed.option(count), *options[index + 1 :]]
            if not is_as_quick(fewer):
                break
            options = fewer
    return options


def fewer_shards(study: Study) -> Iterator[Proposal]:
    """Where what each shard pays again, and the rounding of its bill, dominate."""
    for placed in study.free:
        if placed.shards == 1 or not placed.profile:
            continue
        today, unit = placed.today.prediction, study.book.of(placed.queue).round_up_seconds
        billed = sum(billed_seconds(seconds, unit) for seconds in today.job_seconds)
        overhead = 1 - sum(load.test_seconds for load in today.loads) / (billed or 1)
        options = (placed.option(count) for count in placed.counts() if count < today.shards)
        fitting = (each for each in options if _is_in_time(each) and _pays(study, [each]))
        if overhead < LEAST_OVERHEAD or not (option := next(fitting, None)):
            continue
        new, name = option.prediction, study.named(placed.step)
        title = f"Run {name} as {plural(new.shards, 'shard')}, not {today.shards}"
        if new.basis == "assumed":
            title += f", at an assumed setup of {format_duration(new.assumptions.setup.seconds)}"
        yield Proposal(
            "fewer_shards",
            title,
            [option.change],
            [placed.step],
            evidence=f"{percent(overhead)} of its bill is setup{' and rounding' if unit else ''} "
            "that every shard pays.",
            gives_up=f"The step takes {format_duration(new.wall.expected)}, not "
            f"{format_duration(today.wall.expected)}.",
            basis=new.basis,
        )
