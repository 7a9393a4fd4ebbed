"""Which build and attempt a report is of, as every question sees it."""

import pytest
from pytest import approx

import explorer
from explorer.formats import timings
from explorer.formats.files import open_file
from tests.stores import select


def job(build, seconds=260, **more):
    usual = {"pipeline": "p", "step": "unit", "queue": "q", "branch": "main", "state": "passed"}
    return usual | {"build": build, "duration_seconds": seconds} | more


def result(build, test, outcome="passed", **more):
    return {"build": build, "step": "unit", "test": test, "outcome": outcome, "seconds": 100} | more


def verdicts(ci, build, **options):
    return {
        row["test"]: row["verdict"] for row in ci.triage(build, **options).to_dict()["failures"]
    }


JOBS = [job(1), job(2, state="failed"), job(3, state="failed", branch="fix")]
LOOSE = [
    result(1, "old", "flaky", seconds=70, rerun_seconds=30),
    result(1, "mine"),
    result(2, "old", "failed"),
    result(2, "mine"),
    result(3, "old", "failed"),
    result(3, "mine", "failed"),
    result(3, "added"),
]
ORDERS = {
    "jobs first": (JOBS, LOOSE),
    "reports first": (LOOSE, JOBS),
    "again with the pipeline": (JOBS, LOOSE, [row | {"pipeline": "p"} for row in LOOSE[:5]]),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_report_with_no_pipeline_is_in_the_build_of_its_steps_pipeline(read_only, order):
    ci = read_only(f"loose, {order}", *ORDERS[order])
    assert verdicts(ci, 3) == {None: "new", "mine": "new", "old": "broken_on_main"}
    [row] = ci.triage(test="old", pipeline="p").to_dict()["rows"]
    assert (row["first_bad_build"], row["last_good_build"]) == ("2", "1")
    assert [(r["kind"], r["machine_seconds"]) for r in ci.waste().to_dict()["rows"]] == [
        ("flaky", 30)
    ]
    # The pull request's report is not taken for main's.
    [shard] = ci.plan("unit", shards=1).to_dict()["shards"]
    assert sorted(shard["tests"]) == ["mine", "old"]
    counted = ci.sql("SELECT pipeline, branch, count(*) FROM tests GROUP BY ALL ORDER BY ALL")
    assert counted.frame().rows() == [("p", "fix", 3), ("p", "main", 4)]


def test_such_a_report_is_judged_against_main_before_its_jobs_come(ci, write):
    ci.add(write("jobs.csv", JOBS[:2]))
    added = ci.add(write("tests.csv", LOOSE))
    assert 'that of their step: "p"' in added.to_dict()["notes"][-1]
    expected = {None: "new", "mine": "new", "old": "broken_on_main"}
    assert verdicts(ci, 3) == verdicts(ci, 3, pipeline="p") == expected


def test_a_label_and_a_number_name_a_shard_that_has_no_name(read_only):
    jobs = [job(1, 360, shard=1, shards=2), job(1, 160, shard=2, shards=2)]
    names = {"a": "unit 1", "b": "Unit (1)", "c": "unit 1/2", "d": "unit 2", "e": "unit 3"}
    ci = read_only("unnamed shards", [result(1, t, step=name) for t, name in names.items()], jobs)
    rows = select(ci, "SELECT step, shard FROM tests ORDER BY test").rows()
    assert rows == [("unit", 1)] * 3 + [("unit", 2), ("unit 3", None)]
    assert ci.plan("unit 2", shards=2).to_dict()["wall_seconds"] == approx(60 + 200)


def junit(outcomes):
    """Tests a, b and so on, of 100 s each, that pass, Fail, are skipped or are left out."""
    inside = {".": "", "F": "<failure/>", "s": "<skipped/>"}
    cases = [
        f'<testcase classname="T" name="{name}" time="{100 * (letter != "s")}">{inside[letter]}'
        "</testcase>"
        for name, letter in zip("abcd", outcomes, strict=True)
        if letter != " "
    ]
    return f'<testsuite name="T">{"".join(cases)}</testsuite>'


# How a job's attempts ended, its reports, and the verdict of test a.
STORIES = {
    "first database fails": ("F", ("F...", "...."), "new"),
    "second database fails": ("F", ("....", "F..."), "new"),
    "job retried": ("F.", ("F...", "...."), "flaky"),
    "job retried in vain": ("FF", ("F...", ".F.."), "flaky"),
    "failures rerun": (".", ("F...", ".   "), "flaky"),
    "failures rerun in vain": ("F", ("FF..", ".F  "), "flaky"),
    "all rerun within the job": (".", ("F...", "...."), "flaky"),
    "two databases retried in vain": ("FF", ("F...", "....", "F...", "...."), "new"),
    "two databases retried": ("F.", ("F...", "....", "....", "...."), "flaky"),
    "two databases and a rerun": ("F", ("FF..", "....", ".F  "), "flaky"),
}
# A passed job's seconds, its reports, and the wall time as 2 shards. Setup is 60 s.
TIMES = {
    "two databases": (860, ("....", "...."), 60 + 400),
    "one skips": (660, ("....", "..ss"), 60 + 300),
    "a copy": (460, ("....", "...."), 60 + 200),
}


@pytest.fixture(scope="module")
def several(built_once, tmp_path_factory):
    """Each story is a step: main's build 1 passes, and build 2 is a pull request's."""
    folder = tmp_path_factory.mktemp("several")

    def fill(path):
        tests = ["step,build,test,seconds,outcome"]
        jobs = ["step,build,branch,attempt,state,duration_seconds"]
        words, files = {".": "passed", "F": "failed", "s": "skipped"}, [[] for _ in range(4)]
        ran = [(step, 2, reports) for step, (_, reports, _) in STORIES.items()]
        ran += [
            (step, build, reports) for step, (_, reports, _) in TIMES.items() for build in (1, 2)
        ]
        for step, build, reports in ran:
            for lines, outcomes in zip(files, reports, strict=False):
                lines += [
                    f"{step},{build},{test},{100 * (letter != 's')},{words[letter]}"
                    for test, letter in zip("abcd", outcomes, strict=True)
                    if letter != " "
                ]
        for step, (attempts, _, _) in STORIES.items():
            jobs.append(f"{step},1,main,1,passed,860")
            jobs += [f"{step},2,fix,{n},{words[state]},860" for n, state in enumerate(attempts, 1)]
        for step, (seconds, _, _) in TIMES.items():
            jobs += [f"{step},1,main,1,passed,{seconds}", f"{step},2,fix,1,passed,{seconds}"]
        for number, lines in enumerate([jobs, *(tests + lines for lines in files)]):
            (folder / f"{number}.csv").write_text("\n".join(lines))
        explorer.open(path).add(sorted(folder.iterdir()))

    return explorer.open(built_once("several reports", fill))


def test_a_second_report_is_a_retry_only_where_something_was_tried_again(several):
    rows = several.triage(2).to_dict()["failures"]
    found = {row["step"]: row["verdict"] for row in rows if row["test"] == "a"}
    assert found == {step: verdict for step, (_, _, verdict) in STORIES.items()}


@pytest.mark.parametrize("step", TIMES)
def test_one_jobs_reports_add_up_if_it_was_long_enough(several, step):
    assert several.plan(step, shards=2).to_dict()["wall_seconds"] == approx(TIMES[step][2])
    assert several.check(step).to_dict()["same"]


def test_a_dropped_test_saves_each_of_its_runs(several):
    assert several.drop("two databases", "a").to_dict()["saved"]["wall_seconds"] == approx(200)


def test_each_report_of_a_job_pays_for_its_own_fixture(ci, write):
    report = junit("....").replace('name="T">', 'name="T" time="450">')
    files = write("jobs.csv", [job(1, 960)]), write("1.xml", report), write("2.xml", report)
    ci.add(*files, step="unit", build=1)
    assert ci.plan("unit", shards=2).to_dict()["wall_seconds"] == approx(60 + 2 * 50 + 400)


@pytest.mark.parametrize(
    ("second", "outcomes"), [(".   ", ["flaky"]), ("....", ["failed", "passed"])]
)
def test_a_synced_jobs_rerun_is_told_from_its_second_database(write, tmp_path, second, outcomes):
    reports = {"1.xml": junit("F..."), "2.xml": junit(second)}
    files = [open_file(write(name, text), tmp_path) for name, text in reports.items()]
    rows = timings.of_job(files, job("1", attempt=1)).tests.collect().sort("position")
    assert rows.filter(rows["test"].str.starts_with("T::a"))["outcome"].to_list() == outcomes
