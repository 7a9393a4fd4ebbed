import json
import random
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import explorer
from explorer import ExplorerError, Scenario

MOVE = Scenario().move("a", "h200_18gb").move("b", "h200_18gb")


@pytest.fixture
def two_files(write, tmp_path):
    write(".buildkite/ci_config.yaml", "job_dirs: [.buildkite/jobs]")
    write(".buildkite/jobs/a b.yaml", "\ufeffsteps:\r\n- label: A")
    write(".buildkite/jobs/b.yaml", "steps:\n- label: B\n").chmod(0o755)
    return tmp_path


def contents(top):
    return {path: path.read_bytes() for path in (top / ".buildkite").rglob("*") if path.is_file()}


def test_writing_gives_what_git_makes_of_the_printed_patch(ci, two_files, git_apply):
    before, patch = contents(two_files), ci.apply(MOVE, two_files).patch
    assert contents(two_files) == before
    git_apply(patch)
    by_git = contents(two_files)
    for path, content in before.items():
        path.write_bytes(content)
    ci.apply(MOVE, two_files, write=True)
    assert contents(two_files) == by_git
    first, second = two_files / ".buildkite/jobs/a b.yaml", two_files / ".buildkite/jobs/b.yaml"
    assert by_git[first].decode() == "\ufeffsteps:\r\n- label: A\r\n  device: h200_18gb"
    assert second.stat().st_mode & 0o777 == 0o755
    assert ci.apply(MOVE, two_files).patch == ""


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_failed_write_leaves_every_file_as_it_was(ci, two_files, monkeypatch, method):
    before, real, calls = contents(two_files), getattr(Path, method), []

    def fails_the_second_time(path, argument):
        calls.append(path)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        return real(path, argument)

    monkeypatch.setattr(Path, method, fails_the_second_time)
    with pytest.raises(ExplorerError, match=r"b\.yaml: cannot write it: No space"):
        ci.apply(MOVE, two_files, write=True)
    assert contents(two_files) == before


def test_a_name_that_nothing_has_is_an_error(ci, two_files):
    with pytest.raises(ExplorerError, match='change 1: No step "ab"'):
        ci.apply(Scenario().remove("ab"), two_files)


def test_the_bundled_demo_is_not_written_to(ci):
    key = ci.steps("demo:before").to_dict()["steps"][-1]["key"]
    with pytest.raises(ExplorerError, match="cannot be written"):
        ci.apply(Scenario().remove(key), "demo:before", write=True)


QUEUES = {"buildkite": ("small", "large"), "vllm": ("h200_18gb", "h200_35gb")}
QUEUES["github"] = ("ubuntu-latest", "ubuntu-24.04-arm")
NAMES = ("unit", "api", "models", "e2e")


def define(write, dialect, folder):
    queue, runs = QUEUES[dialect][0], {name: f"pytest tests/{name}" for name in NAMES}
    if dialect == "github":
        jobs = [f"  {n}:\n    runs-on: {queue}\n    steps:\n    - run: {runs[n]}\n" for n in NAMES]
        write(f"{folder}/.github/workflows/ci.yml", "on: push\njobs:\n" + "".join(jobs))
        return
    where = f"device: {queue}" if dialect == "vllm" else f"agents: [queue={queue}]"
    steps = "steps:\n" + "".join(
        f"- label: {n}\n  {where}\n  commands: [{runs[n]}]\n" for n in NAMES
    )
    if dialect == "vllm":
        write(f"{folder}/.buildkite/ci_config.yaml", "job_dirs: [.buildkite/jobs]")
    write(f"{folder}/.buildkite/{'jobs/a.yaml' if dialect == 'vllm' else 'pipeline.yml'}", steps)


def fill(filled_once, write, queue):
    """Two of the steps have test timings."""
    draw = random.Random(1)
    tests = {name: [draw.randint(5, 90) for _ in range(24)] for name in NAMES}
    jobs = [
        {"build": build, "step": name, "queue": queue, "setup_seconds": 60}
        | {"duration_seconds": 60 + sum(times)}
        for build in (1, 2, 3)
        for name, times in tests.items()
    ]
    timings = [
        {"step": name, "test": f"tests/{name}/test_{n % 5}.py::test_{n}", "seconds": seconds}
        for name in NAMES[:2]
        for n, seconds in enumerate(tests[name])
    ]
    files = write("jobs.csv", jobs), write("tests.csv", timings)
    return filled_once(f"apply-{queue}", lambda empty: empty.add(*files, pipeline="ci"))


@pytest.mark.parametrize("dialect", QUEUES)
def test_diff_of_the_patched_definition_gives_the_figures_of_whatif(
    filled_once, write, tmp_path, dialect
):
    ci = fill(filled_once, write, QUEUES[dialect][0])
    define(write, dialect, "old")
    for seed in range(8):
        draw, lines = random.Random(seed), []
        names = draw.sample(NAMES, 3)
        for name in names:
            lines += ["[[change]]", f'step = "{name}"', f"shards = {draw.randint(2, 6)}"]
            if splitter := draw.choice([None, None, "hash", "chunks", "longest-first", "optimal"]):
                lines.append(f'splitter = "{splitter}"')
            if draw.random() < 0.4:
                lines.append(f'queue = "{QUEUES[dialect][1]}"')
            if draw.random() < 0.3:
                lines.append("workers = 2")
        scenario = Scenario.from_toml("\n".join(lines)).price(QUEUES[dialect][1], 1)
        if f'"{QUEUES[dialect][1]}"' not in "".join(lines):
            scenario = Scenario.from_toml("\n".join(lines))
        new = shutil.copytree(tmp_path / "old", tmp_path / f"new{seed}")
        result = ci.apply(scenario, new, write=True).to_dict()
        assert all(each["patched"] for each in result["by_hand"]) and not result["warnings"]
        expected = {
            row["step"]: row["step_wall_after_seconds"]
            for row in ci.whatif(scenario).to_dict()["rows"]
            if row["step"]
        }
        rows = ci.diff(tmp_path / "old", new).to_dict()["rows"]
        found = {row["key"].removeprefix("ci/"): row["after"]["wall_seconds"] for row in rows}
        assert found == pytest.approx(expected), scenario


def test_the_plan_that_whatif_priced_comes_with_the_patch(filled_once, write, tmp_path, git_apply):
    ci = fill(filled_once, write, "h200_18gb")
    define(write, "vllm", ".")
    git_apply(ci.apply(Scenario().shard("unit", 3), tmp_path).patch)
    assert (
        "--ci-plan=../.buildkite/plans/unit.json"
        in (tmp_path / ".buildkite/jobs/a.yaml").read_text()
    )
    written = json.loads((tmp_path / ".buildkite/plans/unit.json").read_text())["shards"]
    planned = ci.plan("unit", shards=3).to_dict()["shards"]
    assert [shard["tests"] for shard in written] == [shard["tests"] for shard in planned]


def test_a_tool_that_whatif_did_not_assume_is_warned_of(filled_once, write):
    ci = fill(filled_once, write, "default")
    flags = "--shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=1"
    path = write(
        "pipeline.yml", f"steps:\n- label: unit\n  parallelism: 1\n  command: pytest {flags}"
    )
    [warning] = ci.apply(Scenario().shard("unit", 4), path).to_dict()["warnings"]
    assert "of whatif" in warning and "by the hash splitter" in warning
    assert not ci.apply(Scenario().shard("unit", 4, splitter="hash"), path).to_dict()["warnings"]


def test_among_steps_that_look_alike_the_patch_shows_only_the_lines_that_change(ci, write):
    body = "  agents: {queue: a}\n  timeout: 5\n  retry: {automatic: true}\n  command: pytest\n"
    path = write("pipeline.yml", "steps:\n" + "".join(f"- key: s{n}\n{body}" for n in range(60)))
    patch = ci.apply(Scenario().shard("s*", 2), path).patch
    removed = {line for line in patch.splitlines() if line.startswith("- ")}
    assert removed == {"-  command: pytest"}


@pytest.mark.slow
def test_the_shards_of_a_patched_command_run_each_test_once(ci, write, tmp_path):
    pytest.importorskip("pytest_shard"), pytest.importorskip("pytest_split")
    write("test_a.py", "".join(f"def test_{n}(): pass\n" for n in range(12)))
    plugins = {"hash": "pytest_shard.pytest_shard", "chunks": "pytest_split.plugin"}
    for splitter, plugin in plugins.items():
        path = write("pipeline.yml", "steps:\n- key: t\n  command: python -m pytest -q\n")
        ci.apply(Scenario().shard("t", 2, splitter=splitter), path, write=True)
        command = path.read_text().partition("python")[2].strip().replace("$$", "$")
        ran = []
        for job in "01":
            env = {"BUILDKITE_PARALLEL_JOB": job, "BUILDKITE_PARALLEL_JOB_COUNT": "2"}
            env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            line = f"{sys.executable} {command} -rp -p {plugin} --assert=plain"
            out = subprocess.run(line, shell=True, cwd=tmp_path, env=env, capture_output=True)
            ran.append(re.findall(rb"PASSED \S+test_(\d+)", out.stdout))
        assert all(ran) and sorted(map(int, ran[0] + ran[1])) == list(range(12))


ODD = {
    ".buildkite/pipeline.yml": """
x: &x {agents: [queue=a], command: pytest}
steps:
- {key: a, <<: *x, if: build.tag == null}
- label: b {{matrix}}
  key: b
  agents:
    queue: q
  commands: [cd x, "pytest -n 2 -k 'é'", 'npx jest']
  matrix: {setup: [p, q], adjustments: [{with: r}]}
- wait: {key: w, depends_on: [b]}
- group: g
  depends_on: [{step: a}]
  steps:
  - key: c
    agents: queue=z
    parallelism: 2
    command: >
      pytest --shard-id $$BUILDKITE_PARALLEL_JOB
      --num-shards=2
""",
    ".github/workflows/ci.yml": """
on: [push, pull_request]
jobs:
  a: {runs-on: [self-hosted, x], if: true, steps: [{run: pytest}]}
  b:
    name: b ${{ matrix.os }} ${{ matrix.v }}
    needs: a
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [p, q]
        v: [1.10, "2"]
        include: [{os: r, v: 3}, {os: p, extra: 1}]
        exclude: [{os: q, v: "2"}]
    steps: [{run: jest}]
  c:
    needs: [a, b]
    runs-on: x
    strategy: {matrix: {shard: [1/2, 2/2]}}
    steps:
    - run: vitest --shard=${{ matrix.shard }}
    - {uses: actions/upload-artifact@v4, with: {path: x}}
""",
}
EDITS = (
    "shards = 3", "shards = 1", 'queue = "n"', "remove = true", "workers = 3", "timeout = 60",
    "needs = []", "max_parallel = 2", 'build_once = "jest"', "skip_drafts = true",
    "skip_duplicates = true", "cancel_superseded = true", 'paths = ["a/**"]',
    'only_on = ["nightly"]', 'only_on = ["default_branch", "merge_queue"]',
)  # fmt: skip


@pytest.mark.parametrize("file", ODD)
def test_any_edit_of_a_damaged_file_is_made_or_left_or_refused_cleanly(ci, write, tmp_path, file):
    patches = 0
    for seed in range(60):
        draw = random.Random(seed)
        words = re.split(r"(\w+)", ODD[file])
        for _ in range(draw.randint(0, 2)):
            words[draw.randrange(1, len(words), 2)] = draw.choice(
                ["", "[]", "{}", "[x]", "{a: b}", "1"]
            )
        path = write(file, "".join(words))
        try:
            names = [row["label"] for row in ci.steps(path).to_dict()["steps"]] or ["a"]
        except ExplorerError:
            continue
        lines = []
        for name in draw.sample(names, min(2, len(names))):
            target = f"step = {json.dumps(name)}\n{draw.choice(EDITS)}"
            if draw.random() < 0.15:
                target = f"add = {json.dumps(name + '9')}\nlike = {json.dumps(name)}"
            lines += ["[[change]]", target, 'on = "push"' if draw.random() < 0.2 else ""]
        try:
            patch = ci.apply(Scenario.from_toml("\n".join(lines)), path).patch
        except ExplorerError:
            continue
        if patch:
            subprocess.run(["git", "apply", "-"], input=patch.encode(), cwd=tmp_path, check=True)
            ci.steps(path)
            patches += 1
    assert patches > 10


@pytest.mark.parametrize(
    ("start", "name"),
    [(".", "repo"), (".", "repo/ci/other.yml"), ("repo", "."), ("repo/ci", "other.yml")],
)
def test_the_next_command_compares_the_edit_from_anywhere(cli, tmp_path, monkeypatch, start, name):
    for path in (tmp_path / "repo/.buildkite/pipeline.yml", tmp_path / "repo/ci/other.yml"):
        path.parent.mkdir(parents=True)
        path.write_text(f"steps:\n  - label: a\n    command: make {path.stem}\n")
    monkeypatch.chdir(tmp_path / start)
    ci = explorer.open()
    assert not ci.apply(Scenario().timeout("a", "9m"), name, write=True).next_command
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], cwd=tmp_path / "repo", check=True)
    said = ci.apply(Scenario().timeout("a", "5m"), name, write=True).next_command
    [row] = cli(*shlex.split(said)[1:], "--json").json["rows"]
    assert row["fields"] == {"timeout_seconds": {"before": 540, "after": 300}}
