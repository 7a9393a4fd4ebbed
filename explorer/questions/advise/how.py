"""Advice on how jobs run: what they wait for, repeat and share, and when they give up."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import count

from explorer.core.changes import Merge, StepChange
from explorer.core.durations import format_duration
from explorer.core.names import is_deploy
from explorer.model import timeouts
from explorer.model.forecast.dependencies import matrix_of
from explorer.model.forecast.runs import TIMED_OUT
from explorer.model.optimize.candidates import Placed
from explorer.model.prices.billing import billed_seconds
from explorer.model.step import caches, naming
from explorer.model.step.phases import SETUP
from explorer.questions.advise.study import MOST_STEPS, Proposal, Study, examples
from explorer.render.words import plural
from explorer.store import timeouts as stored

MOST_TINY_SECONDS = 120  # of a job's own work
LEAST_CACHED_SECONDS, LEAST_CACHED_SHARE = 60, 0.1  # the share is of the job

# A check leaves nothing that a later job uses.
_CHECK = re.compile(
    r"(?<![a-z])(lint(er|ing)?|style|format(ting)?|(rust|go)?fmt|pre-commit|clippy|ruff|flake8"
    r"|eslint|prettier|mypy|type[ _-]?check|spell(ing|check)?)(?![a-z])",
    re.IGNORECASE,
)
_MAKES = re.compile(r"build|compile|set ?up|install|release", re.IGNORECASE)


def needs(study: Study) -> Iterator[Proposal]:
    """Start the slow steps beside a quick check, and not after it."""
    if study.history.links in ("borrowed", "unknown"):
        return
    month = study.month
    movable = {placed.step for placed in study.steps if not is_deploy(placed.step)}
    for check in (each.step for each in study.critical(study.steps) if _is_check(study, each.step)):
        cells = {step for step in month.needs if matrix_of(step) == matrix_of(check)}
        # One that needs other steps too may be there to sum up their results.
        waiting = [s for s, its in month.needs.items() if check in its and cells.issuperset(its)]
        if waiting := [step for step in waiting if step in movable]:
            took = format_duration(study.today.steps[check].wall_seconds)
            failed = sum(int(runs.failed.sum()) for runs in month.runs[check])
            yield Proposal(
                "needs",
                f"Start {study.named(*waiting)} without waiting for {study.named(check)}",
                [StepChange(step, needs=month.needs[check]) for step in waiting],
                waiting,
                evidence=f"{study.named(check)} takes {took}, and failed in {failed:,} of "
                f"{plural(month.has(check).sum(), 'build')}.",
                gives_up="They run, and are paid for, even when it fails.",
                topic=matrix_of(check),
            )


def _is_check(study: Study, step: str) -> bool:
    has_outputs = study.written and study.written.has_outputs(step)
    return bool(_CHECK.search(step)) and not (_MAKES.search(step) or is_deploy(step) or has_outputs)


def merge_jobs(study: Study) -> Iterator[Proposal]:
    """One job for several tiny ones, whose bill is mostly setup and rounding."""
    month, groups = study.month, defaultdict[Hashable, list[Placed]](list)
    for placed in study.free:
        if _is_tiny(study, placed):
            builds = (month.has(placed.step) & month.builds.complete).tobytes()
            groups[placed.queue, frozenset(month.needs[placed.step]), builds].append(placed)
    names = ("checks" if number == 1 else f"checks-{number}" for number in count(1))
    for group in groups.values():
        kept = sorted(group, key=lambda placed: placed.today.wall_seconds)[:MOST_STEPS]
        into = next(name for name in names if name not in month.runs)
        while len(kept) > 1:
            merge = Merge(tuple(sorted(placed.step for placed in kept)), into)
            saved = 1 - study.quick.trial([merge]).ranking_usd() / (study.today.ranking_usd() or 1)
            longest = kept.pop()
            if study.is_worth_waiting([merge], saved):
                yield Proposal(
                    "merge_jobs",
                    f"Merge {study.named(*merge.steps)} on {longest.queue} into one job",
                    [merge],
                    merge.steps,
                    evidence=f"Each takes at most {format_duration(longest.today.wall_seconds)}, "
                    "and half its bill is setup or rounding.",
                    gives_up="They report as one check, and are retried together.",
                    basis="estimated",
                )
                break


def _is_tiny(study: Study, placed: Placed) -> bool:
    profile, step = placed.profile, placed.step
    # The cells of a matrix, and the jobs of a called workflow, are not written one by one.
    is_own = not (naming.cell_of(step) or " / " in step or is_deploy(step))
    is_plain = len(study.month.runs[step]) == 1 and step not in study.needed
    if not (profile and profile.shards == 1 and is_own and is_plain):
        return False
    work = profile.wall_seconds - study.history.reshaper.setup_seconds(placed.runs)
    billed = billed_seconds(profile.wall_seconds, study.book.of(placed.queue).round_up_seconds)
    return work <= min(billed / 2, MOST_TINY_SECONDS)


def cache(study: Study) -> Iterator[Proposal]:
    """A long install or compile that every job repeats, where nothing shows a cache."""
    savings: dict[str, dict[Placed, float]] = defaultdict(dict)  # by phase
    miss_seconds = {}
    has_cache = {SETUP}  # no edit caches a setup as a whole
    for placed in study.steps:
        profile = placed.profile
        if not (profile and (phases := set(caches.cacheable(profile)) - has_cache)):
            continue
        # A cache that always hits leaves no sign. One step's stands for all that have the phase.
        if caches.has_cache(profile) or (study.written and study.written.has_cache(placed)):
            has_cache |= phases
        for phase in phases if placed in study.free else ():
            cached = caches.cached(profile, phase)
            miss = miss_seconds[phase, placed] = cached.miss_seconds
            if miss >= max(LEAST_CACHED_SECONDS, LEAST_CACHED_SHARE * profile.wall_seconds):
                gain = (miss - cached.time.expected) / placed.today.wall_seconds
                savings[phase][placed] = study.share(placed) * gain
    for phase in sorted(savings.keys() - has_cache):
        for batch in study.batches(savings[phase]):
            steps = [placed.step for placed in batch]
            longest = format_duration(max(miss_seconds[phase, placed] for placed in batch))
            yield Proposal(
                "cache",
                f"Cache {study.named(phase)} in {study.named(*steps)}, assuming the usual gain",
                [replace(placed.change, cache=(phase,)) for placed in batch],
                steps,
                evidence=f"Every job repeats it, for up to {longest}, and no run shows a cache. "
                "The gain is that of other projects' published changes.",
                gives_up="A stale cache can hide a broken clean build. Its storage is not priced.",
                basis="assumed",
                topic=phase,
            )


def timeout(study: Study) -> Iterator[Proposal]:
    """For steps that hang."""
    passes, limits, savings, records = _passes(study), {}, {}, {}
    for placed in study.free:
        if not timeouts.is_known(own := passes[placed]):
            continue
        limit = limits[placed] = timeouts.suggested_seconds(own)
        seconds, hung = placed.runs.seconds, placed.runs.jobs["state"] == TIMED_OUT
        # Some must clearly have hung, and today's timeout must be longer.
        is_clear = (seconds > limit) & (hung | (seconds > timeouts.HEADROOM * limit))
        if is_clear.any() and limit < (placed.timeout_seconds or math.inf):
            stopped = seconds[seconds > limit]
            savings[placed] = study.book.ranking_usd(placed.queue, (stopped - limit).tolist())
            records[placed] = (
                f"{study.named(placed.step)} passes within "
                f"{format_duration(timeouts.longest_seconds(own))}, but "
                f"{plural(len(stopped), 'job')} ran for up to {format_duration(stopped.max())}"
            )
    for batch in study.batches(savings):
        steps = [placed.step for placed in batch]
        times = {format_duration(limits[placed]) for placed in batch}
        what = f"a timeout of {min(times)}" if len(times) == 1 else "shorter timeouts"
        yield Proposal(
            "timeout",
            f"Give {study.named(*steps)} {what}",
            [replace(placed.change, timeout=limits[placed]) for placed in batch],
            steps,
            evidence=f"{examples([records[placed] for placed in batch])}.",
            gives_up="A run that takes half as long again as the longest pass would be stopped.",
            topic=study.book.is_priced(batch[0].queue),
        )


def _passes(study: Study) -> dict[Placed, list[timeouts.Passes]]:
    """The cells of a matrix share a timeout, so each has the passes of all."""
    by_step = study.space.ask(stored.passes, study.pipeline)
    by_matrix: dict[str, list[timeouts.Passes]] = defaultdict(list)
    shared = {}
    for placed in study.candidates:
        defined = study.written and study.written.of(placed)
        shared[placed] = by_matrix[(defined and defined.matrix_key) or matrix_of(placed.step)]
        shared[placed] += [p for p in by_step.get(placed.step, ()) if p.shards == placed.shards]
    return shared
