"""The store under faults: kills at random moments, a full disk, and writers among readers.

Run: python benchmarks/faults.py [FOLDER]. The disk is filled only if a FOLDER on a small file
system of its own is given, such as a 30 MB tmpfs.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CLI, once
from scale import JOBS, JOBS_A_BUILD, write

import explorer

KILLS = 50
BUILDS = 200
EACH = BUILDS * JOBS_A_BUILD
SMALL_DISK_BYTES = 200 * 10**6


def batch(folder: Path, number: int) -> Path:
    return write(JOBS, number * BUILDS, (number + 1) * BUILDS, folder / f"{number}.parquet")


def imports_in(store: Path) -> int:
    """How many imports the store holds. It must open, and hold no part of one."""
    query = "SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM builds)"
    jobs, builds = explorer.open(store).sql(query).frame().row(0)
    assert jobs % EACH == 0 and jobs == builds * JOBS_A_BUILD, (jobs, builds)
    return int(jobs // EACH)


def kills(folder: Path) -> None:
    rng, store = random.Random(0), folder / "killed.duckdb"
    whole = once(*CLI, "import", batch(folder, 0), "--store", store).seconds
    outcomes: Counter[str] = Counter()
    while outcomes.total() < KILLS:
        before = imports_in(store)
        process = subprocess.Popen(
            [*CLI, "import", batch(folder, before), "--store", store],
            stdout=subprocess.DEVNULL,
        )
        time.sleep(whole * rng.uniform(0.5, 1.0))  # the first half only reads the file
        process.kill()
        if process.wait():  # otherwise it finished first
            outcomes["all kept" if imports_in(store) > before else "nothing kept"] += 1
    print(f"{KILLS} kills: {dict(outcomes)}")


def crowd(folder: Path) -> None:
    store = folder / "crowded.duckdb"
    files = [batch(folder, number) for number in range(7)]
    once(*CLI, "import", files[0], "--store", store)
    with ThreadPoolExecutor(2) as writers, ThreadPoolExecutor(4) as readers:
        work = [writers.submit(once, *CLI, "import", file, "--store", store) for file in files[1:]]
        seen: list[int] = []
        while not all(each.done() for each in work):
            seen += readers.map(imports_in, [store] * 4)
    assert all(each.result() for each in work) and imports_in(store) == len(files)
    print(f"2 writers and 4 readers: {len(seen)} reads saw {sorted(set(seen))} whole imports")


def full_disk(folder: Path, disk: Path) -> None:
    assert shutil.disk_usage(disk).total < SMALL_DISK_BYTES, "give a small file system"
    store, ballast = disk / "full.duckdb", disk / "ballast"
    once(*CLI, "import", batch(folder, 0), "--store", store)
    codes = []
    for room in (0, 10_000, 300_000, 1_000_000, 3_000_000, 6_000_000, 12_000_000):
        before = imports_in(store)
        ballast.write_bytes(bytes(shutil.disk_usage(disk).free - room))
        command = [*CLI, "import", batch(folder, before), "--store", store]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in ran.stderr, ran.stderr
        assert imports_in(store) == before + (ran.returncode == 0), ran.stderr
        codes.append(ran.returncode)
        ballast.unlink()
    print(f"full disk, with 0 to 12 MB of room: exit codes {codes}, each true to the store")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:]:
            full_disk(Path(scratch), Path(sys.argv[1]))
        crowd(Path(scratch))
        kills(Path(scratch))
