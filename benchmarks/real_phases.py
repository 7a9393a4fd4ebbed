"""A real job of an install and a test suite, predicted through the API and then run that way.

    python benchmarks/real_phases.py

Each job installs networkx from PyPI into an empty folder, compiling it, and runs a part of its
suite. Three plain runs are the history. The job is then run with two workers and in shards, one
after another. It needs two idle cores and about six minutes.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import explorer

PACKAGE = "networkx==3.6.1"
TESTS = [f"networkx/algorithms/{part}" for part in ("community", "flow", "tree")]
QUEUE = "local-2-cores"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


def timed(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True)
    if done.returncode:
        sys.exit(done.stdout.decode()[-2000:] + done.stderr.decode()[-2000:])
    return time.perf_counter() - started


def job(work: Path, *flags: str) -> dict[str, float]:
    """The seconds of each phase."""
    target = work / "packages"
    shutil.rmtree(target, ignore_errors=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", f"--target={target}", PACKAGE]
    pytest = [sys.executable, "-m", "pytest", "-q", "--rootdir=.", *TESTS, *flags]
    return {"phase_install": timed(install, work), "phase_tests": timed(pytest, target)}


def report(change: str, predicted: dict[str, float], jobs: list[float]) -> None:
    cells = [change]
    for key, actual in (("wall_seconds", max(jobs)), ("machine_seconds", sum(jobs))):
        cells += [f"{actual:.1f}", f"{predicted[key]:.1f} ({predicted[key] / actual - 1:+.1%})"]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        ci = explorer.open(work / "store.duckdb")
        job(work, "--collect-only")  # so that no timed run downloads
        for build in (1, 2, 3):
            phases = job(work, f"--ci-record={work / 'tests.csv'}")
            row = {"duration_seconds": sum(phases.values()), **phases}
            with (work / "job.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("step", *row), ("suite", *row.values())])
            ci.add(work / "job.csv", work / "tests.csv", step="suite", queue=QUEUE, build=build)
            print(f"Run {build}:", {name: round(seconds, 1) for name, seconds in phases.items()})

        print("| Change | Wall time | Predicted | Machine time | Predicted |")
        print("| --- | --: | --: | --: | --: |")
        for workers in (1, 2):
            predicted = ci.shards("suite", shards=1, workers=workers).to_dict()["shown"]
            flags = [f"-n{workers}"] if workers > 1 else []
            report(f"Workers: {workers}", predicted, [sum(job(work, *flags).values())])
        for count in (2, 4):
            plan = ci.plan("suite", shards=count)
            flag = f"--ci-plan={plan.save(work / 'plan.json')}"
            jobs = [job(work, flag, f"--ci-shard={shard}") for shard in range(1, count + 1)]
            report(f"Shards: {count}", plan.to_dict(), [sum(each.values()) for each in jobs])


if __name__ == "__main__":
    main()
