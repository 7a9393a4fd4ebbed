"""`ci-explorer --help`, beside importing DuckDB and Polars. Run: python benchmarks/start_up.py."""

import sys

from measure import CLI, once, typical

ROUNDS = 15

if __name__ == "__main__":
    libraries = (sys.executable, "-c", "import duckdb, polars")
    costs = [(once(*libraries), once(*CLI, "--help")) for _ in range(ROUNDS)]
    bare, ours = (typical(list(each)).seconds for each in zip(*costs, strict=True))
    print(
        f"import duckdb, polars  {bare * 1000:.0f} ms\nci-explorer --help     {ours * 1000:.0f} ms"
    )
    print(f"ratio                  {ours / bare:.2f}")
