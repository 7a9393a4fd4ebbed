"""The fields that are read of GitHub's replies."""

from typing import Annotated

from pydantic import Field

from explorer.core.validation import must_be
from explorer.formats.json_fields import JsonObject
from explorer.providers.fields import (
    Keyword,
    Number,
    RequiredText,
    RequiredTime,
    Text,
    Texts,
    Time,
)

MAX_ATTEMPTS = 10_000

_Attempt = Annotated[
    float,
    Field(strict=True, ge=0, lt=MAX_ATTEMPTS),
    must_be(f"a number from 0 to {MAX_ATTEMPTS:,}"),
]


class Repository(JsonObject):
    id: Text = None
    full_name: Text = None
    default_branch: Text = None


class _Base(JsonObject):
    repo: Repository = Field(default_factory=Repository)


class _PullRequest(JsonObject):
    number: Text = None
    base: _Base = Field(default_factory=_Base)


class WorkflowRun(JsonObject):
    id: RequiredText
    name: Text = None
    display_title: Text = None
    workflow_id: Text = None
    run_attempt: Text = None
    event: Text = None
    status: Keyword = None
    conclusion: Keyword = None
    head_branch: Text = None
    head_sha: Text = None
    html_url: Text = None
    created_at: RequiredTime
    updated_at: Time = None
    repository: Repository = Field(default_factory=Repository)
    head_repository: Repository = Field(default_factory=Repository)
    pull_requests: tuple[_PullRequest, ...] = ()


class RunList(JsonObject):
    total_count: Number = 0


class JobStep(JsonObject):
    name: Text = None
    conclusion: Keyword = None
    started_at: Time = None


class WorkflowJob(JsonObject):
    id: Text = None
    run_id: Text = None
    run_attempt: _Attempt = 1
    name: Text = None
    workflow_name: Text = None
    status: Keyword = None
    conclusion: Keyword = None
    head_branch: Text = None
    head_sha: Text = None
    html_url: Text = None
    runner_name: Text = None
    labels: Texts = ()
    created_at: Time = None
    started_at: Time = None
    completed_at: Time = None
    steps: tuple[JobStep, ...] = ()


class _WorkflowName(JsonObject):
    id: Text = None
    name: Text = None


class WorkflowList(JsonObject):
    workflows: tuple[_WorkflowName, ...] = ()


class RunArtifact(JsonObject):
    id: RequiredText
    name: Text = None
    expired: bool = False
    size_in_bytes: Number = 0
    created_at: Time = None
