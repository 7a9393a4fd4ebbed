"""History that a project keeps in ClickHouse, read through ClickHouse's own client."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from explorer.core.errors import ExplorerError
from explorer.core.moments import now
from explorer.core.shapes import Batch, Defaults
from explorer.formats import cells, job_table, tables
from explorer.formats.files import File, open_file
from explorer.formats.timings import table as test_table
from explorer.formats.timings.run import batch
from explorer.providers.access import checked_url
from explorer.providers.clickhouse import queries as sql
from explorer.providers.registry import Service
from explorer.providers.sync_run import BEGINNING, SyncRun, first_since

OVERLAP = timedelta(days=3)  # read again by the next sync, for retries and late rows


def sync(service: Service, run: SyncRun) -> None:
    """Store the jobs and the tests in one write."""
    run.reaches_back_to = run.since or BEGINNING
    with _connected(service, run.api_url) as server:
        run.add(_batches(server, run))


@dataclass(frozen=True)
class Server:
    client: Any
    host: str
    folder: Path

    def table(
        self, text: str, name: str, known: Mapping[str, cells.Cell], *needed: tuple[str, ...]
    ) -> sql.SourceTable:
        """It must have a column of each group that is `needed`."""
        relation = sql.relation(text)
        types = {column: kind for column, kind, *_ in self._rows(f"DESCRIBE TABLE {relation}")}
        table = sql.SourceTable.of(relation, types, known)
        for choice in needed:
            if table.columns.keys().isdisjoint(choice):
                raise ExplorerError(
                    f"ClickHouse's {name} have no column {' or '.join(choice)}. Give a query that "
                    f"names one: SELECT ... AS {choice[0]}."
                )
        return table

    def _rows(self, query: str) -> list[list[Any]]:
        return json.loads(self.client.raw_query(query, fmt="JSONCompact"))["data"]

    def newest(self, jobs: sql.SourceTable) -> datetime | None:
        # Rows with neither a build nor its time are told apart only by all the rows before them.
        if not jobs.time or jobs.columns.keys().isdisjoint({"build", "created_at"}):
            return None
        [[last]] = self._rows(f"SELECT max(_{jobs.time}) FROM {jobs.rows()}")
        return datetime.fromisoformat(last) if last else None

    def fetch(self, query: str, name: str) -> File | None:
        """The rows as a Parquet file, so that they never have to fit in memory. None for none."""
        path = self.folder / f"{name}.parquet"
        with closing(self.client.raw_stream(query, fmt="Parquet")) as rows, path.open("wb") as out:
            shutil.copyfileobj(rows, out)
        try:
            count = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        except pl.exceptions.PolarsError:
            raise ExplorerError(f"ClickHouse broke off its {name}. Nothing was changed.") from None
        return open_file(path, self.folder, f"ClickHouse's {name}") if count else None


@contextmanager
def _connected(service: Service, api_url: str | None) -> Iterator[Server]:
    try:
        import clickhouse_connect
        from clickhouse_connect.driver.exceptions import ClickHouseError
        from urllib3.exceptions import HTTPError
    except ImportError:
        raise ExplorerError(
            "This needs ClickHouse's client: pip install 'ci-explorer[clickhouse]'."
        ) from None
    address = api_url or os.environ.get(service.url_variable)
    if not address:
        raise ExplorerError(
            f"Give ClickHouse's HTTP address with --api-url or in {service.url_variable}."
        )
    url, password = checked_url(address), os.environ.get(service.token_variables[0], "")
    try:
        client = clickhouse_connect.get_client(
            interface=url.scheme,
            host=url.host,
            port=url.port or (443 if url.scheme == "https" else 80),
            proxy_path=url.path.strip("/"),
            username=os.environ.get("CLICKHOUSE_USER") or "default",
            password=password,
            database=os.environ.get("CLICKHOUSE_DATABASE") or None,
        )
    except (ClickHouseError, HTTPError, OSError) as error:
        raise _explained(error, url.host, password) from None
    except (ValueError, TypeError, LookupError):
        raise ExplorerError(f"{url.host} does not answer as ClickHouse. Check --api-url.") from None
    try:
        with closing(client), tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
            yield Server(client, url.host, Path(folder))
    except (ClickHouseError, HTTPError, OSError, json.JSONDecodeError) as error:
        raise _explained(error, url.host, password) from None


def _explained(error: Exception, host: str, password: str) -> ExplorerError:
    said = str(error).replace(password, "***") if len(password) > 3 else str(error)
    if re.search(r"AUTHENTICATION_FAILED|REQUIRED_PASSWORD|code:? (516|194)\b", said, re.I):
        cause = "CLICKHOUSE_USER or CLICKHOUSE_PASSWORD is wrong"
    else:
        cause = " ".join(said.rpartition("DB::Exception:")[2].split())
        cause = re.split(r" \(version | \(for url |\.? [Ii]n scope ", cause)[0][:300].rstrip(".")
    return ExplorerError(f"ClickHouse at {host}: {cause}. Nothing was changed.")


def _batches(server: Server, run: SyncRun) -> Iterator[Batch]:
    needed: list[tuple[str, ...]] = [("step", "job"), ("duration_seconds", "started_at")]
    if run.since:
        needed.append(sql.TIMES)
    jobs, tests = server.table(run.target, "jobs", job_table.CELLS, *needed), None
    if run.tests is not None:
        known = {**test_table.CELLS, "position": cells.COUNT}
        tests = server.table(run.tests, "tests", known, ("test",), ("seconds", "outcome"))
    name = _setting(server.host, run)
    newest = run.settings(name).get(name)
    run.is_first = newest is None or run.since is not None
    low = run.since or (datetime.fromisoformat(newest) - OVERLAP if newest else None)
    last = server.newest(jobs)
    if low is None and last:
        low = run.reaches_back_to = first_since(last)
        run.is_default_since = True
    defaults = Defaults(pipeline=run.pipeline)
    run.say(f"Asking ClickHouse for the jobs{f' since {low:%Y-%m-%d %H:%M}' if low else ''}.")
    if file := server.fetch(sql.jobs_query(jobs, low), "jobs"):
        yield job_table.from_rows(file, tables.read(file, job_table.CELLS), defaults)
        yield Batch(warnings=file.warnings)
        # A --since after the last sync leaves a gap, which the next one must still read.
        if last and not (newest and low and low.isoformat() > newest):
            yield Batch(settings={name: min(last, now()).isoformat()})
    if tests:
        run.say("Asking ClickHouse for the tests.")
        if file := server.fetch(sql.tests_query(tests, jobs, low), "tests"):
            yield batch([test_table.rows(file)], defaults, [file])
            yield Batch(warnings=file.warnings)


def _setting(host: str, run: SyncRun) -> str:
    """The name that the time of the newest job is saved under.

    The query itself is not kept, since it may hold a password for a table function. Stores hold
    digests of exactly this text, so a change to it makes their next sync read everything again.
    """
    asked = (
        f"Request(jobs={run.target!r}, tests={run.tests!r}, pipeline={run.pipeline!r}, since=None)"
    )
    return f"sync ClickHouse {host} {hashlib.sha256(asked.encode()).hexdigest()[:16]}"
