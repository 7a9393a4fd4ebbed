"""The files in the folders, archives and workbooks that a user gives."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import polars as pl

from explorer.core.errors import ExplorerError, one_of
from explorer.formats import files, job_table
from explorer.formats.cells import DATE_ORDERS
from explorer.formats.files import EmptyFileError, File, new_file, open_file
from explorer.formats.tables import MAX_COLUMNS

# In a folder or an archive, any other file is passed over.
DATA_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"),
    *(".xml", ".log", ".test_durations"),
)

MAX_WORKBOOK_BYTES = 200 * 10**6  # unpacked
MAX_SHEET_ROWS = 1_048_576  # Excel's own


class Inputs:
    """Opens each file as it is reached, and remembers what was passed over."""

    def __init__(
        self, sources: list[tuple[object, str]], scratch: Path, date_order: str | None = None
    ) -> None:
        """A source is a path, a file's bytes or a data frame, with the name that messages use."""
        self._sources = sources
        self._scratch = scratch
        self._date_order = date_order and one_of(date_order, DATE_ORDERS, "date order")
        self._taken: list[File] = []
        self.unread_files: list[str] = []
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[File]:
        for source, name in self._sources:
            path = source if isinstance(source, Path) else self._saved(source, name)
            taken, unread = len(self._taken), len(self.unread_files)
            is_folder = path.is_dir()
            for file in self._in_folder(path) if is_folder else self._in_file(path, name):
                self._taken.append(replace(file, date_order=self._date_order))
                yield self._taken[-1]
            if len(self._taken) == taken:
                held = ", ".join(self.unread_files[unread : unread + 3]) or "nothing"
                raise ExplorerError(
                    f"{name}: nothing in it is in a format that can be imported. It holds {held}."
                )

    def _saved(self, source: Any, name: str) -> Path:
        path = new_file(self._scratch)
        if isinstance(source, bytes | memoryview):
            path.write_bytes(source)
            return path
        try:
            if hasattr(source, "reset_index") and any(source.index.names):
                source = source.reset_index()  # pandas may hold a column there
            pl.DataFrame(source).write_parquet(path)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise ExplorerError(f"{name}: cannot read it: {error}") from None
        return path

    def pass_over(self, file: File, cause: str | None) -> None:
        """Test runners leave other XML and logs beside their reports, so those get no warning."""
        name, head = file.name.lower().removesuffix(".gz"), file.head.lstrip()
        if not name.endswith(".log") and file.is_json:
            for _ in file.documents():  # a file that was cut off is refused, not passed over
                pass
        self._taken.pop()
        self.unread_files.append(file.name)
        if not name.endswith(".log") and not (head.startswith("<") and ">" in head):
            cause = cause or "not a format that can be imported."
            self.warnings.append(f"{file.name} was passed over: {cause}")

    def unread_columns(self) -> list[str]:
        return list(dict.fromkeys(name for file in self._taken for name in file.unread_columns))

    def _in_folder(self, folder: Path) -> Iterator[File]:
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if path.is_file() and not _is_hidden(path.relative_to(folder))
        ]
        # An archive beside other files is most often what they were unpacked from.
        wanted = {
            path
            for path in paths
            if path.name.lower().removesuffix(".gz").endswith((*DATA_SUFFIXES, ".xlsx"))
        } or {path for path in paths if path.suffix.lower() == ".zip"}
        if not wanted:
            suffixes = ", ".join((*DATA_SUFFIXES, ".xlsx", ".zip"))
            raise ExplorerError(f"{folder}: the folder has no file ending in {suffixes}.")
        for path in paths:
            if path in wanted:
                yield from self._in_file(path, str(path), is_found=True)
            else:
                self.unread_files.append(str(path))

    def _in_file(self, path: Path, name: str, *, is_found: bool = False) -> Iterator[File]:
        if file := self._open(path, name, is_found=is_found):
            yield from self._in_archive(file) if file.is_zip else [file]

    def _open(self, path: Path, name: str, *, is_found: bool) -> File | None:
        try:
            return open_file(path, self._scratch, name, is_found=is_found)
        except EmptyFileError as error:
            if not is_found:
                raise
            self.unread_files.append(name)
            self.warnings.append(f"{error} It was passed over.")
            return None

    def _in_archive(self, archive: File) -> Iterator[File]:
        with archive.as_zip() as packed:
            members = [member for member in packed.infolist() if not member.is_dir()]
            if "xl/workbook.xml" in packed.namelist():
                yield from _sheets(archive, sum(member.file_size for member in members))
                return
            wanted = []
            for member in sorted(members, key=lambda member: member.filename):
                if _is_hidden(PurePosixPath(member.filename)):
                    continue
                if member.filename.lower().endswith(DATA_SUFFIXES):
                    wanted.append(member)
                else:
                    self.unread_files.append(f"{archive.name}/{member.filename}")
            files.check_unpacked(sum(each.file_size for each in wanted), archive.path, archive.name)
            for member in wanted:
                path = files.extracted(packed, member, self._scratch)
                if file := self._open(path, f"{archive.name}/{member.filename}", is_found=True):
                    yield file


def _is_hidden(path: PurePath) -> bool:
    """In a hidden folder, or left by macOS or Excel beside a real file."""
    in_hidden_folder = any(part.startswith(".") and part != ".." for part in path.parts[:-1])
    return in_hidden_folder or path.name.startswith(("._", "~$", ".DS_Store"))


def _sheets(book: File, unpacked_bytes: int) -> list[File]:
    """The visible sheets that are not empty, each as a CSV file with the same row numbers."""
    import openpyxl  # it is slow to import

    if unpacked_bytes > (limit := min(MAX_WORKBOOK_BYTES, files.unpacked_limit(book.path))):
        raise book.error(f"it unpacks to more than {limit // 10**6} MB. Save the table as CSV.")
    saved = {}
    try:
        # openpyxl warns of each style and extension that it passes over.
        with book.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs write a wrong size
                    saved[sheet.title] = path = new_file(book.scratch, ".csv")
                    with path.open("w", encoding="utf-8", newline="") as text:
                        csv.writer(text).writerows(_cells(sheet.iter_rows(values_only=True)))
    except Exception as error:  # openpyxl has no error class of its own for a bad file
        raise book.error(f"cannot read the workbook: {error}.") from None
    opened = []
    for title, path in saved.items():
        name = book.name if len(saved) == 1 else f"{book.name}, sheet {title}"
        is_found = book.is_found or len(saved) > 1
        try:
            opened.append(open_file(path, book.scratch, name, is_found=is_found))
        except EmptyFileError:
            continue
    for file in [file for file in opened if job_table.recognises(file)][1:]:
        file.warn("it was imported too. If it only sums up another sheet, undo this and hide it.")
    return opened


def _cells(rows: Iterable[tuple[object, ...]]) -> Iterable[list[object]]:
    """A workbook leaves out a row's last cells if they are empty, which a CSV file must not."""
    width = 0
    for number, row in enumerate(rows):
        if number >= MAX_SHEET_ROWS:
            raise ValueError(f"a sheet has over {MAX_SHEET_ROWS:,} rows")
        cells = [_value(cell) for cell in row[:MAX_COLUMNS]]
        while cells and cells[-1] is None:
            cells.pop()
        width = max(width, len(cells))
        yield cells + [None] * (width - len(cells)) if cells else []


def _value(cell: object) -> object:
    return f"{cell.total_seconds()}s" if isinstance(cell, timedelta) else cell
