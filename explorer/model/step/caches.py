"""What a phase takes with a cache: from its hits and misses, else from published changes."""

import math
import re
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, Estimate
from explorer.model.evidence import Priors
from explorer.model.priors import PRIORS
from explorer.model.series import LONGEST_WINDOW, SHIFT_RUNS
from explorer.model.step import naming
from explorer.model.step.history import Run
from explorer.model.step.phases import SETUP, Phase, typical_phases
from explorer.model.step.profile import Profile

_TWO_PEAKS = 2.5  # a phase whose slow runs take so many times its quick ones has a cache
_CACHE = re.compile(r"cach", re.I)
_INSTALLS = re.compile(r"install|dependencies|deps|toolchain|npm ci|uv sync|bootstrap|image", re.I)
_IS_NO_INPUT = re.compile(r"cach|upload|push|publish|deploy|^post\b", re.I)


class Cached(NamedTuple):
    """A phase's time in one job when its cache hits, and when it misses."""

    time: Estimate
    miss_seconds: float
    hit_rate: float | None  # today; None where no run shows a cache
    basis: Basis


def cacheable(profile: Profile) -> list[str]:
    """The phases that install or compile, and a measured setup whose phases are unknown."""
    phases = typical_phases(profile.runs)
    names = [phase.name for phase in phases if _is_cacheable(phase)]
    if profile.runs[-1].setup_seconds and not any(phase.in_setup for phase in phases):
        names.append(SETUP)
    return names


def has_cache(profile: Profile) -> bool:
    """Whether its runs report hits, have a phase that restores a cache, or show hits and misses."""
    return (
        any(run.cache_hit_share is not None for run in profile.runs)
        or any(_CACHE.search(name) for name, _, _ in profile.runs[-1].phases)
        or any(cached(profile, name).hit_rate is not None for name in cacheable(profile))
    )


def cached(profile: Profile, phase: str, priors: Priors = PRIORS) -> Cached:
    """Of a recorded phase or "setup"."""
    runs = [run for run in profile.sound_runs if run.shards == profile.shards][-LONGEST_WINDOW:]
    timed = [(run, s) for run in runs or profile.runs if (s := _seconds(run, phase)) is not None]
    if not timed:
        raise ExplorerError(
            f'No run of "{profile.step}" times "{phase}", so nothing tells what a cache saves. '
            "Give the time that it would take instead."
        )
    hits, misses = _reported(timed) or _two_peaks([seconds for _, seconds in timed])
    shares = [run.cache_hit_share for run, _ in timed if run.cache_hit_share is not None]
    share = priors.cached_share
    if not hits:
        today = median(seconds for _, seconds in timed[-len(profile.runs) :])
        time = share.spread.around(today * share.expected)
        return Cached(time, today, fmean(shares) if shares else None, "assumed")
    time = Estimate.of(hits)
    miss_seconds = median(misses) if misses else time.expected / share.expected
    hit_rate = fmean(shares) if shares else len(hits) / len(timed)
    return Cached(time, miss_seconds, hit_rate, "estimated")


def _reported(timed: Sequence[tuple[Run, float]]) -> tuple[list[float], list[float]] | None:
    """The times of the runs whose cache mostly hit, and of those where it mostly missed."""
    known = [(run.cache_hit_share, time) for run, time in timed if run.cache_hit_share is not None]
    hits = [seconds for share, seconds in known if share >= 0.5]
    return (hits, [seconds for share, seconds in known if share < 0.5]) if known else None


def _two_peaks(times: list[float]) -> tuple[list[float], list[float]]:
    """The quick runs and the slow ones, if both keep coming; a lasting shift is no cache."""
    middle = math.sqrt(max(min(times), 1.0) * max(times))
    hits, misses = [t for t in times if t <= middle], [t for t in times if t > middle]
    if min(len(hits), len(misses)) < SHIFT_RUNS or times in ([*hits, *misses], [*misses, *hits]):
        return [], []
    return (hits, misses) if median(misses) >= _TWO_PEAKS * median(hits) else ([], [])


def _seconds(run: Run, phase: str) -> float | None:
    if phase == SETUP:
        return run.setup_seconds
    return next((seconds for name, seconds, _ in run.phases if name == phase), None)


def _is_cacheable(phase: Phase) -> bool:
    is_made = naming.kind_of_phase(phase.name) == "compile" or _INSTALLS.search(phase.name)
    return bool(is_made) and not _IS_NO_INPUT.search(phase.name)
