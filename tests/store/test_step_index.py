import random

import pytest

from explorer import ExplorerError
from explorer.store.step_index import Ambiguous, Found, Missing, StepIndex, StepNames
from tests.stores import select

STEPS = {
    "Kernels MoE Test": ["moe"],
    ":docker: Build image": [],
    "AMD: LoRA": [],
    "C++ tests": [],
    "serve --pipeline-parallel-size 2": [],
}
INDEX = StepIndex.of(STEPS, "ci")


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("KERNELS MOE TEST", "Kernels MoE Test"),
        ("moe", "Kernels MoE Test"),
        ("kernels-moe-test", "Kernels MoE Test"),
        ("Kernels MoE Test %N", "Kernels MoE Test"),
        ("build image", ":docker: Build image"),
        ("AMD: LoRA (mi300_1)", "AMD: LoRA"),
        ("c---tests", "C++ tests"),
        ("serve --pipeline-parallel-size 2", "serve --pipeline-parallel-size 2"),
    ],
)
def test_a_step_is_found_by_key_or_label_in_any_spelling(name, step):
    assert INDEX.find(name) == Found("ci", step)


@pytest.mark.parametrize("name", ["C tests", "C# tests", "Kernels MoE Test 2", "LoRA", ""])
def test_a_name_that_is_only_similar_is_missing(name):
    assert isinstance(INDEX.find(name), Missing)


def test_a_miss_names_the_nearest():
    with pytest.raises(ExplorerError, match=r'in pipeline ci\. Did you mean "Kernels MoE Test"'):
        INDEX.require("kernel moe")


def test_a_closer_spelling_wins_and_a_tie_is_ambiguous():
    index = StepIndex.of({"a b": [], "a|b": []}, "ci")
    assert index.find("a|b") == Found("ci", "a|b")
    assert index.find("A\nB") == Found("ci", "a b")
    assert index.find("a_b") == Ambiguous("a_b", (Found("ci", "a b"), Found("ci", "a|b")))


def test_the_key_of_a_matrix_is_no_one_step_but_a_dependency_on_all():
    index = StepIndex.of({"test (3.12)": ["test"], "test (3.13)": ["test"]}, "ci")
    with pytest.raises(ExplorerError, match=r'could be "test \(3.12\)" or "test \(3.13\)"'):
        index.require("test")
    assert index.dependency("test", "ci") == ["test (3.12)", "test (3.13)"]


def test_a_step_of_two_pipelines_needs_its_pipeline_unless_only_one_has_jobs():
    index = StepIndex([StepNames("a", "Lint"), StepNames("b", "Lint")])
    with pytest.raises(ExplorerError, match="is a step of a and b"):
        index.require("lint")
    assert index.find("lint", "b") == Found("b", "Lint")
    index = StepIndex([StepNames("a", "Lint", has_jobs=False), StepNames("b", "Lint")])
    assert index.find("lint") == Found("b", "Lint")


def job(step, **columns):
    return {"pipeline": "ci", "build": 1, "step": step, "duration_seconds": 600, **columns}


def report(name, **columns):
    usual = {"pipeline": "ci", "build": 1, "test": "a.py::t", "outcome": "passed", "seconds": 5}
    return {**usual, "step": name, **columns}


def test_jobs_and_reports_in_two_spellings_are_one_failed_step(ci, write):
    ci.add(write("jobs.csv", [job("Unit Tests", state="failed")]))
    ci.add(write("tests.csv", [report("unit-tests", outcome="failed")]))
    rows = ci.triage(1).frame().select("step", "test").rows()
    assert rows == [("Unit Tests", None), ("Unit Tests", "a.py::t")]


def test_a_report_has_a_shard_only_if_its_name_is_that_of_a_shard(ci, write):
    jobs = [job("Unit", job=f"Unit {shard - 1}", shard=shard, shards=2) for shard in (1, 2)]
    ci.add(write("jobs.csv", [*jobs, job("Lint", job="Lint (3.11)", shard=1, shards=1)]))
    ci.add(write("tests.csv", [report(name) for name in ("Unit 0", "unit-1", "Lint (3.11)")]))
    rows = select(ci, "SELECT step, shard FROM tests ORDER BY ALL").rows()
    assert rows == [("Lint", None), ("Unit", 1), ("Unit", 2)]


def test_spellings_of_a_step_that_has_only_tests_are_one_step(ci, write):
    names = ["unit-tests", "Unit Tests", ":go: lint", ":rust: lint"]
    ci.add(write("tests.csv", [report(name, build=n) for n, name in enumerate(names, 1)]))
    assert ci._space.step_index().steps("ci") == [":go: lint", ":rust: lint", "Unit Tests"]


def test_a_step_named_like_a_flag_is_found(ci, write):
    name = "serve --pipeline-parallel-size 2"
    ci.add(write("jobs.csv", [job("serve 2")]), write("tests.csv", [report(name)]))
    assert ci.plan(name, shards=1).to_dict()["step"] == name


@pytest.mark.parametrize("seed", range(3))
def test_every_name_of_a_step_means_it_in_python_and_in_sql_whatever_came_first(ci, write, seed):
    rng = random.Random(seed)
    words = ["Unit", "Tests", "(2 GPUs)", "it's", "é", "--pipeline", "a/b", "$x", "%", '"q"']
    jobs, meant = [], {}
    for number in range(12):
        label = " ".join([f"Step{number}", *rng.sample(words, 2), "end"])
        key, former = f"key{number}", f"Former{number}"
        jobs.append(job(former, step_key=key, job=former, shard=1, shards=1))
        for shard in (1, 2):
            name = f"{label} {shard}"
            jobs.append(job(label, build=2, step_key=key, job=name, shard=shard, shards=2))
        for name in (label, key, former, f"{label} 2"):
            respell = rng.choice([str, str.upper, lambda text: text.lower().replace(" ", "_")])
            meant[respell(name)] = label
    reports = [report(name, build=2) for name in meant]
    files = [write("jobs.csv", jobs), write("tests.csv", reports)]
    for file in reversed(files) if seed % 2 else files:
        ci.add(file)
    assert dict(select(ci, "SELECT reported_as, step FROM tests").rows()) == meant
    assert {name: ci._space.step(name, None)[1] for name in meant} == meant
    steps = select(ci, "SELECT DISTINCT step FROM jobs")["step"]
    assert sorted(steps) == ci._space.step_index().steps("ci") == sorted(set(meant.values()))
