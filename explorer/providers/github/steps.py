"""What the steps inside a GitHub job tell of it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from explorer.providers.times import seconds_between

if TYPE_CHECKING:
    from explorer.providers.github.schema import JobStep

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


def setup_seconds(steps: Sequence[JobStep], started_at: datetime | None) -> float | None:
    """Until the first step that tests, or else the first that does more than prepare."""
    ran = [(step.name or "", step) for step in steps if step.conclusion != "skipped"]
    work = [(name, step) for name, step in ran if not _PREPARES.search(name)]
    tests = [(name, step) for name, step in work if _TESTS.search(name) and not _BUILDS.match(name)]
    for _, step in tests or work:
        return seconds_between(started_at, step.started_at)
    return None


def runner_failed(steps: Sequence[JobStep]) -> bool:
    """Whether the job failed before any step of the workflow's own."""
    return any(s.conclusion == "failure" and s.name in _RUNNER_STEPS for s in steps)
