"""The files in the folders, archives and workbooks that a user gives."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import polars as pl

from explorer.core.errors import ExplorerError, one_of
from explorer.formats import files
from explorer.formats.cells import DATE_ORDERS
from explorer.formats.files import EmptyFileError, File, new_file, open_file

# In a folder or an archive, any other file is passed over.
DATA_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"),
    *(".xml", ".log", ".test_durations"),
)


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
                from explorer.formats import workbook  # openpyxl is slow to import

                yield from workbook.sheets(archive, sum(member.file_size for member in members))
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
