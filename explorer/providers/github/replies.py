"""GitHub Actions runs and jobs as its REST API gives them.

A workflow's file is a pipeline. A run is a build named by its id: a jobs reply has no run number.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, Field, model_validator

from explorer.core.moments import seconds_between
from explorer.core.shapes import STATE_OF
from explorer.core.validation import must_be
from explorer.formats.batches import Row
from explorer.formats.json_fields import JsonObject
from explorer.formats.timings.commands import phase_name
from explorer.model.step import naming
from explorer.providers.replies import (
    Keyword,
    Number,
    RequiredText,
    RequiredTime,
    Text,
    Texts,
    Time,
)

_BUILD_STATES = {"passed": "passed", "failed": "failed", "timed_out": "failed"}
_Attempt = Annotated[
    float, Field(strict=True, ge=0, lt=10_000), must_be("a number from 0 to 10,000")
]

_RUNNER_STEPS = ("Set up job", "Set up runner", "Initialize containers")

_phase_name = lru_cache(maxsize=4_096)(phase_name)  # each run has the same steps


def _count(value: object) -> object:
    """GitHub stops counting runs at "2,500+", which means that there are more."""
    if not isinstance(value, str) or not (found := re.fullmatch(r"(\d[\d,]{0,15})(\+?)", value)):
        return value
    count = int(found[1].replace(",", ""))
    return count + 1 if found[2] else count


class CountedList(JsonObject):
    total_count: Annotated[Number, BeforeValidator(_count)] = 0


class _Repository(JsonObject):
    id: Text = None
    full_name: Text = None
    default_branch: Text = None
    private: bool | None = None


class _PullRequest(JsonObject):
    number: Text = None
    base_id: Text | None = Field(None, validation_alias=AliasPath("base", "repo", "id"))


class _Step(JsonObject):
    name: Text = None
    conclusion: Keyword = None
    started_at: Time = None
    completed_at: Time = None


class _RunOrJob(JsonObject):
    name: Text = None
    workflow_name: Text = None  # of a run, only gh gives it
    status: Keyword = None
    conclusion: Keyword = None
    head_branch: Text = None
    head_sha: Text = None
    html_url: Text = None

    @property
    def state(self) -> str:
        if self.status == "completed" or (self.status is None and self.conclusion):
            return STATE_OF.get(self.conclusion or "stale", "failed")
        return "running" if self.status == "in_progress" else "waiting"


class WorkflowRun(_RunOrJob):
    id: RequiredText
    display_title: Text = None
    workflow_id: Text = None
    path: Text = None
    run_number: Text = None
    run_attempt: Text = None
    event: Text = None
    created_at: RequiredTime
    updated_at: Time = None
    repository: _Repository = _Repository()
    head_repository: _Repository = _Repository()
    pull_requests: tuple[_PullRequest, ...] = ()

    def row(self) -> Row:
        home, head = self.repository, self.head_repository.full_name
        branch = self.head_branch
        if branch and head and head != (home.full_name or head):
            branch = f"{head.partition('/')[0]}:{branch}"  # a fork's main is not the project's
        # With `run-name:`, a run's name is its own title and no longer its workflow's.
        is_generated = (self.path or "").startswith("dynamic/")  # CodeQL's and Dependabot's, say
        is_titled = is_generated or self.name in (None, self.display_title)
        may_be_title = is_titled and not self.workflow_name
        by_id = f"workflow {self.workflow_id}" if self.workflow_id and may_be_title else None
        ended = self.state not in ("waiting", "running")
        return {
            "pipeline": self.workflow_name or self.name,
            "build": self.id,
            "event": self.event,
            "branch": branch,
            "default_branch": home.default_branch,
            "commit": self.head_sha,
            "pull_request": self._pull_request(),
            "url": self.html_url,
            "state": _BUILD_STATES.get(self.state, "canceled") if ended else "running",
            "created_at": self.created_at,
            "finished_at": self.updated_at if ended else None,
            "as_of": self.updated_at or self.created_at,
            # These are not stored. They name its pipeline and its queues.
            "repository": (home.full_name or "").lower(),
            "is_public": None if home.private is None else not home.private,
            "definition": self.path.partition("@")[0] if self.path else by_id,  # less any ref
            "may_be_title": may_be_title,
            "number": self.run_number,
        }

    def _pull_request(self) -> str | None:
        # Even a push to main lists pull requests: those that forks have opened from it.
        if not (self.event or "").startswith("pull_request"):
            return None
        home = self.repository.id
        own = (pull for pull in self.pull_requests if not home or pull.base_id in (None, home))
        return next((pull.number for pull in own), None)


class WorkflowJob(_RunOrJob):
    id: Text = None
    run_id: Text = None
    run_attempt: _Attempt = 1
    runner_name: Text = None
    runner_group_name: Text = None
    runner_is_blank: bool = False
    attempt_started_at: Time = None  # only gh gives it
    labels: Texts = ()
    created_at: Time = None
    started_at: Time = None
    completed_at: Time = None
    steps: tuple[_Step, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _note_blank_runner(cls, given: Any) -> Any:
        """A null runner says that there was none. An old or trimmed reply does not say."""
        if not isinstance(given, dict):
            return given
        told = [given[key] for key in ("runner_id", "runner_name") if key in given]
        return given | {"runner_is_blank": bool(told) and not any(told)}

    def row(self) -> Row:
        """What a job says by itself. `build_of` gives it its step, queue, shard and attempt."""
        state, reason, ran = self._outcome()
        created_at, started_at = self.created_at, self.started_at if ran else None
        finished_at = self.completed_at if ran and state != "running" else None
        seconds = seconds_between(started_at, finished_at)
        setup = _setup_seconds(self.steps, started_at)
        setup = None if setup is None or seconds is None else min(setup, seconds)
        attempt_at = created_at or self.attempt_started_at
        is_copy = bool(attempt_at and finished_at and finished_at < attempt_at)
        is_in_hosted_group = self.runner_group_name in (None, "GitHub Actions")
        return {
            "job": self.name or "(unnamed)",
            "agent": self.runner_name,
            "attempt": int(self.run_attempt or 1),
            "state": state,
            "failure_reason": reason,
            "runnable_at": None if is_copy or state == "skipped" else created_at,
            "started_at": started_at,
            "finished_at": finished_at,
            "duration_seconds": seconds,
            "wait_seconds": None if is_copy else seconds_between(created_at, started_at),
            "setup_seconds": setup,
            "phases": _phases(self.steps, started_at, finished_at, setup),
            "exact": True,
            # These are for `build_of`, and are not stored.
            "id": self.id,
            "workflow": self.workflow_name,
            "branch": self.head_branch,
            "commit": self.head_sha,
            "url": (self.html_url or "").partition("/job/")[0] or None,
            "created_at": created_at,
            "is_copy": is_copy,
            "is_job": self._is_job(),
            "labels": [label for label in self.labels if label],
            "runner_group": self.runner_group_name,
            "is_hosted": is_in_hosted_group and "self-hosted" not in self.labels,
        }

    def _outcome(self) -> tuple[str, str | None, bool]:
        """Its state, the reason for that, and whether it was on a machine."""
        state = self.state
        reason = "runner_setup_failure" if _runner_failed(self.steps) else None
        if self.conclusion == "startup_failure":
            reason = "startup_failure"
        if self.runner_is_blank and not self.steps and state in ("failed", "timed_out", "canceled"):
            if state != "canceled" and not reason:  # none came, or the spending limit was reached
                return "canceled", "no_runner", False
            return state, reason, False
        # A job has a started_at while it is still queued, and keeps it if it is cancelled there.
        had_runner = bool(self.steps or self.runner_name or self.started_at != self.created_at)
        ran = state not in ("waiting", "blocked", "skipped") and (had_runner or state != "canceled")
        return state, reason, ran

    def _is_job(self) -> bool:
        """The list also holds matrices that were never expanded, and checks that a job posted."""
        if self.steps or self.runner_name:
            return True
        if any("${{" in (text or "") for text in (self.name, *self.labels)):
            return False
        is_verdict = self.conclusion in ("success", "failure", "neutral")
        return not (self.runner_is_blank and is_verdict and not self.labels)


def _setup_seconds(steps: Sequence[_Step], started_at: datetime | None) -> float | None:
    """Until the first step that tests, or else the first that does more than prepare."""
    work = [s for s in steps if s.conclusion != "skipped" and not naming.prepares(s.name or "")]
    tests = [s for s in work if naming.kind_of_phase(s.name or "") == "tests"]
    return seconds_between(started_at, (tests or work)[0].started_at) if work else None


def _phases(
    steps: Sequence[_Step],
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


def _runner_failed(steps: Sequence[_Step]) -> bool:
    """Whether the job failed before any step of the workflow's own."""
    return any(s.conclusion == "failure" and s.name in _RUNNER_STEPS for s in steps)
