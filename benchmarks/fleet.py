"""CPU time and memory of sizing one pool over a month: `python -m benchmarks.fleet`."""

import sys
import tempfile
import time
from pathlib import Path

import explorer
from benchmarks.measure import once

MONTH, JOB_SECONDS, BUSY_SHARE = 30 * 86_400, 600, 0.85


def fill(store: str, jobs: int, kinds: int) -> None:
    """Synthetic jobs on agents of so many kinds, which all share one queue."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    arrivals = np.sort(random.uniform(0, MONTH, jobs)) + 1.77e9
    seconds, queues = random.exponential(JOB_SECONDS, jobs), random.integers(0, kinds + 1, jobs)
    free = np.zeros(round(jobs * JOB_SECONDS / MONTH / BUSY_SHARE))
    agents, starts = np.empty(jobs, int), np.empty(jobs)
    for job, queue in enumerate(queues):
        first, stride = (0, 1) if queue == kinds else (queue, kinds)
        agents[job] = first + stride * free[first::stride].argmin()
        starts[job] = max(arrivals[job], free[agents[job]])
        free[agents[job]] = starts[job] + seconds[job]
    moments = {"runnable_at": arrivals, "started_at": starts, "finished_at": starts + seconds}
    number = np.arange(jobs)
    table = pl.DataFrame({"build": number // 10, "step": number % 10, **moments}).with_columns(
        pl.from_epoch((pl.col(*moments) * 1000).cast(pl.Int64), "ms"),
        step=pl.format("step-{}", "step"),
        queue="queue-" + pl.Series(queues).cast(pl.String),
        agent="agent-" + pl.Series(agents).cast(pl.String),
    )
    table.write_csv(f"{store}.csv")
    explorer.open(store).add(f"{store}.csv")


def size(store: str) -> None:
    ci = explorer.open(store)
    import explorer.questions.fleet as _  # noqa: F401  (start-up is not part of the time)

    began = time.process_time()
    [pool] = ci.fleet(target_wait="30s").pools
    seconds = time.process_time() - began
    print(f"{pool.agents} agents, {pool.agents_needed} needed: {seconds:.2f} s", file=sys.stderr)


def main() -> None:
    own = (sys.executable, "-m", "benchmarks.fleet")
    with tempfile.TemporaryDirectory() as folder:
        for jobs, kinds in ((100_000, 1), (200_000, 1), (400_000, 1), (100_000, 4)):
            store = Path(folder) / f"{jobs}-{kinds}.duckdb"
            once(*own, store, jobs, kinds)
            print(f"{jobs:,} jobs, {kinds} kinds of agent: ", end="", file=sys.stderr, flush=True)
            cost = once(*own, store)
            print(f"  whole process {cost.cpu_seconds:.2f} s, {cost.peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [store, jobs, kinds]:
            fill(store, int(jobs), int(kinds))
        case [store]:
            size(store)
        case _:
            main()
