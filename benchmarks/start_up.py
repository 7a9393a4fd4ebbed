"""Start-up beside importing DuckDB and Polars.

Run: python benchmarks/start_up.py [STEP [OPTION]...], where the arguments are those of `shards`:
    python benchmarks/start_up.py "Kernels MoE Test" --pipeline ci --store vllm.duckdb
"""

import os
import sys
from statistics import median

from measure import CLI, once

ROUNDS = int(os.environ.get("ROUNDS", "15"))
LIBRARIES = "import duckdb, polars"

if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once
    commands = {LIBRARIES: (sys.executable, "-c", LIBRARIES), "--help": (*CLI, "--help")}
    if sys.argv[1:]:
        commands["shards"] = (*CLI, "shards", *sys.argv[1:])
    # The commands take turns, so that a busy moment hits them alike. The first round warms up.
    _, *rounds = [{name: once(*run) for name, run in commands.items()} for _ in range(ROUNDS + 1)]
    wall = {name: median(each[name].seconds for each in rounds) for name in commands}
    cpu = {name: median(each[name].cpu_seconds for each in rounds) for name in commands}
    for name in commands:
        print(
            f"{name:22} wall {wall[name] * 1000:5.0f} ms ({wall[name] / wall[LIBRARIES]:.2f} times)"
            f"   CPU {cpu[name] * 1000:5.0f} ms ({cpu[name] / cpu[LIBRARIES]:.2f} times)"
        )
