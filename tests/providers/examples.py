"""Small replies in the shapes that the services document."""

from datetime import datetime, timedelta

START = datetime(2026, 3, 1)


def at(seconds):
    return None if seconds is None else f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def github_run(number=1, created=0, updated=None, **fields):
    return {
        "id": number,
        "name": "CI",
        "head_branch": "main",
        "head_sha": f"sha{number}",
        "run_number": number,
        "run_attempt": 1,
        "workflow_id": 7,
        "event": "push",
        "status": "completed",
        "conclusion": "success",
        "created_at": at(created),
        "updated_at": at(created + 700 if updated is None else updated),
        "repository": {"id": 1, "full_name": "acme/app"},
        **fields,
    }


def github_job(name="test", seconds=60, start=10, run=1, attempt=1, **fields):
    return {
        "id": f"{run}-{name}-{attempt}-{start}",
        "run_id": run,
        "run_attempt": attempt,
        "workflow_name": "CI",
        "name": name,
        "status": "completed",
        "conclusion": "success",
        "created_at": at(start - 10),
        "started_at": at(start),
        "completed_at": at(start + seconds),
        "labels": ["ubuntu-latest"],
        "steps": [],
        **fields,
    }


def gitlab_pipeline(number=1, created=0, updated=None, **fields):
    return {
        "id": number,
        "sha": f"sha{number}",
        "ref": "main",
        "status": "success",
        "source": "push",
        "created_at": at(created),
        "updated_at": at(created + 700 if updated is None else updated),
        "web_url": f"https://gitlab.example.com/acme/app/-/pipelines/{number}",
        **fields,
    }


def gitlab_job(number=1, name="test", seconds=60, start=10, pipeline=None, **fields):
    return {
        "id": number,
        "name": name,
        "stage": "test",
        "status": "success",
        "allow_failure": False,
        "created_at": at(start - 10),
        "started_at": at(start),
        "finished_at": at(start + seconds),
        "duration": seconds,
        "queued_duration": 4,
        "tag_list": ["docker"],
        "pipeline": pipeline or gitlab_pipeline(),
        **fields,
    }


def buildkite_job(name="test", seconds=60, start=10, **fields):
    return {
        "id": f"{name}-{start}",
        "type": "script",
        "name": name,
        "state": "passed",
        "agent_query_rules": ["queue=default"],
        "runnable_at": at(start - 10),
        "started_at": at(start),
        "finished_at": at(start + seconds),
        "retried": False,
        **fields,
    }


def buildkite_build(number=1, created=0, jobs=None, **fields):
    return {
        "number": number,
        "state": "passed",
        "branch": "main",
        "commit": f"sha{number}",
        "created_at": at(created),
        "finished_at": at(created + 70),
        "pipeline": {"slug": "app", "default_branch": "main"},
        "jobs": [buildkite_job(start=created + 10)] if jobs is None else jobs,
        **fields,
    }
