"""CPU time of a first `advise` for each goal: `python benchmarks/advise.py STORE [PIPELINE]`."""

import sys
import time

import explorer


def main(store: str, pipeline: str | None = None) -> None:
    for goal in ("cost", "time"):
        ci, began = explorer.open(store), time.process_time()
        rows = ci.advise(goal=goal, pipeline=pipeline).frame().height
        print(f"{goal}: {rows} rows in {time.process_time() - began:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
