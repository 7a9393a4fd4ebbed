import gzip
import json
import random
from contextlib import suppress

import pytest
from pytest import approx

from explorer import ExplorerError
from explorer.formats import timings
from explorer.formats.files import open_file
from tests.stores import select

TABLE = "test,seconds,outcome,shared\na.py::t,1.5,passed,m[x=1]=2.5|db=3\nb.py::u,2,XFAIL,\n"
DURATIONS = json.dumps({"a.py::t": 1.5, "b.py::u": 2})
JUNIT = '<testsuite name="pytest"><testcase classname="a" name="t" time="1.5"/></testsuite>'
REPLY = {
    "stepKey": "unit-tests",
    "buildNumber": 7,
    "setupMs": 180_000,
    "files": [
        {"command": "pytest x", "file": "x/a.py", "observedMs": 50_000, "timingStatus": "passed"},
        {
            "command": "pytest x",
            "file": "x/b.py",
            "observedMs": 300_000,
            "tests": [
                {"nodeid": "x/b.py::t", "observedMs": 100_000},
                {"nodeid": "x/b.py::u", "observedMs": 50_000},
            ],
        },
    ],
}


def attributes(told):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in told.items()
    ]


def span(name, start, end, told, **more):
    times = {"startTimeUnixNano": f"{start + 1}000000000", "endTimeUnixNano": f"{end + 1}000000000"}
    return {
        "name": name,
        "spanId": f"{name}{start}",
        "attributes": attributes(told),
        **times,
        **more,
    }


def ran(test, start, end, outcome="passed"):
    told = {"ci.span.kind": "test", "test.nodeid": test, "test.outcome": outcome}
    return span("pytest.test", start, end, told, parentSpanId="ci.command100")


RESOURCE = {
    "buildkite.pipeline.slug": "ci",
    "buildkite.build.number": 7,
    "buildkite.job.label": "Unit",
    "buildkite.agent.queue": "gpu_1_queue",
}
SPANS = [
    ran("a.py::u", 150, 190, "failed"),
    *[ran("a.py::t", 110, 150)] * 2,
    span("ci.command", 100, 200, {"ci.command.label": "pytest a.py"}),
    span("ci.command", 200, 230, {"ci.command.label": "python example.py"}),
    span("buildkite.job", 0, 235, {}),
]
EXPORT = {
    "resourceSpans": [
        {"resource": {"attributes": attributes(RESOURCE)}, "scopeSpans": [{"spans": SPANS}]}
    ]
}


def log(*lines):
    return "".join(f"\x1b_bk;t={1_770_000_000_000 + at * 1000}\x07{text}\r\n" for at, text in lines)


LINES = (
    (0, "~~~ Preparing working directory"),
    (20, "~~~ Running plugin docker command hook"),
    (21, "--- :docker: Pulling image"),
    (100, "+++ :test_tube: Command (1/3): pip install extra"),
    (130, "+++ :test_tube: Command (2/3): pytest -v -s a.py"),
    (135, "\x1b[1m===== test session starts =====\x1b[0m"),
    (140, "a.py::test_x[a b] INFO loading"),
    (150, "--- a section that a test opens"),
    (199, "\x1b[32mPASSED\x1b[0m"),
    (200, "a.py::test_y FAILED                  [ 66%]"),
    (230, "a.py::test_z SKIPPED (no GPU)        [100%]"),
    (231, "===== FAILURES ====="),
    (231, "a.py::test_z is named in a traceback"),
    (232, "FAILED a.py::test_y - assert 1 == 2"),
    (240, "+++ :test_tube: Command (3/3): python example.py"),
    (300, "~~~ Uploading artifacts"),
    (305, "done"),
)
LOG = log(*LINES)


def test_a_table_gives_shared_setups_and_outcomes(read):
    rows = read("t.csv", TABLE, step="Unit")
    assert rows["outcome"].to_list() == ["passed", "skipped"]
    assert rows["shared"].to_list()[0] == [
        {"name": "m[x=1]", "seconds": 2.5},
        {"name": "db", "seconds": 3},
    ]
    assert rows.select("step", "file").rows() == [("Unit", "a.py"), ("Unit", "b.py")]


def test_a_test_that_a_table_repeats_is_not_counted_twice(ci, write):
    ci.add(write("t.csv", [{"test": "a.py::t", "seconds": time} for time in (10, 30, 11)]))
    assert ci.plan("tests", shards=1).to_dict()["machine_seconds"] == 11


def test_importing_again_changes_nothing(ci, write):
    for _ in range(2):
        ci.add(write("t.csv", TABLE))
    assert select(ci, "SELECT count(*), count(DISTINCT build) FROM tests").row(0) == (2, 1)


@pytest.mark.parametrize("content", [DURATIONS, json.dumps([["a.py::t", 1.5], ["b.py::u", 2]])])
def test_durations_are_known_by_their_content(read, content):
    rows = read("times.json", content)
    assert rows.select("test", "seconds").rows() == [("a.py::t", 1.5), ("b.py::u", 2)]


def test_a_vllm_reply_finds_its_step_by_key_and_gives_the_setup(ci, write):
    jobs = [{"pipeline": "ci", "step": "Unit Tests", "duration_seconds": 530}]
    ci.add(write("reply.json", REPLY), write("jobs.csv", jobs))
    plan = ci.plan("Unit Tests", shards=2).to_dict()
    shards = sorted((s["seconds"], s["tests"]) for s in plan["shards"])
    assert shards == [(330, ["x/a.py", "x/b.py::u"]), (380, ["x/b.py::t"])]


def test_spans_give_tests_commands_and_setup(ci, read, write):
    rows = read("spans.json", EXPORT)
    assert rows.select("pipeline", "build", "step", "queue").unique().rows() == [
        ("ci", "7", "Unit", "gpu_1_queue")
    ]
    assert rows.select("command", "test", "seconds", "outcome").rows() == [
        ("pytest a.py", "a.py::t", 40, "passed"),
        ("pytest a.py", "a.py::u", 40, "failed"),
        ("pytest a.py", "(setup)", 20, None),
        ("python example.py", "python example.py", 30, "passed"),
        (None, "(setup)", 105, None),
    ]


def test_namesakes_of_two_suites_or_files_are_two_tests(read):
    spans = [
        span("t", start, end, {"test.case.name": "works", "test.suite.name": suite})
        for suite, start, end in (("S1", 0, 10), ("S2", 10, 110))
    ]
    table = "test,file,seconds\nworks,S1,10\nworks,S2,100\n"
    export = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    for rows in (read("spans.json", export), read("t.csv", table)):
        assert rows.select("test", "seconds").rows() == [("S1::works", 10), ("S2::works", 100)]


@pytest.mark.parametrize("content", [LOG, json.dumps({"url": "", "content": LOG})])
def test_a_log_times_each_test_and_command_and_the_setup(read, content):
    assert read("job.log", content).select(
        "kind", "test", "seconds", "outcome", "message"
    ).rows() == [
        ("setup", "(setup)", 30, None, None),
        ("test", "a.py::test_x[a b]", 60, "passed", None),
        ("test", "a.py::test_y", 30, "failed", "assert 1 == 2"),
        ("test", "a.py::test_z", 1, "skipped", None),
        ("setup", "(setup)", 19, None, None),
        ("command", "python example.py", 60, "passed", None),
        ("setup", "(setup)", 105, None, None),
    ]


def test_a_log_alone_is_enough_to_plan_and_to_price_a_command(ci, write):
    ci.add(write("job.log", LOG), step="Unit")
    plan = ci.plan("unit", shards=1).to_dict()
    assert (plan["wall_seconds"], plan["setup_seconds"]) == approx((305, 154))
    for command, seconds in (("pytest -v -s a.py", 110), ("pip install extra", 30)):
        assert ci.drop("unit", command).to_dict()["saved"]["wall_seconds"] == approx(seconds)


def test_a_log_that_stops_early_is_known_to_be_a_part(ci, write):
    ci.add(write("job.log", log(*LINES[:8])), step="Unit")
    assert "2 of 3 commands" in ci.plan("unit", shards=1).to_dict()["warnings"][0]
    assert select(ci, "SELECT outcome FROM tests WHERE kind = 'test'").item() == "failed"


def test_workers_and_printed_durations_time_tests_too(read):
    content = log(
        (0, "~~~ Running commands"),
        (10, "a.py::t"),
        (10, "a.py::u"),
        (14, "[gw1] [ 33%] PASSED a.py::u"),
        (14, "a.py::v"),
        (20, "[gw0] [ 66%] PASSED a.py::t"),
        (25, "[gw1] [100%] PASSED a.py::v"),
        (25, "===== slowest durations ====="),
        (25, "9.25s call     a.py::t"),
        (25, "0.50s setup    a.py::t"),
    )
    rows = read("job.log", content).filter(kind="test")
    assert dict(rows.select("test", "seconds").rows()) == {
        "a.py::t": 9.75,
        "a.py::u": 4,
        "a.py::v": 11,
    }


def test_a_known_jobs_log_fills_in_its_setup_and_nothing_else(ci, write, tmp_path):
    where = {"pipeline": "ci", "build": "7", "step": "Unit", "queue": "q", "shard": 2}
    ci.add(write("jobs.csv", [{**where, "shards": 3, "duration_seconds": 310}]))
    files = [open_file(write(n, c), tmp_path) for n, c in (("a.log", LOG), ("b.txt", "other"))]
    ci._space.add([timings.of_job(files, where | {"attempt": 1})])
    jobs = ci.sql("SELECT shards, state, duration_seconds, setup_seconds FROM jobs")
    assert jobs.frame().rows() == [(3, "passed", 310, 154)]
    assert select(ci, "SELECT DISTINCT shard FROM tests").item() == 2


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("t.csv", "test,seconds\na,1\nb,-2\n", "t.csv, row 3: seconds must be"),
        ("t.csv", "test,seconds\n,1\n", "row 2: the test is blank"),
        ("t.csv", "test,seconds\na,1\nTotal,1\n", "row 3: this is a row of totals"),
        ("t.csv", "test,seconds,shared\na,1,db=1|model\n", "row 2: shared must be name=seconds"),
        ("t.csv", "test,outcome\na,maybe\n", "row 2: outcome must be one of"),
        ("t.csv", "test,step,time\na,b,1\n", "no column seconds or outcome"),
        (".test_durations", '{"a.py::t": "slow"}', "a.py::t must be a number"),
        (".test_durations", '{"a.py::t": NaN}', "a.py::t must be a number"),
        (".test_durations", '{"a.py::t": 1,\n', "line 2: it is cut off"),
        (".test_durations", "[" * 100_000, "nested too deeply"),
        (
            "r.json",
            '{"stepKey": "s", "files": [{"observedMs": 1}]}',
            'r.json, files 1: it has no "f',
        ),
        ("s.json", '{"resourceSpans": 3}', "resourceSpans must be a list"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_its_place_and_cause(read, name, content, said):
    with pytest.raises(ExplorerError, match=said):
        read(name, content)


@pytest.mark.parametrize(
    "sample", [TABLE, DURATIONS, JUNIT, json.dumps(REPLY), json.dumps(EXPORT), LOG], ids=range(6)
)
def test_damaged_input_is_read_or_refused_and_never_crashes(read, sample):
    rng = random.Random(len(sample))
    noise = ['"', "<", "{", "[", "]", ",", "\n", "-", "9" * 20, "null", "\\ud800", "é", "=", ""]
    for _ in range(60):
        start = rng.randrange(len(sample))
        damaged = sample[:start] + rng.choice(noise) + sample[start + rng.choice((0, 1, 4, 30)) :]
        with suppress(ExplorerError):
            rows = read("file", damaged)
            assert not rows["test"].has_nulls() and (rows["seconds"] >= 0).all()


def test_a_packed_file_is_decoded_too(read):
    rows = read("times.json.gz", gzip.compress(b'{"a.py::t\xe9": 1}'))
    assert rows["test"].to_list() == ["a.py::té"]


def test_knapsacks_report_times_files_and_single_examples(read):
    rows = read("report.json", {"./spec/a_spec.rb": 9, "spec/b_spec.rb[1:2]": 0.5})
    assert rows.select("test", "file", "kind", "seconds").rows() == [
        ("spec/a_spec.rb", "spec/a_spec.rb", "file", 9),
        ("spec/b_spec.rb[1:2]", "spec/b_spec.rb", "test", 0.5),
    ]


def test_a_rerun_in_a_table_needs_the_fixtures_of_its_first_try(read):
    rows = read("t.csv", "test,seconds,outcome,shared\nt,4,failed,db=9\nt,5,passed,\n")
    assert rows.select("outcome", "seconds", "rerun_seconds", "shared").rows() == [
        ("flaky", 5, 4, [{"name": "db", "seconds": 9}])
    ]
