"""What the steps inside a GitHub job tell of it."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from explorer.core.moments import seconds_between
from explorer.formats.batches import Row
from explorer.formats.json_fields import JsonObject
from explorer.formats.timings.commands import phase_name
from explorer.providers.replies import Keyword, Text, Time

_PREPARES = re.compile(
    r"^(?:run )?(?:set|init|prepar|configur|restor|download|fetch|pull|load|start|wait|free|clean"
    r"|enable|support|use|get|log ?in|post|complete job|stop|upload|publish)"
    r"(?:e|ing|up|iali[sz]e)?\b"
    r"|\b(?:check ?out|set[ -]?up|install\w*|cache|dependencies|toolchain|npm ci|uv sync)\b"
    r"|^run actions/",
    re.IGNORECASE,
)
_BUILDS = re.compile(r"(?:build|compile)(?! (?:and|&|\+) )", re.IGNORECASE)
_TESTS = re.compile(
    r"(?<![a-z])(?:(?:py|c|nex|vi|unit|doc|go)?test(?:s|ing|sum)?|r?specs?|e2e|jest|mocha|tox|nox"
    r"|cypress|playwright|phpunit)(?![a-z])",
    re.IGNORECASE,
)
_RUNNER_STEPS = ("Set up job", "Set up runner", "Initialize containers")

_phase_name = lru_cache(maxsize=4_096)(phase_name)  # each run has the same steps


class JobStep(JsonObject):
    name: Text = None
    conclusion: Keyword = None
    started_at: Time = None
    completed_at: Time = None


def setup_seconds(steps: Sequence[JobStep], started_at: datetime | None) -> float | None:
    """Until the first step that tests, or else the first that does more than prepare."""
    ran = [(step.name or "", step) for step in steps if step.conclusion != "skipped"]
    work = [(name, step) for name, step in ran if not _PREPARES.search(name)]
    tests = [(name, step) for name, step in work if _TESTS.search(name) and not _BUILDS.match(name)]
    for _, step in tests or work:
        return seconds_between(started_at, step.started_at)
    return None


def phases(
    steps: Sequence[JobStep],
    started_at: datetime | None,
    ended_at: datetime | None,
    setup: float | None,
) -> list[Row] | None:
    """The steps that ran. Their times are the runner's, so they are kept within the job's."""
    if started_at is None or ended_at is None:
        return None
    found: dict[tuple[str, bool], float] = {}
    ran = [step for step in steps if step.conclusion != "skipped" and step.started_at]
    reached = started_at
    starts = [step.started_at for step in ran if step.started_at]
    for step, (start, next_start) in zip(ran, pairwise([*starts, ended_at]), strict=True):
        start = min(max(start, reached), ended_at)
        end = step.completed_at or next_start
        reached = min(max(end, start), ended_at)
        in_setup = setup is not None and (start - started_at).total_seconds() < setup
        key = (_phase_name(step.name or "") or "(unnamed)", in_setup)
        found[key] = found.get(key, 0) + (reached - start).total_seconds()
    return [
        {"name": name, "seconds": seconds, "in_setup": in_setup}
        for (name, in_setup), seconds in found.items()
    ] or None


def runner_failed(steps: Sequence[JobStep]) -> bool:
    """Whether the job failed before any step of the workflow's own."""
    return any(s.conclusion == "failure" and s.name in _RUNNER_STEPS for s in steps)
