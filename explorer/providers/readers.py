"""Which reader takes a file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from explorer.core.shapes import Batch, Defaults
from explorer.formats import exported, job_table, timings
from explorer.formats.files import File
from explorer.providers.buildkite import replies as buildkite
from explorer.providers.github import replies as github
from explorer.providers.gitlab import replies as gitlab


class Format(Protocol):
    """What a source module offers."""

    NAME: str

    def recognises(self, file: File) -> bool: ...

    def read(self, files: Sequence[File], defaults: Defaults) -> Iterator[Batch]: ...


# The first that recognises a file reads it.
FORMATS: tuple[Format, ...] = (
    exported,
    github,
    gitlab,
    timings,
    buildkite,
    job_table,
)


def read(files: Iterable[File], defaults: Defaults) -> Iterator[Batch]:
    """Every file's batches. Files of one format are read together, which is quicker."""
    groups: dict[int, list[File]] = {}
    for file in files:
        groups.setdefault(_format_of(file), []).append(file)
    for index, group in groups.items():
        yield from FORMATS[index].read(group, defaults)


def _format_of(file: File) -> int:
    for index, source in enumerate(FORMATS):
        if source.recognises(file):
            return index
    if "\0" in file.head[:200] or "\ufffd" in file.head[:200]:
        raise file.error("not UTF-8 text or Parquet. From a spreadsheet, save it as CSV UTF-8.")
    known = "; ".join(source.NAME for source in FORMATS)
    raise file.error(f"not a format that can be imported, or cut off. The formats are: {known}.")
