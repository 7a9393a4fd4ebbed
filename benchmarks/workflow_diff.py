"""A diff of two repositories of 200 workflows with 20 jobs each, against parsing their YAML.

Run: python benchmarks/workflow_diff.py [WORKFLOWS]
Times are CPU seconds, each of a first run; the target is 3 times PyYAML's pure-Python loader.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import yaml

import explorer

JOBS, BUILDS = 20, 5
EDITED_EVERY = 10  # so many workflows

HEAD = """\
name: w{workflow}
on:
  push: {{branches: [main]}}
  pull_request: {{paths: ["area{workflow}/**"]}}
jobs:
"""
JOB = """\
  job{job}:
    runs-on: {runner}
    timeout-minutes: 30
{more}    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{{{ matrix.python || '3.13' }}}}
      - name: Install
        run: pip install -e area{workflow}
      - name: Test
        run: pytest area{workflow}/part{job}
"""
NEEDS = "    needs: job0\n    if: github.event_name == 'push' || !github.event.pull_request.draft\n"
MATRIX = "    strategy:\n      matrix:\n        python: [{pythons}]\n"


def has_matrix(job: int) -> bool:
    return job % 5 == 4


def write_side(top: Path, count: int, *, is_edited: bool) -> None:
    """An edited workflow has a Python version more, and one job on another runner."""
    folder = top / ".github/workflows"
    folder.mkdir(parents=True)
    for workflow in range(count):
        edits = is_edited and workflow % EDITED_EVERY == 0
        pythons = '"3.12", "3.13", "3.14"' if edits else '"3.12", "3.13"'
        text = HEAD.format(workflow=workflow)
        for job in range(JOBS):
            more = MATRIX.format(pythons=pythons) if has_matrix(job) else NEEDS if job else ""
            runner = "ubuntu-24.04-arm" if edits and job == 1 else "ubuntu-latest"
            text += JOB.format(workflow=workflow, job=job, runner=runner, more=more)
        (folder / f"w{workflow}.yml").write_text(text)


def write_jobs(path: Path, count: int) -> None:
    names = [
        f"job{job}{suffix}"
        for job in range(JOBS)
        for suffix in ((" (3.12)", " (3.13)") if has_matrix(job) else ("",))
    ]
    rows = (
        f"w{workflow},{build},{datetime(2026, 1, 1) + timedelta(build)},push,{name},"
        f"ubuntu-latest,{300 + 7 * index + build}"
        for workflow in range(count)
        for build in range(1, BUILDS + 1)
        for index, name in enumerate(names)
    )
    path.write_text(
        "\n".join(["pipeline,build,created_at,event,step,queue,duration_seconds", *rows])
    )


def seconds(run: Callable[[], object]) -> float:
    began = time.process_time()
    run()
    return time.process_time() - began


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        write_side(top / "old", count, is_edited=False)
        write_side(top / "new", count, is_edited=True)
        write_jobs(top / "jobs.csv", count)
        empty, filled = explorer.open(top / "none.duckdb"), explorer.open(top / "jobs.duckdb")
        filled.add(top / "jobs.csv")
        texts = [file.read_text() for file in top.rglob("*.yml")]
        parse = seconds(lambda: [yaml.load(text, yaml.SafeLoader) for text in texts])
        in_c = seconds(lambda: [yaml.load(text, yaml.CSafeLoader) for text in texts])
        print(f"{count} workflows a side; parse: {parse:.2f} s, or {in_c:.2f} s with libyaml")
        for label, ci in (("no store", empty), ("priced from a store", filled)):
            took = seconds(lambda ci=ci: ci.diff(top / "old", top / "new").json())
            ratios = f"{took / parse:.2f} and {took / in_c:.1f}"
            print(f"diff to JSON, {label}: {took:.2f} s, ratios {ratios}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
