import random

import pytest
from pytest import approx

from explorer import ExplorerError
from explorer.formats.timings import junit_xml
from tests.stores import select


def report(*cases, suite='name="pytest"'):
    return f"<testsuites><testsuite {suite}>{''.join(cases)}</testsuite></testsuites>"


def case(name="t", time="1", inside="", more='classname="a"'):
    return f'<testcase {more} name="{name}" time="{time}">{inside}</testcase>'


@pytest.mark.parametrize(
    ("name", "cases", "seconds"),
    [
        ("pytest-horovod-gloo-standalone", 97, 203.847),
        ("pytest-horovod-spark-integration", 35, 162.933),
        ("pytest-horovod-failure", 5, 21.908),
        ("mocha-latex-utensils", 109, 0.266),
        ("scalatest-diff-options", 5, 2.223),
        ("bazel-suite-logs", 1, 0),
        ("surefire-pulsar-merged", 808, 2126.531),
        ("jest-junit-sample", 6, 0.007),
        ("phpunit-phpcheckstyle", 30, 0.041),
        ("nextest-basic", 3, 2.663),
        ("surefire-email-address", 9, 0.012),
        ("gotestsum-report", 60, 0.06),
    ],
)
def test_real_reports_keep_every_case_and_second(ci, shared, name, cases, seconds):
    assert ci.add(shared / f"junit/{name}.xml", step="Unit").to_dict()["tests"] == cases
    assert select(ci, "SELECT count(*) FROM tests").item() == cases
    plan = ci.plan("Unit", shards=1).to_dict()
    assert plan["machine_seconds"] == approx(seconds, abs=0.0005)


def test_odd_times_are_read_and_a_missing_one_is_unknown(ci, write):
    times = ("1,803.25", "0,75", "250ms", "1.803,25", "1e-3", "2 s", "-1.0", "NaN")
    cases = [case(f"t{n}", time) for n, time in enumerate(times)]
    ci.add(write("r.xml", report(*cases, '<testcase classname="a" name="u"/>')))
    stored = select(ci, "SELECT seconds FROM tests ORDER BY position")["seconds"]
    assert stored.to_list() == [1803.25, 0.75, 0.25, 1803.25, 0.001, 2, None, None, None]


def test_a_lone_comma_is_read_as_the_reports_other_times_are(read):
    assert read("r.xml", report(case(time="1,803"), case("u", "0.5")))["seconds"][0] == 1803
    assert read("r.xml", report(case(time="1,803"), case("u", "0,5")))["seconds"][0] == 1.803
    with pytest.raises(
        ExplorerError, match=r'r\.xml, a\.py::t: the time "1,803" can be read in two'
    ):
        read("r.xml", report(case(time="1,803")))


FAILS = '<failure message="boom&#10;more"/>'


@pytest.mark.parametrize(
    "cases",
    [
        [case(time=4, inside=FAILS), case(time=4, inside=FAILS), case(time=5)],
        [case(time=5, inside='<flakyFailure message="boom" time="4"/>' * 2)],
    ],
)
def test_reruns_inside_a_report_are_one_flaky_test(ci, write, cases):
    ci.add(write("r.xml", report(*cases)))
    stored = select(ci, "SELECT outcome, seconds + rerun_seconds, message FROM tests")
    assert stored.rows() == [("flaky", 13, "boom")]
    assert ci.plan("tests", shards=1).to_dict()["machine_seconds"] == 13


def test_namesakes_are_all_counted_and_stay_on_one_shard(ci, write):
    ci.add(write("r.xml", report(case(time=2), case(time=3), case("u", 1))))
    shards = ci.plan("tests", shards=2).to_dict()["shards"]
    assert sorted((s["seconds"], s["tests"]) for s in shards) == [
        (1, ["a.py::u"]),
        (5, ["a.py::t"]),
    ]


@pytest.mark.parametrize(
    ("more", "suite", "test"),
    [
        ('classname="t.test_a.TestB" file="t/test_a.py"', "x", "t/test_a.py::TestB::test_c"),
        ('classname="t.test_a.TestB"', "x", "t/test_a.py::TestB::test_c"),
        ('classname="t.test_a.TestB" file="t/base.py"', "x", "t/test_a.py::TestB::test_c"),
        (r'classname="t.test_a" file="t\test_a.py"', "x", "t/test_a.py::test_c"),
        ('classname="t.checks.TestB.TestC"', "pytest", "t/checks.py::TestB::TestC::test_c"),
        ('classname="org.x.ATest"', "x", "org.x.ATest::test_c"),
        ('classname=""', "a.test.js", "a.test.js::test_c"),
    ],
)
def test_a_test_keeps_its_id_with_or_without_a_file(read, more, suite, test):
    assert (
        read("r.xml", report(case("test_c", more=more), suite=f'name="{suite}"'))["test"][0] == test
    )


def test_outcomes_and_messages_come_from_a_cases_own_children(read):
    rows = read(
        "r.xml",
        report(
            case("a", inside="<error>\n  first\nsecond</error><system-out>noise</system-out>"),
            case("b", inside='<skipped message="no GPU"/>'),
            case("c", more='status="notrun"'),
            case("d", inside="<properties><failure/></properties>"),
        ),
    )
    assert rows["outcome"].to_list() == ["failed", "skipped", "skipped", "passed"]
    assert rows["message"].to_list() == ["first", None, None, None]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('<!DOCTYPE x [<!ENTITY a "aa">]>' + report(case("&a;")), "never expanded"),
        (report(case())[:-20], "line 1: it is cut off or malformed"),
        ("<testsuite>" * 200, "nested more than 100 deep"),
        (report(case(time="soon")), '"soon" is not a number'),
        (report(case(time="1e30")), "more than a year"),
        (report(), "holds no test"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(read, content, said):
    with pytest.raises(ExplorerError, match=said):
        read("r.xml", content)


def suite(*cases, **attributes):
    written = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return f"<testsuite {written}>{''.join(cases)}</testsuite>"


def suites(*inside, more=""):
    return f"<testsuites {more}>{''.join(inside)}</testsuites>"


@pytest.mark.parametrize(
    "code", ["\x1b[1;31m", "&#27;[31m", "&#x1B;[0m", "\x08", "&#0;", "&#55357;"]
)
def test_what_xml_forbids_in_a_tests_output_is_left_out(read, code):
    rows = read("r.xml", report(case(inside=f"<failure>{code}saw &#233;{code}</failure>")))
    assert rows["message"].to_list() == ["saw é"]


def test_a_colour_code_may_lie_across_two_blocks(read, monkeypatch):
    content = report(case(inside=f"<failure>{'a&#27;[31m' * 30}</failure>"))
    for length in range(70, 80):
        monkeypatch.setattr(junit_xml, "_BLOCK_LENGTH", length)
        assert read("r.xml", content)["message"].to_list() == ["a" * 30]


def test_mavens_summary_and_an_empty_report_add_nothing(ci, write):
    summary = write("failsafe-summary.xml", '<failsafe-summary result="null"/>')
    added = ci.add(summary, write("empty.xml", suites()), write("r.xml", report(case())))
    assert added.to_dict()["tests"] == 1


def test_a_suites_own_time_is_paid_by_each_shard_that_runs_one_of_its_cases(ci, write):
    slow = suite(case("t", 100), case("u", 100), name="a", time=230)
    ci.add(write("r.xml", slow))
    plans = [ci.plan("tests", shards=count, setup=0).to_dict() for count in (1, 2)]
    assert [(p["wall_seconds"], p["machine_seconds"]) for p in plans] == [(230, 230), (130, 260)]


def test_nested_suites_count_each_second_once(read):
    inner = suite(case("t", 1), name="inner", time=4)
    rows = read("r.xml", suite(inner, case("u", 2), name="outer", time=16))
    needs = dict(rows.select("test", "shared").rows())
    outer = {"name": "outer", "seconds": 10}
    assert needs == {"a::t": [{"name": "inner", "seconds": 3}, outer], "a::u": [outer]}


def test_small_times_of_suites_count_once_they_add_up(ci, write):
    reports = [suite(case(time=1, more=f'classname="{n}"'), name=n, time=1.5) for n in "ABC"]
    ci.add(*(write(f"{index}.xml", content) for index, content in enumerate(reports)))
    assert ci.plan("tests", shards=1).to_dict()["machine_seconds"] == 4.5


def test_cases_with_no_time_share_that_of_their_suite(read):
    rows = read("r.xml", suite(case("t", ""), case("u", ""), name="a", time=8))
    assert rows.select("seconds", "shared").rows() == [(4, None), (4, None)]


def test_a_browsers_test_has_one_id_whichever_others_ran(read):
    def ids(*browsers):
        ran = [suite(case(more='classname="a.ts"'), name="a.ts", hostname=b) for b in browsers]
        return read("r.xml", suites(*ran, more='id=""'))["test"].to_list()

    assert ids("chromium", "tablet") == ids("chromium") + ids("tablet")
    assert len(set(ids("chromium", "tablet", "webkit"))) == 3


def test_a_machines_name_is_no_part_of_an_id(read):
    ran = (suite(case(more='classname="a.ts"'), name="a.ts", hostname=h) for h in ("ci-1", "ci-2"))
    assert len({read("r.xml", suites(each))["test"].item() for each in ran}) == 1


def test_cypress_specs_with_the_same_titles_are_different_tests(ci, write):
    def spec(path, inside):
        logs_in = case("home loads", 5, inside, 'classname="loads"')
        return suites(suite(name="Root Suite", file=path), suite(logs_in, name="home", time=5))

    ci.add(write("1.xml", spec("e2e/a.cy.js", FAILS)), write("2.xml", spec("e2e/b.cy.js", "")))
    assert select(ci, "SELECT file, outcome, attempt FROM tests ORDER BY 1").rows() == [
        ("e2e/a.cy.js", "failed", 1),
        ("e2e/b.cy.js", "passed", 1),
    ]


def test_a_test_in_a_suite_of_another_name_is_no_retry(read):
    rows = read("r.xml", suites(suite(case(inside=FAILS), name="x"), suite(case(), name="y")))
    assert rows["outcome"].to_list() == ["failed", "passed"]


def test_gradles_numbered_tests_are_retries_only_at_the_end(read):
    first, second, other = case("[1] x", inside=FAILS), case("[1] x"), case("other()")
    assert read("r.xml", suite(first, second, other))["outcome"][0] == "failed"
    assert read("r.xml", suite(first, other, second))["outcome"][0] == "flaky"


def test_an_xdist_group_is_no_part_of_an_id(read):
    rows = read("r.xml", report(case("t@db"), case("u[a@b.c]@db"), case("v[a@b.c]")))
    assert rows["test"].to_list() == ["a.py::t", "a.py::u[a@b.c]", "a.py::v[a@b.c]"]


def test_a_rust_crate_is_not_taken_for_a_python_module(read):
    rows = read("r.xml", suite(case("tests::adds", more='classname="test_utils"')))
    assert rows["test"].item() == "test_utils::tests::adds"


@pytest.mark.parametrize("seed", range(10))
def test_go_subtests_at_any_depth_add_up_to_their_package(read, seed):
    rng, cases = random.Random(seed), []

    def run(name, depth):
        inner = sum(run(f"{name}/{n}", depth + 1) for n in range(rng.randrange(4 - depth)))
        seconds = inner + rng.randrange(5)
        cases.append(case(name, seconds))
        return seconds

    total = sum(run(f"Test{n}", 0) for n in range(3))
    rng.shuffle(cases)
    rows = read("r.xml", suite(*cases, name="a", time=total))
    assert (len(rows), rows["seconds"].sum()) == (len(cases), approx(total))
