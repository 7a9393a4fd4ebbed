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


@HISTORIES.given(month([PULL_REQUEST, MAIN]))
@pytest.mark.parametrize(
    ("change", "usd"),
    [
        ('remove = true\non = "push"', -6),
        ('remove = true\non = "default_branch"', -6),
        ('only_on = ["pull_request", "nightly"]', 0),  # 30 nights take the place of 30 pushes
    ],
)
def test_a_patch_brings_in_just_the_builds_that_its_scenario_does(pipeline, write, change, usd):
    text = "agents: {queue: small}\nsteps:\n  - label: lint\n  - label: test\n"
    folder = write("p/pipeline.yml", text).parent
    patched = pipeline.apply(write("s.toml", f'[[change]]\nstep = "test"\n{change}'), folder)
    assert patched.to_dict()["difference"]["cost_per_month_usd"] == pytest.approx(usd)


@MAIN_ONLY
def test_a_workflow_that_has_had_no_merge_queue_gets_none_from_a_jobs_edit(diff_of_workflows):
    on = dict.fromkeys(("pull_request", "push", "merge_group"))
    gated = {"test": {"if": "github.ref == 'refs/heads/main'"}}
    assert monthly(diff_of_workflows((on, gated), (on, {"test": {}}))) == (6, [])
    both = gated | {"again": {}}
    found = diff_of_workflows((on, gated), (on, both))
    assert monthly(found) == (12, [])  # though the job that it is like runs on no pull request
    assert not [each for each in found.warnings if "runs in none" in each]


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


def matrix(*values, **fields):
    return step(matrix=list(values), command="PY={{matrix}} pytest tests/unit", **fields)


ONE = having(month([MAIN]))
THREE = having(month([MAIN], [("test", "small"), ("test #2", "small"), ("test #3", "small")]))
SIDE_BY_SIDE = having(month([PULL_REQUEST, MAIN], [("test", "small"), ("test", "big")]))
ON_BIG = step(key="other", agents={"queue": "big"})


@ONE
@pytest.mark.parametrize(
    ("new", "usd"),
    [
        (matrix("a", "b", "c"), 12),
        (matrix("a", "b", "c", label="test {{matrix}}"), 12),
        (step(matrix=["a", "b"], command="tox -e {{matrix}}"), 6),
        ([step(), step(key="again")], 6),
        ([step(key="again"), step()], 6),
        ([step(), step(key="again", label=":rust: test")], 6),
        ([step(label="unit"), step(key="again")], 6),
    ],
)
def test_a_new_step_does_not_pass_for_the_one_whose_label_it_has(diff, new, usd):
    found = diff(step(), new)
    assert monthly(found)[0] == usd
    assert not [each for each in found.warnings if "already" in each]


@ONE
def test_a_steps_namesake_on_another_queue_is_added_beside_it(diff):
    for new in ([step(), ON_BIG], step(matrix=["small", "big"], agents={"queue": "{{matrix}}"})):
        found = diff(step(), new)
        assert (monthly(found), len(found.added), found.removed) == ((6, []), 1, [])


@THREE
@pytest.mark.parametrize(
    ("values", "usd", "edited"), [("xabc", 6, 1), ("bc", -6, 1), ("bcd", 0, 2), ("cba", 0, 0)]
)
def test_cells_of_one_label_keep_their_history_in_any_order(diff, values, usd, edited):
    found = diff(matrix(*"abc"), matrix(*values))
    assert (monthly(found), len(found.rows)) == ((usd, []), edited)


@THREE
def test_a_step_with_no_key_is_known_by_its_command_when_a_namesake_goes(diff):
    steps = [{"label": "test", "command": f"pytest tests/{name}"} for name in "abc"]
    found = diff(steps, steps[1:])
    assert (monthly(found), [row.step for row in found.rows if row.change == "removed"]) == (
        (-6, []),
        ["test"],
    )


@THREE
def test_a_workflows_cells_of_one_name_keep_their_history_too(diff_of_workflows):
    def workflow(values):
        cells = {"os": ["test"], "python": list(values)}
        return "push", {"test": {"name": "${{ matrix.os }}", "strategy": {"matrix": cells}}}

    assert monthly(diff_of_workflows(workflow("abc"), workflow("xabc"))) == (6, [])
    assert monthly(diff_of_workflows(workflow("abc"), workflow("bcd"))) == (0, [])


@THREE
def test_cells_that_the_history_has_already_cost_no_more(diff):
    assert monthly(diff(matrix("a", "b"), matrix("a", "b", "c"))) == (0, [])


@SIDE_BY_SIDE
def test_a_condition_on_one_namesake_leaves_the_other_alone(diff):
    old = [step(), ON_BIG]
    assert monthly(diff(old, [step(), ON_BIG | {"branches": "main"}])) == (-6, [])
    assert monthly(diff(old, [step(), ON_BIG | {"if_changed": "a/*"}])) == (0, ["when it runs"])
    assert monthly(diff(old, [each | {"branches": "main"} for each in old])) == (-12, [])
    assert monthly(diff(step(), old)) == (0, [])  # which has been merged


@SIDE_BY_SIDE
def test_a_third_namesake_is_like_one_of_the_two(diff):
    assert monthly(diff([step(), ON_BIG], [step(), ON_BIG, step(key="third")])) == (12, [])


IN_TURN = having(month([PULL_REQUEST, BOT, MAIN]))
QUICK, FULL = {"label": "test", "command": "./quick"}, {"label": "test", "command": "./full"}
OFF_MAIN, ON_MAIN = QUICK | {"branches": "!main"}, FULL | {"branches": "main"}


@IN_TURN
@pytest.mark.parametrize(
    ("quick", "full"),
    [
        (OFF_MAIN, ON_MAIN),
        (OFF_MAIN | {"key": "quick"}, ON_MAIN | {"key": "full"}),
        (QUICK | {"if": 'build.branch != "main"'}, FULL | {"if": 'build.branch == "main"'}),
    ],
)
def test_namesakes_that_no_build_has_together_share_a_name(diff, quick, full):
    found = diff([quick, full], [quick])
    assert found.before.cost_per_month_usd == pytest.approx(90 * 0.21)
    assert monthly(found) == (-6, [])
    assert monthly(diff([quick, full], [full])) == (-12, [])


@IN_TURN
def test_a_patch_reaches_all_the_steps_that_share_a_name(pipeline, write):
    steps = [{"label": "lint"}, OFF_MAIN, ON_MAIN]
    path = write("pipeline.yml", yaml.safe_dump({"agents": {"queue": "small"}, "steps": steps}))
    patched = pipeline.apply(write("s.toml", '[[change]]\nstep = "test"\nremove = true'), path)
    assert patched.difference.cost_per_month_usd == pytest.approx(-18)


@IN_TURN
def test_namesakes_that_only_a_build_tells_apart_are_billed_but_not_priced(diff):
    quick, full = QUICK | {"if": "build.message !~ /all/"}, FULL | {"if": "build.message =~ /all/"}
    found = diff([quick, full], [full])
    assert found.before.cost_per_month_usd == pytest.approx(90 * 0.21)
    assert monthly(found) == (0, ["its runs on default branch", "its runs on pull request"])


@IN_TURN
def test_a_workflows_jobs_that_never_meet_share_a_name_too(diff_of_workflows):
    quick, full = ({"name": "test", "if": f"github.event_name {op} 'push'"} for op in ("!=", "=="))
    on = ["push", "pull_request"]
    found = diff_of_workflows((on, {"quick": quick, "slow": full}), (on, {"quick": quick}))
    assert found.before.cost_per_month_usd == pytest.approx(90 * 0.21)
    assert monthly(found) == (-6, [])


def with_second(jobs, on):
    """Those events' builds have a "test #2" as well, which takes 10 minutes."""
    own = (job for job in jobs if job["step"] == "test" and job["event"] in on)
    return [*jobs, *(job | {"step": "test #2", "duration_seconds": 600} for job in own)]


@HISTORIES.given(with_second(month([PULL_REQUEST, MAIN]), ["push"]))
def test_a_step_takes_the_name_of_a_namesake_that_a_build_skips(diff):
    found = diff([ON_MAIN, QUICK], [ON_MAIN])
    assert found.before.cost_per_month_usd == pytest.approx(60 * 0.21 + 3)
    assert monthly(found) == (-6 - 3, [])
    assert monthly(diff([ON_MAIN, QUICK], [QUICK])) == (-6, [])


@ONE
def test_tests_that_go_behind_a_script_save_nothing(diff):
    assert monthly(diff(step(), step(command="make test"))) == (0, ["commands"])


def held(most, group, **fields):
    return step(concurrency=most, concurrency_group=group, **fields)


@ONE
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (step(), held(1, "x")),
        (held(1, "x"), step()),
        (held(1, "x"), held(4, "x")),
        (held(1, "x"), held(1, "x/$BUILDKITE_BRANCH")),
    ],
)
def test_waiting_for_other_builds_is_not_priced(diff, old, new):
    assert monthly(diff(old, new)) == (0, ["concurrency"])


@THREE
def test_steps_run_in_turn_once_they_share_a_group_of_their_build(diff):
    def steps(*groups):
        return [held(1, f"{g}/$BUILDKITE_BUILD_ID", key=f"k{n}") for n, g in enumerate(groups)]

    def minutes(old, new):
        found = diff(steps(*old), steps(*new))
        assert not found.not_priced
        return found.before.wall_seconds / 60, found.after.wall_seconds / 60

    assert minutes("abc", "aac") == (20, 40)
    assert minutes("aac", "aaa") == (40, 60)
    assert minutes("abc", "abb") == (20, 40)
    assert minutes("aab", "aaba") == (40, 60)
    assert minutes("aac", "abc") == (40, 20)


@ONE
def test_an_edit_to_a_trigger_step_is_named_and_not_priced(diff):
    deploy = {"trigger": "deploy"}
    for old, new in [([], [deploy]), ([deploy], []), ([deploy], [deploy | {"branches": "main"}])]:
        found = diff([step(), *old], [step(), *new])
        assert found.headline.startswith("This edits 1 trigger step: ")
        assert [(e.step, e.edit) for e in found.not_priced] == [("deploy", "a trigger step")]
    assert diff([step(), deploy], [deploy, step()]).headline == "No step changes."
