"""A module for each kind of advice, with `find(study, steps)`. It advises on those steps only."""

from collections.abc import Callable, Iterable, Sequence

from explorer.questions.advise.advice import Advice, StepOnQueue
from explorer.questions.advise.kinds import (
    cache,
    default_branch_only,
    failing,
    fewer_shards,
    flaky,
    merge_jobs,
    more_shards,
    queue,
    slower,
    timeout,
)
from explorer.questions.advise.study import Study

Finder = Callable[[Study, Sequence[StepOnQueue]], Iterable[Advice]]

# `superseded` is about whole builds and takes no step for itself, so the ranking adds it last.
FINDERS: tuple[Finder, ...] = (
    timeout.find,
    flaky.find,
    queue.find,
    more_shards.find,
    fewer_shards.find,
    merge_jobs.find,
    slower.find,
    failing.find,
    default_branch_only.find,
    cache.find,
)
