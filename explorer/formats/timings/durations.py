"""pytest-split's .test_durations: each node id with its seconds."""

import re

import polars as pl

from explorer.formats import documents
from explorer.formats.files import File
from explorer.formats.timings import run

# Early versions of pytest-split wrote a list of pairs.
_START = re.compile(r'\s*(\{|\[\s*\[)\s*"(?:[^"\\]|\\.)*?(::|\.py")')


def recognises(file: File) -> bool:
    is_named = file.name.lower().removesuffix(".gz").endswith("test_durations")
    return is_named or _START.match(file.head[:2000]) is not None


def rows(file: File) -> pl.LazyFrame:
    found = []
    for document in documents.documents(file):
        try:
            times = dict(document)
        except (TypeError, ValueError):
            raise file.error("it must map each test's id to its seconds.") from None
        for name, value in times.items():
            if (test := documents.text(name)) is None:
                raise file.error("a test's id is blank.")
            found.append({"test": test, "seconds": documents.seconds(file, value, test)})
    return run.frame(found)
