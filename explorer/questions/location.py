"""Which store is meant. Finding out loads no heavy library."""

import os
from pathlib import Path

DEFAULT_STORE = "ci-explorer.duckdb"
STORE_VARIABLE = "CI_EXPLORER_STORE"


def store_path(given: str | Path | None) -> Path:
    return Path(given or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE).expanduser()


def is_named(given: str | Path | None) -> bool:
    return bool(given or os.environ.get(STORE_VARIABLE))


def falls_back_on_demo(given: str | Path | None) -> bool:
    """Whether no store was named, and the default one does not exist yet."""
    return not (is_named(given) or Path(DEFAULT_STORE).exists())
