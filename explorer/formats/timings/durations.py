"""pytest-split's .test_durations: each node id with its seconds."""

import re

import polars as pl

from explorer.formats.documents import documents
from explorer.formats.files import File
from explorer.formats.timings import run

# Early versions of pytest-split wrote a list of pairs.
_START = re.compile(r'\s*(\{|\[\s*\[)\s*"(?:[^"\\]|\\.)*?(::|\.py")')


def recognises(file: File) -> bool:
    is_named = file.name.lower().removesuffix(".gz").endswith("test_durations")
    return is_named or _START.match(file.head[:2000]) is not None


def rows(file: File) -> pl.LazyFrame:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import Seconds, parsed, text

    found = []
    for document in documents(file):
        try:
            times = dict(document)
        except (TypeError, ValueError):
            raise file.error("it must map each test's id to its seconds.") from None
        if not all(isinstance(name, str) and name.strip() for name in times):
            raise file.error("a test's id is blank, or not text.")
        times = {text(name): value for name, value in times.items()}
        for test, seconds in parsed(dict[str, Seconds], times, file.name).items():
            found.append({"test": test, "seconds": seconds})
    return run.frame(found)
