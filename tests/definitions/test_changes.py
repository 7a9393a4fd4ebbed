import pytest

AMD = {"amd": {"device": "mi300_1"}}


@pytest.fixture
def diff(ci, define):
    return lambda old, new, **trigger: ci.diff(define(*old), define(*new), **trigger).to_dict()


def lists(found):
    return found["added"], found["removed"], found["changed"]


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        ({"device": "h100"}, "queue"),
        ({"parallelism": 2}, "shards"),
        ({"commands": ["pytest a b"]}, "commands"),
        ({"source_file_dependencies": ["src"]}, "triggers"),
        ({"optional": True}, "optional"),
        ({"automatic_shard": True}, "automatic_shard"),
    ],
)
def test_a_changed_step_names_its_field(diff, step, edit, field):
    found = diff([step("A"), step("B")], [step("B"), step("A") | edit])
    assert lists(found) == ([], [], ["a"])
    assert field in found["rows"][0]["fields"]
    assert found["before"]["cost_usd"] is None


def test_an_unknown_field_or_a_spelled_out_default_changes_nothing(diff, step):
    same = step("A", key="a", colour="red", working_dir="/vllm-workspace/tests/", optional=False)
    assert lists(diff([step("A")], [same])) == ([], [], [])


def test_a_mirror_that_becomes_a_step_under_its_key_is_unchanged(diff, step):
    alone = step("A", key="amd-a", device="mi300_1")
    found = diff([step("A", device="a100", mirror=AMD)], [alone])
    assert lists(found) == ([], ["a"], [])
    assert (found["now_standalone"], found["lost_tests"]) == (["amd-a"], [])
    assert found["lost_hardware"] == ["tests/a"]
    assert "rocm_base" in found["warnings"][0]
    edited = diff([step("A", mirror=AMD)], [alone | {"commands": ["pytest b"]}])
    assert edited["changed"] == ["amd-a"]


def test_a_renamed_step_is_recognised_with_its_mirror_and_dependents(diff, step):
    old = [step("A", "pytest x", mirror=AMD), step("C", depends_on=["a"])]
    found = diff(old, [step("B", "pytest x", mirror=AMD), step("C", depends_on=["b"])])
    assert lists(found) == ([], [], ["b", "amd-b"])
    assert found["renamed"] == [{"from": "a", "to": "b"}, {"from": "amd-a", "to": "amd-b"}]


def test_a_command_that_many_steps_run_is_no_sign_of_a_rename(diff, step):
    old, new = ([step(label, "make test") for label in side] for side in ("AB", "AC"))
    assert lists(diff(old, new)) == (["c"], ["b"], [])


def test_a_given_trigger_shows_the_steps_that_it_runs(diff, step):
    old = [step(x, source_file_dependencies=[x.lower()]) for x in "AB"]
    found = diff(old, [each | {"device": "h100"} for each in old], changed="a/x.py")
    assert (found["changed"], found["not_triggered"]) == (["a"], ["b"])


def test_the_standard_set_tries_a_dependency_that_was_dropped(diff, step):
    old, new = ([step("A", source_file_dependencies=paths)] for paths in (["x", "y"], ["x"]))
    stopped = {each["trigger"]: each["stopped"] for each in diff(old, new)["triggers"]}
    assert stopped["a change to y"] == ["a"]
    assert stopped["a change to x"] == stopped["a nightly build"] == []


def test_a_new_run_all_pattern_is_one_change_not_one_a_step(ci, define, step):
    new = define(step("A"), run_all_patterns=["csrc/", r"setup\.py"])
    found = ci.diff(define(step("A")), new).to_dict()
    assert found["changed"] == [] and "run_all_patterns" in found["settings"]
    assert {t["trigger"]: t["started"] for t in found["triggers"]}["a change to setup.py"] == ["a"]


def test_a_new_block_stops_the_steps_behind_it(ci, write):
    old, new = (
        write(f"{n}.yml", f"steps: [{{key: a}}, {barrier}, {{key: b, command: pytest t}}]")
        for n, barrier in enumerate(["wait", "block"])
    )
    found = ci.diff(old, new).to_dict()
    assert (found["changed"], found["lost_tests"]) == (["b"], ["t"])


def test_diff_can_fail_on_lost_tests_or_on_those_that_may_be(cli, define, step):
    old = define(step("A", "pytest a"))
    lost, unsure = define(step("A", "pytest b")), define(step("A", "pytest a -k fast"))
    choices = [[], ["--fail-on-lost-tests"], ["--fail-on-doubt"]]
    for new, codes in ((old, [0, 0, 0]), (unsure, [0, 0, 1]), (lost, [0, 1, 1])):
        assert [cli("diff", old, new, *flags).code for flags in choices] == codes


def test_a_label_stays_text_in_markdown(ci, define, step):
    text = ci.diff(define(), define(step("<b>x</b> | $y @all"))).markdown()
    assert r"\<b\>x\</b\> \| \$y" in text and "@all" not in text
