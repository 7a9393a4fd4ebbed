import pytest
from pytest import approx

from explorer import ExplorerError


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
    assert ci.sql("SELECT count(*) FROM tests").frame().item() == cases
    plan = ci.plan("Unit", shards=1).to_dict()
    assert plan["machine_seconds"] == approx(seconds, abs=0.0005)


def test_odd_times_are_read_and_a_missing_one_is_unknown(ci, write):
    times = ("1,803.25", "0,75", "250ms", "1.803,25", "1e-3", "2 s", "-1.0", "NaN")
    cases = [case(f"t{n}", time) for n, time in enumerate(times)]
    ci.add(write("r.xml", report(*cases, '<testcase classname="a" name="u"/>')))
    stored = ci.sql("SELECT seconds FROM tests ORDER BY position").frame()["seconds"]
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
    stored = ci.sql("SELECT outcome, seconds + rerun_seconds, message FROM tests").frame()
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
        ('<?xml version="1.0" encoding="nope"?>' + report(case()), "encoding"),
        (report(), "holds no test"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(read, content, said):
    with pytest.raises(ExplorerError, match=said):
        read("r.xml", content)
