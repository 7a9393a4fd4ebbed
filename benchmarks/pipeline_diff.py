"""A diff of two 200-step pipelines, against parsing their YAML with PyYAML's pure-Python loader.

Run: python benchmarks/pipeline_diff.py [STEPS]
Times are CPU seconds; the target is a ratio of 2 or less.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import yaml

import explorer
from explorer.definitions import reach, shell, targets

ROUNDS = 7
STEPS_A_FILE = 10


def write_side(top: Path, count: int, edited: float) -> None:
    """Steps of about the size of vLLM's. A share `edited` is moved, cut, renamed or removed."""
    rng, jobs = random.Random(1), top / ".buildkite/jobs"
    jobs.mkdir(parents=True)
    config = {"job_dirs": [".buildkite/jobs"], "run_all_patterns": ["csrc/", "setup.py"]}
    (jobs.parent / "ci_config.yaml").write_text(yaml.safe_dump(config))
    image = {"label": "Image", "key": "image-build", "commands": ["docker build ."]}
    (jobs / "image.yaml").write_text(yaml.safe_dump({"steps": [image]}))
    steps = []
    for index in range(count - 1):
        commands = [f"pytest -v -s area{index}/test_{part}.py -m 'not slow'" for part in "abc"]
        step = {
            "label": f"Area {index}",
            "key": f"area-{index}",
            "timeout_in_minutes": 30,
            "source_file_dependencies": [f"src/{index % 20}/", f"tests/area{index}"],
            "commands": commands,
        }
        edits = [{"device": "h200_18gb"}, {"commands": commands[1:]}, {"key": f"new-{index}"}, None]
        luck, edit = rng.random(), rng.choice(edits)
        if luck >= edited or edit:
            steps.append(step | edit if edit and luck < edited else step)
    for first in range(0, len(steps), STEPS_A_FILE):
        group = {"depends_on": ["image-build"], "steps": steps[first : first + STEPS_A_FILE]}
        (jobs / f"{first}.yaml").write_text(yaml.safe_dump(group))


def write_jobs(path: Path, count: int) -> None:
    rows = (
        f"{build},Area {index},gpu_1_queue,{600 + 7 * index + build}"
        for build in range(1, 11)
        for index in range(count - 1)
    )
    path.write_text("\n".join(["build,step,queue,duration_seconds", *rows]))


def seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        shell.calls.cache_clear()
        targets.targets.cache_clear()
        targets.parts_of.cache_clear()
        reach.share_kept.cache_clear()
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    return median(times)


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        write_side(top / "old", count, 0)
        write_side(top / "new", count, 0.3)
        write_jobs(top / "jobs.csv", count)
        empty, filled = explorer.open(top / "none.duckdb"), explorer.open(top / "jobs.duckdb")
        filled.add(top / "jobs.csv")
        files = list(top.rglob("*.yaml"))
        parse = seconds(lambda: [yaml.load(file.read_text(), yaml.SafeLoader) for file in files])
        print(f"{count} steps a side; pure-Python parse: {parse:.3f} s")
        for label, ci in (("no store", empty), ("priced from a store", filled)):
            took = seconds(lambda ci=ci: ci.diff(top / "old", top / "new").json())
            print(f"diff to JSON, {label}: {took:.3f} s, ratio {took / parse:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
