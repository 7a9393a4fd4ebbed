"""pytest-split's .test_durations and Knapsack's report: each test, or file, with its seconds."""

import re

import polars as pl

from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.timings import run

# Early versions of pytest-split wrote a list of pairs.
_START = re.compile(r'\s*(\{|\[\s*\[)\s*"(?:[^"\\]|\\.)*?(::|\.py")')
_TEST_FILE = r"\.(?:rb|feature|[cm]?[jt]sx?|php|exs)"
_KNAPSACK_START = re.compile(rf'\s*\{{\s*"[^"]+{_TEST_FILE}(\[[\d:]+\])?"\s*:\s*[-\d]')
_KNAPSACK_KEY = re.compile(rf"(?:\./)?((.+{_TEST_FILE})(\[[\d:]+\])?)")


def recognises(file: File) -> bool:
    is_named = file.name.lower().removesuffix(".gz").endswith("test_durations")
    return is_named or any(start.match(file.head[:2000]) for start in (_START, _KNAPSACK_START))


def rows(file: File) -> pl.LazyFrame:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import Seconds, parsed, text

    found = []
    for document in file.documents():
        try:
            times = dict(document)
        except (TypeError, ValueError):
            raise file.error("it must map each test's id to its seconds.") from None
        if not all(isinstance(name, str) and name.strip() for name in times):
            raise file.error("a test's id is blank, or not text.")
        times = {text(name): value for name, value in times.items()}
        for test, seconds in parsed(dict[str, Seconds], times, file.name).items():
            found.append({**_named(test), "seconds": seconds})
    return run.frame(found)


def _named(key: str) -> Row:
    """Knapsack times a whole file or, as `file[1:2]`, one of RSpec's examples."""
    if "::" in key or not (found := _KNAPSACK_KEY.fullmatch(key)):
        return {"test": key}
    return {"test": found[1], "file": found[2], "kind": "test" if found[3] else "file"}
