"""The fields that are read of GitLab's replies."""

from pydantic import Field

from explorer.formats.json_fields import JsonObject
from explorer.providers.fields import (
    Keyword,
    Number,
    RequiredText,
    RequiredTime,
    Seconds,
    Text,
    Texts,
    Time,
)


class Project(JsonObject):
    default_branch: Text = None


class ProjectPipeline(JsonObject):
    """Inside a job, and in an older version's list, it has only some of these."""

    id: Text = None
    status: Keyword = None
    source: Text = None
    ref: Text = None
    sha: Text = None
    web_url: Text = None
    created_at: Time = None
    updated_at: Time = None
    finished_at: Time = None


class ListedPipeline(ProjectPipeline):
    id: RequiredText


class WholePipeline(ListedPipeline):
    created_at: RequiredTime


class PipelineJob(JsonObject):
    id: RequiredText
    name: RequiredText
    status: RequiredText
    failure_reason: Text = None
    allow_failure: bool = False
    tag_list: Texts | None = None
    web_url: Text = None
    created_at: Time = None
    started_at: Time = None
    finished_at: Time = None
    duration: Seconds | None = None
    queued_duration: Seconds | None = None


class InPipeline(JsonObject):
    """Any job, a trigger job too."""

    pipeline: ProjectPipeline = Field(default_factory=ProjectPipeline)


class ReportedCase(JsonObject):
    classname: Text = None
    name: Text = None
    file: Text = None
    status: Text = None
    execution_time: Number | None = None
    system_output: Text = None


class _ReportedSuite(JsonObject):
    name: Text = None
    test_cases: tuple[ReportedCase, ...] = ()


class PipelineTests(JsonObject):
    test_suites: tuple[_ReportedSuite, ...] = ()
