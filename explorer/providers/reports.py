"""Test reports and logs, fetched for the jobs of a build."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from explorer.core.errors import ExplorerError
from explorer.formats import timings
from explorer.formats.batches import BuildRows, Row
from explorer.formats.files import File, extracted, new_file, open_file
from explorer.providers.client import (
    EXPIRED,
    DeniedError,
    HttpError,
    MissingError,
    UnavailableError,
)
from explorer.providers.rate_limiter import RateLimitError
from explorer.providers.source import BuildSource

MAX_DOWNLOAD_BYTES = 200 * 10**6
MAX_UNPACKED_BYTES = 500 * 10**6
MAX_UNAVAILABLE = 3  # of one build's files; the rest are left for the next sync
LINK_TRIES = 3

T = TypeVar("T")


@dataclass(frozen=True)
class BuildReports:
    """One build's downloads. A missing or broken one must not hold up the sync for ever."""

    source: BuildSource
    build: BuildRows
    folder: Path

    @contextmanager
    def passing_over(self, name: str) -> Iterator[None]:
        """What fails within it is a warning, unless the token or the rate limit is at fault."""
        try:
            yield
        except (DeniedError, RateLimitError):
            raise
        except HttpError as error:
            self.skip(name, error.cause, is_for_later=isinstance(error, UnavailableError))
        except ExplorerError as error:
            self.source.run.unread.append(str(error))

    def skip(self, name: str, cause: str, *, is_for_later: bool = False) -> None:
        self.source.run.unread.append(f"build {self.build.row['build']}, {name}: {cause}.")
        if is_for_later:
            self.build.unavailable_files.append(name)

    def listed(self, schema: type[T], path: str, key: str | None = None) -> list[T]:
        with self.passing_over("its list of artifacts"), suppress(MissingError):
            return self.source.client.items(schema, path, key=key)
        return []

    def download(self, path: str, name: str) -> list[File]:
        if len(self.build.unavailable_files) >= MAX_UNAVAILABLE:
            self.skip(name, "not asked for, since others failed", is_for_later=True)
            return []
        target = new_file(self.folder)
        with self.passing_over(name):
            with target.open("wb") as body:
                self._download(path, body)
            return self.opened(target, name)
        return []

    def _download(self, path: str, body: IO[bytes], tries: int = LINK_TRIES) -> None:
        """It redirects to a signed link, which soon expires. The API then signs another."""
        try:
            self.source.client.download(path, body, MAX_DOWNLOAD_BYTES)
        except UnavailableError as error:
            if error.status not in EXPIRED or tries == 1:
                raise
            self._download(path, body, tries - 1)

    def opened(self, path: Path, name: str) -> list[File]:
        if path.stat().st_size:
            with self.passing_over(name):
                return [open_file(path, self.folder, f"build {self.build.row['build']}, {name}")]
        return []

    def unzipped(self, archive: File) -> list[File]:
        """Its XML files."""
        with self.passing_over(archive.name), archive.as_zip() as packed:
            found = [m for m in packed.infolist() if m.filename.lower().endswith(".xml")]
            if sum(member.file_size for member in found) > MAX_UNPACKED_BYTES:
                raise archive.error("it unpacks to more than the limit.")
            paths = {extracted(packed, member, self.folder): member.filename for member in found}
            return [file for path, name in paths.items() for file in self.opened(path, name)]
        return []

    def add(self, job: Row, files: Sequence[File], *, tests: bool = True) -> bool:
        """Give the job what the files say. Whether they held tests."""
        with self.passing_over(job["job"]):
            found = timings.of_job(files, job)
            rows = None if found.tests is None else found.tests.lazy().collect()
            if found.jobs is not None:
                told = found.jobs.lazy().collect().row(0, named=True)
                job |= {c: told[c] for c in ("setup_seconds", "phases") if told.get(c) is not None}
            if tests and rows is not None and not rows.is_empty():
                self.build.tests.append(rows)
                return True
        return False


@contextmanager
def reports_of(source: BuildSource, build: BuildRows) -> Iterator[BuildReports]:
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
        yield BuildReports(source, build, Path(folder))
