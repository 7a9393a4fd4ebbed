"""Which reader takes a file."""

from collections.abc import Iterable, Iterator

from explorer.core.shapes import Batch, Defaults
from explorer.formats import exported, job_table, timings
from explorer.formats.files import File, Format
from explorer.providers import registry


def read(files: Iterable[File], defaults: Defaults) -> Iterator[Batch]:
    """Every file's batches. Files of one format are read together, which is quicker."""
    # The first that recognises a file reads it. A table of jobs needs the least, so it is last.
    formats: list[Format] = [exported, timings, *registry.formats(), job_table]
    groups: dict[Format, list[File]] = {}
    for file in files:
        groups.setdefault(_format_of(file, formats), []).append(file)
    for reader, group in groups.items():
        yield from reader.read(group, defaults)
        yield Batch(warnings=[warning for file in group for warning in file.warnings])


def _format_of(file: File, formats: list[Format]) -> Format:
    for reader in formats:
        if reader.recognises(file):
            return reader
    if "\0" in file.head[:200] or "\ufffd" in file.head[:200]:
        raise file.error("not UTF-8 text or Parquet. From a spreadsheet, save it as CSV UTF-8.")
    known = "; ".join(reader.NAME for reader in formats)
    raise file.error(f"not a format that can be imported, or cut off. The formats are: {known}.")
