import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from explorer import ExplorerError
from explorer.formats import timings
from explorer.formats.files import open_file
from explorer.formats.timings.commands import phase_name
from tests.stores import select

START = 1_770_000_000


@pytest.fixture
def logged(write, tmp_path):
    """logged(content) gives the job's setup, and its phases as tuples."""

    def logged(content):
        file = open_file(write("job.log", content), tmp_path)
        [job] = timings.of_job([file], {"step": "Unit"}).jobs.to_dicts()
        return job["setup_seconds"], [tuple(phase.values()) for phase in job["phases"]]

    return logged


def buildkite(*lines):
    return "".join(f"\x1b_bk;t={(START + at) * 1000}\x07{text}\r\n" for at, text in lines)


def gitlab(*lines, stamped=False):
    """A line that starts with > opens a section, and one that starts with < ends it."""
    written = []
    for at, text in lines:
        if edge := {">": "start", "<": "end"}.get(text[0]):
            text = f"section_{edge}:{START + at}:{text[1:]}\r\x1b[0K"
        if stamped:
            text = f"{datetime.fromtimestamp(START + at, UTC):%Y-%m-%dT%H:%M:%S.%fZ} 00O {text}"
        written.append(text if edge == "end" and not stamped else text + "\n")
    return "".join(written)


BUILDKITE = buildkite(
    (0, "~~~ Preparing working directory"),
    (30, "~~~ Running global pre-command hook"),
    (30, "--- :key: Fetching secrets"),
    (90, "~~~ Running commands"),
    (90, "--- :hammer: Compile 5f1a5b85"),
    (690, "+++ Tests (2/4)"),
    (700, "--- FAIL: TestPay (0.30s)"),
    (700, "--- a/want.txt"),
    (1490, "~~~ Uploading artifacts"),
    (1500, "done"),
)


def test_buildkites_sections_are_phases_and_the_agents_are_setup(logged):
    assert logged(BUILDKITE) == (
        100,
        [
            ("Preparing working directory", 30, True),
            ("Fetching secrets", 60, True),
            ("Compile *", 600, False),
            ("Tests", 800, False),
            ("Uploading artifacts", 10, True),
        ],
    )


def test_a_phase_of_timed_tests_leaves_their_collection_to_the_setup(logged):
    content = buildkite(
        (0, "+++ Command (1/2): pip install extra"),
        (30, "+++ Command (2/2): pytest -v a.py --shard-id=1 --num-shards=2"),
        (50, "a.py::t PASSED"),
        (150, "===== 1 passed in 100s ====="),
    )
    assert logged(content) == (
        50,
        [("pip install extra", 30, True), ("pytest -v a.py", 100, False)],
    )


GITLAB = (
    (0, "Running with gitlab-runner"),
    (0, ">get_sources"),
    (20, "<get_sources"),
    (20, ">step_script"),
    (20, "\x1b[32;1m$ npm ci\x1b[0;m"),
    (80, ">compile[collapsed=true]"),
    (80, "\x1b[32;1m$ make\x1b[0;m"),
    (380, "<compile"),
    (380, "\x1b[32;1m$ npx jest --shard=$CI_NODE_INDEX/$CI_NODE_TOTAL\x1b[0;m"),
    (880, "<step_script"),
    (880, ">upload_artifacts_on_failure"),
    (885, "<upload_artifacts_on_failure"),
)


def test_gitlabs_time_goes_to_the_innermost_section(logged):
    assert logged(gitlab(*GITLAB)) == (
        25,
        [
            ("get_sources", 20, True),
            ("step_script", 560, False),
            ("compile", 300, False),
            ("upload_artifacts", 5, True),
        ],
    )


def test_gitlabs_time_stamps_make_each_command_a_phase(logged):
    assert logged(gitlab(*GITLAB, stamped=True)) == (
        85,
        [
            ("get_sources", 20, True),
            ("npm ci", 60, True),
            ("compile", 300, False),
            ("npx jest", 500, False),
            ("upload_artifacts", 5, True),
        ],
    )


def test_a_marker_may_follow_output_but_a_traced_echo_is_none(logged):
    traced = rf"+ echo -e 'section_start:{START}:other\r\e[0K'"
    content = gitlab((0, ">step_script"), (0, traced)) + "100%" + gitlab((9, "<step_script"))
    assert logged(content) == (0, [("step_script", 9, False)])


def test_a_damaged_gitlab_log_is_read_or_refused(read):
    rng, sample = random.Random(1), gitlab(*GITLAB, stamped=True)
    for _ in range(40):
        start = rng.randrange(len(sample))
        damaged = sample[:start] + rng.choice(["9", "\n", ""]) + sample[start + rng.randrange(60) :]
        with suppress(ExplorerError):
            assert (read("job.log", damaged)["seconds"] >= 0).all()


def test_a_stamped_gitlab_log_times_pytests_tests(read):
    lines = [(0, ">step_script"), (0, "$ pytest -v"), (5, "a.py::t PASSED"), (9, "<step_script")]
    rows = read("job.log", gitlab(*lines, stamped=True)).filter(kind="test")
    assert rows.select("command", "test", "seconds").rows() == [("pytest -v", "a.py::t", 4)]


def test_sections_nested_without_end_are_refused(read):
    with pytest.raises(ExplorerError, match="nested more than 100 deep"):
        read("job.log", gitlab(*[(0, ">a")] * 101))


@pytest.mark.parametrize("seed", range(10))
def test_the_setup_and_the_other_phases_add_up_to_the_job(logged, seed):
    rng = random.Random(seed)
    texts = ["--- Build", "+++ Tests", "~~~ Running commands", "~~~ Uploading artifacts", "output"]
    texts += ["--- pip install a", "a.py::t PASSED", "===== 1 passed in 1s ====="]
    times = sorted(rng.sample(range(1, 1000), 20))
    lines = [(0, "~~~ Running commands"), *((at, rng.choice(texts)) for at in times)]
    setup, phases = logged(buildkite(*lines))
    assert setup + sum(seconds for _, seconds, in_setup in phases if not in_setup) == times[-1]
    assert sum(seconds for _, seconds, in_setup in phases if in_setup) <= setup


def test_the_spans_under_a_jobs_span_are_its_phases(logged):
    def span(name, start, end, parent=None, **more):
        times = {"startTimeUnixNano": (start + 1) * 10**9, "endTimeUnixNano": (end + 1) * 10**9}
        return {"name": name, "spanId": name, "parentSpanId": parent, **times, **more}

    label = {"key": "buildkite.job_label", "value": {"stringValue": "Unit"}}
    spans = [
        span("job", 0, 100, attributes=[label]),
        span("checkout", 0, 20, "job"),
        span("git fetch", 1, 19, "checkout"),
        span("command", 20, 100, "job"),
    ]
    export = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    assert logged(export) == (None, [("checkout", 20, False), ("command", 80, False)])


@pytest.mark.parametrize(
    "headings",
    [
        ("Tests", "Tests 1/4", ":rspec: Tests (2 of 4)", "Tests, shard 3", "Tests [shard 3/8]"),
        ("pytest a", "pytest a --splits 4 --group 2", "pytest a --shard-id=$$JOB --num-shards=3"),
        ("cargo nextest run", "cargo nextest run --partition hash:1/2"),
        ("Pulling ci:5f1a5b85", "Pulling ci:0123456789abcdef0123456789abcdef01234567"),
        ("Job 0198c1de-7a2b-4c3d-8e4f-a1b2c3d4e5f6", "Job 0198c1de-aaaa-4c3d-8e4f-a1b2c3d4e5f7"),
        ("Running 12 specs at 2026-03-01 10:00:00", "Running 131 specs at 2026-04-02 11:30:09"),
        ("rspec_1", "rspec_12"),
    ],
)
def test_a_phase_has_one_name_across_runs_and_shards(headings):
    assert len(set(map(phase_name, headings))) == 1


@pytest.mark.parametrize("heading", ["Python 3.11", "e2e", "pytest v1/test_fp8.py", "defaced"])
def test_versions_and_words_with_digits_stay(heading):
    assert phase_name(heading) == heading


def shard_jobs(write):
    job = {"pipeline": "ci", "build": 7, "step": "Unit", "queue": "q", "shards": 2}
    times = {1: 900, 2: 1503}
    return write("jobs.csv", [{**job, "shard": n, "duration_seconds": times[n]} for n in times])


@pytest.mark.parametrize("is_one_import", [True, False])
def test_an_imported_log_gives_its_phases_to_the_job_that_took_as_long(ci, write, is_one_import):
    paths = [shard_jobs(write), write("job.log", BUILDKITE)]
    if not is_one_import:
        ci.add(paths.pop(0))
    ci.add(*paths, pipeline="ci", build=7, step="Unit")
    query = "SELECT shard, duration_seconds, setup_seconds, len(phases) FROM jobs ORDER BY shard"
    assert select(ci, query).rows() == [(1, 900, None, None), (2, 1503, 100, 5)]


def test_a_log_of_no_stored_job_adds_none_and_says_so(ci, write):
    ci.add(shard_jobs(write))
    added = ci.add(write("job.log", BUILDKITE), pipeline="ci", build=8, step="Unit")
    assert 'No job of "Unit" in build 8 of ci' in added.to_dict()["warnings"][0]
    assert select(ci, "SELECT count(*) FROM jobs").item() == 2


def test_undo_takes_a_logs_phases_back(ci, write):
    ci.add(shard_jobs(write))
    ci.add(write("job.log", BUILDKITE), pipeline="ci", build=7, step="Unit")
    ci.undo(yes=True)
    assert select(ci, "SELECT count(*), count(phases) FROM jobs").row(0) == (2, 0)
