"""What `diff` makes of edits to a Buildkite pipeline, on histories whose bills are plain to see.

A minute costs a cent, and each kind of build comes once a day. So `test`, which takes 20 minutes,
costs $6 a month for each kind.
"""

from datetime import datetime, timedelta

import pytest
import yaml

from tests.questions.pipelines import Pipelines

HISTORIES = Pipelines(
    "buildkite-diff", "[queues]\nsmall.usd_per_hour = 0.6\nbig.usd_per_hour = 0.6"
)
pipeline = HISTORIES.fixture()

PULL_REQUEST, BOT = ("pull_request", "fix"), ("pull_request", "renovate/numpy")
MAIN, NIGHT, RELEASE = ("push", "main"), ("schedule", "main"), ("push", "release/1")
TOPIC = ("push", "fix")


def month(builds, steps=(("test", "small"),), kept_to=None, default_branch="main"):
    """Each build has a minute of `lint`, and 20 of each step if it is one that they are kept to."""
    jobs = []
    for day in range(30):
        for index, (event, branch) in enumerate(builds):
            created = datetime(2026, 11, 1) + timedelta(days=day, hours=index * 24 / len(builds))
            build = {"build": day * 10 + index, "event": event, "created_at": created}
            build |= {
                "branch": branch,
                "default_branch": default_branch,
                "commit": f"{day}{branch}",
            }
            has_steps = kept_to is None or (event, branch) in kept_to
            for step, queue in (("lint", "small"), *(steps if has_steps else ())):
                seconds = 60 if step == "lint" else 1200
                jobs.append(build | {"step": step, "queue": queue, "duration_seconds": seconds})
    return jobs


def having(jobs):
    """For tests that share one history."""
    return pytest.mark.parametrize("pipeline", [HISTORIES.add(jobs)], indirect=True, ids=["jobs"])


USUAL = having(month([PULL_REQUEST, BOT, TOPIC, RELEASE, MAIN, NIGHT]))
MAIN_ONLY = having(month([PULL_REQUEST, MAIN], kept_to=[MAIN]))


def step(**fields):
    return {"label": "test", "key": "test", "command": "pytest tests/unit", **fields}


@pytest.fixture
def diff(pipeline, write):
    """diff(old, new), each a step or several that follow `lint`."""

    def written(name, steps):
        steps = [{"label": "lint"}, *(steps if isinstance(steps, list) else [steps])]
        return write(name, yaml.safe_dump({"agents": {"queue": "small"}, "steps": steps}))

    return lambda old, new, **flags: pipeline.diff(
        written("old.yml", old), written("new.yml", new), **flags
    )


@pytest.fixture
def diff_of_workflows(pipeline, write):
    """diff_of_workflows(old, new), each a workflow's `on` and its jobs beside `lint`."""

    def written(name, on, jobs):
        plain = {"runs-on": "small", "steps": [{"run": "pytest tests/unit"}]}
        jobs = {key: plain | job for key, job in {"lint": {"steps": []}, **jobs}.items()}
        return write(f"{name}/ci.yml", yaml.safe_dump({"on": on, "jobs": jobs}, sort_keys=False))

    return lambda old, new: pipeline.diff(written("old", *old), written("new", *new))


def monthly(result):
    """The change in dollars, and the edits that it leaves out."""
    change = result.after.cost_per_month_usd - result.before.cost_per_month_usd
    return round(change, 2), sorted({each.edit for each in result.not_priced})


@USUAL
@pytest.mark.parametrize(
    ("condition", "usd", "not_priced"),
    [
        ({"branches": "!main"}, -12, []),
        ({"if": 'build.branch != "main"'}, -12, []),
        ({"branches": "main"}, -24, []),
        ({"branches": "master"}, -36, []),
        ({"branches": "main fix release/* renovate/*"}, 0, []),
        ({"branches": "main release/*"}, -12, ["which pushes run it"]),
        ({"branches": "!release/*"}, 0, ["which pushes run it"]),
        ({"branches": "!renovate/*"}, 0, ["which pull requests run it"]),
    ],
)
def test_a_branch_filter_is_tried_on_the_branches_that_were_built(diff, condition, usd, not_priced):
    assert monthly(diff(step(), step(**condition))) == (usd, not_priced)


@USUAL
def test_a_workflow_that_ignores_one_branch_still_builds_the_others_twice(diff_of_workflows):
    old = {"pull_request": None, "push": None}
    new = old | {"push": {"branches-ignore": ["release/**"]}}
    found = diff_of_workflows((old, {"test": {}}), (new, {"test": {}}))
    assert monthly(found) == (0, ["which pushes run it"])


@HISTORIES.given(month([PULL_REQUEST, ("push", "develop")], default_branch="develop"))
def test_the_default_branch_is_the_stores(diff):
    for branches in ("develop", "!develop"):
        assert monthly(diff(step(), step(branches=branches))) == (-6, [])
    found = diff(step(), step(branches="!develop"), event="push")
    assert (found.trigger, found.triggers[0].stopped) == ("a push to develop", ["test"])


@HISTORIES.given(month([PULL_REQUEST, MAIN, ("api", "main")]))
def test_builds_that_an_api_starts_follow_the_conditions_too(diff):
    assert monthly(diff(step(), step(skip=True))) == (-18, [])
    assert monthly(diff(step(), step(**{"if": 'build.source != "api"'}))) == (-6, [])
    assert monthly(diff(step(), [step(), step(key="again", label="again")])) == (18, [])


@MAIN_ONLY
@pytest.mark.parametrize(
    "condition",
    [{"branches": "main"}, {"if": 'build.branch == "main" && build.source != "schedule"'}],
)
def test_lifting_a_condition_brings_in_no_schedule_or_merge_queue(diff, condition):
    assert monthly(diff(step(**condition), step())) == (6, [])


@MAIN_ONLY
def test_a_workflow_that_has_had_no_merge_queue_gets_none_from_a_jobs_edit(diff_of_workflows):
    on = dict.fromkeys(("pull_request", "push", "merge_group"))
    gated = {"test": {"if": "github.ref == 'refs/heads/main'"}}
    assert monthly(diff_of_workflows((on, gated), (on, {"test": {}}))) == (6, [])
    both = gated | {"again": {}}
    assert monthly(diff_of_workflows((on, gated), (on, both))) == (12, [])


@HISTORIES.given(month([PULL_REQUEST, TOPIC, RELEASE, MAIN], kept_to=[MAIN]))
def test_a_filter_that_lets_in_some_branches_is_not_priced(diff):
    found = diff(step(branches="main"), step(branches="main release/*"))
    assert monthly(found) == (0, ["which pushes run it"])


@USUAL
@pytest.mark.parametrize(
    "condition",
    [
        {"if": 'build.branch == pipeline.default_branch && build.source != "schedule"'},
        {"if": "build.merge_queue.base_branch != null"},
        {"if": "build.tag != null"},
        {"if": 'build.source == "ui"'},
        {"if": 'build.branch == "stable"'},
        {"branches": "release/*"},
    ],
)
def test_tests_are_lost_only_once_no_build_runs_them(diff, condition):
    kept = diff(step(), step(**condition), fail_on_lost_tests=True)
    assert (kept.lost_tests, kept.exit_code) == ([], 0)
    assert "stops running on a pull request" in kept.rows[0].what
    assert diff(step(**condition), []).lost_tests == ["tests/unit"]
