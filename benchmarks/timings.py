"""Importing test timings and planning from them, through the command line.

Run: python benchmarks/timings.py [TESTS] [RUNS]. Each run reports every test of one step.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import CLI, once


def run(label: str, *arguments: object) -> None:
    print(f"{label:<24}{once(*CLI, *arguments)}")


def write(folder: Path, tests: int, runs: int) -> None:
    row = pl.int_range(tests * runs)
    test = row % tests
    pl.LazyFrame().select(
        build=row // tests + 1,
        test=pl.format("tests/test_{}.py::test_it[{}]", test // 50, test),
        seconds=(test * 7_919 % 1_000 + row % 7) / 100,
        shared=pl.format("model{}=60", test // 50 % 40),
    ).sink_csv(folder / "tests.csv")
    with (folder / "report.xml").open("w") as report:
        report.write('<testsuite name="pytest">')
        for n in range(tests):
            report.write(f'<testcase classname="tests.test_{n // 50}" name="t{n}" time="1.5"/>')
        report.write("</testsuite>")


def main() -> None:
    tests, runs = map(int, [*sys.argv[1:], *("100000", "7")[len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, tests, runs)
        store = ("--store", folder / "store.duckdb")
        print(f"{tests:,} tests, {runs} runs")
        run("import one JUnit report", "import", folder / "report.xml", "--step", "junit", *store)
        run("import all runs as CSV", "import", folder / "tests.csv", "--step", "unit", *store)
        run("plan, 8 shards", "plan", "unit", "--shards", "8", "--json", *store)
        run("shards, 1 to 8", "shards", "unit", "--json", *store)


if __name__ == "__main__":
    main()
