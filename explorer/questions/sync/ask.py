"""From the arguments and the store to the result."""

import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.questions.sync.result import Synced
from explorer.questions.workspace import Workspace
from explorer.render import words
from explorer.render.result import Result
from explorer.store import synced

if TYPE_CHECKING:
    from explorer.providers.reports import Extras
    from explorer.providers.services import Access
    from explorer.providers.syncing import Tally

SERVICES = ("buildkite", "github", "gitlab", "clickhouse")
WORKERS = 8
MAX_WORKERS = 32
PROGRESS_SECONDS = 2.0
Say = Callable[[str], None]


def answer(
    space: Workspace,
    service: str,
    target: str,
    *,
    since: str | date | None = None,
    api_url: str | None = None,
    junit: bool = False,
    logs: bool = False,
    tests: str | None = None,
    pipeline: str | None = None,
    workers: int = WORKERS,
    progress: Say | bool = True,
) -> Result:
    name = one_of(service, SERVICES, "service")
    for flag, is_given, owners in (
        ("--junit", junit, SERVICES[:3]),
        ("--logs", logs, ("buildkite",)),
        ("--tests", tests is not None, ("clickhouse",)),
        ("--pipeline", pipeline is not None, ("clickhouse",)),
    ):
        if is_given and name not in owners:
            raise ExplorerError(f"{flag} is for {words.listed(owners)}, not {name}.")
    if not 1 <= workers <= MAX_WORKERS:
        raise ExplorerError(f"--workers must be from 1 to {MAX_WORKERS}; got {workers}.")
    start = None if since is None else _moment(since)
    say = progress if callable(progress) else _to_stderr if progress else lambda line: None
    if name == "clickhouse":
        return _from_clickhouse(space, target, tests, pipeline, start, api_url, say)
    from explorer.providers import services
    from explorer.providers.reports import Extras

    access = services.Access.to(services.SERVICES[name], target, api_url)
    return _from_service(space, access, Extras(junit, logs), start, workers, say)


def _to_stderr(line: str) -> None:
    print(words.one_line(line), file=sys.stderr, flush=True)


def _moment(since: str | date) -> datetime:
    from explorer.providers.bookmark import BEGINNING
    from explorer.providers.replies import in_utc

    text = str(since).strip()
    with suppress(ValueError, OverflowError):
        return max(BEGINNING, in_utc(datetime.fromisoformat(text.upper())))
    with suppress(ExplorerError, ValueError, OverflowError):
        # Days and weeks may go past the year that a duration is limited to.
        days = {"d": 1, "w": 7}.get(text[-1:].lower())
        age = timedelta(float(text[:-1]) * days) if days else timedelta(0, parse_duration(text))
        if age > timedelta(0) and text[-1].isalpha():
            return max(BEGINNING, in_utc(datetime.now(UTC)) - age)
    raise ExplorerError(
        f'--since must be a date such as 2026-03-11, or an age such as 30d or 12h; got "{since}".'
    )


def _marks(space: Workspace, names: list[str]) -> dict[str, str]:
    with space.store.read() as con:
        return synced.marks(con, names)


def _from_service(
    space: Workspace,
    access: "Access",
    extras: "Extras",
    since: datetime | None,
    workers: int,
    say: Say,
) -> Result:
    from explorer.providers import syncing
    from explorer.providers.buildkite import sync as buildkite
    from explorer.providers.client import Client
    from explorer.providers.github import sync as github
    from explorer.providers.gitlab import sync as gitlab
    from explorer.providers.limits import Gate

    feeds: dict[str, Callable[[Client, Extras], syncing.Feed]]
    feeds = {"Buildkite": buildkite.Feed, "GitHub": github.Feed, "GitLab": gitlab.Feed}
    tally, said_at = syncing.Tally(), time.monotonic()
    notices: list[str] = []  # from other threads, which may not draw in the app

    def tick() -> None:
        nonlocal said_at
        if notices or time.monotonic() - said_at > PROGRESS_SECONDS:
            said_at = time.monotonic()
            done = f"{words.plural(tally.builds, 'build')} stored"
            requests = words.plural(client.requests, "request")
            if not gate.is_shut or notices:
                say(notices.pop(0) if notices else f"{access.target}: {done}, {requests}.")

    gate = Gate(access.service.name, workers, access.per_minute, notices.append)
    shelf = syncing.Shelf(lambda names: _marks(space, names), lambda batch: space.add([batch]))
    with closing(Client(access, gate)) as client:
        feed = feeds[access.service.name](client, extras)
        try:
            syncing.Walk(feed, client, shelf, extras.names, tally, tick).run(since)
        except (ExplorerError, OSError) as error:
            raise ExplorerError(f"{error}{_kept(tally)}") from None
        except KeyboardInterrupt:
            say(f"Stopped.{_kept(tally)}")
            raise
    return _result(space, access, extras, tally)


def _kept(tally: "Tally") -> str:
    kept = f" The store keeps the {words.plural(tally.builds, 'build')} fetched so far"
    return f"{kept}; sync again to go on from there." if tally.builds else ""


def _result(space: Workspace, access: "Access", extras: "Extras", tally: "Tally") -> Result:
    from explorer.providers.bookmark import BEGINNING

    source = f"{access.target} on {access.service.name}"
    window = f" since {words.day(tally.since)}" if tally.since > BEGINNING else ""
    notes = [f"Stored as {words.listed(sorted(tally.pipelines))}."] * bool(tally.pipelines)
    if window:
        notes.append(f"It covers the builds{window}. An earlier --since goes further back.")
    notes += words.billing(filter(None, tally.queues), space.prices())
    warnings = []
    if tally.gone:
        warnings.append(f"{words.plural(tally.gone, 'listed build')} could no longer be found.")
    if extras.unread:
        unread = words.plural(extras.unread, "file")
        warnings.append(f"{unread} could not be read, such as {extras.causes[0]}")
    elif extras.names and tally.jobs and not tally.tests:
        warnings.append("No test report was found in these builds.")
    nothing = f"Nothing has changed in {source} since the last sync."
    if tally.is_first:
        nothing = f"{source} has no builds{window}, so nothing was stored."
    counts = {"builds": tally.builds, "jobs": tally.jobs, "tests": tally.tests}
    where = f"from {source} into {space.name}"
    return Synced("Synced", counts, where, tuple(notes), nothing, tuple(warnings))


def _from_clickhouse(
    space: Workspace,
    jobs: str,
    tests: str | None,
    pipeline: str | None,
    since: datetime | None,
    api_url: str | None,
    say: Say,
) -> Result:
    from explorer.providers.clickhouse import sync as clickhouse

    request = clickhouse.Request(jobs, tests, pipeline, since)
    with clickhouse.connected(api_url) as server:
        added = space.add(
            clickhouse.batches(server, request, lambda names: _marks(space, names), say)
        )
    window = f" since {words.day(since)}" if since else ""
    nothing = f"ClickHouse has no new jobs{window}, so nothing was stored."
    return Synced("Synced", asdict(added), f"from ClickHouse into {space.name}", (), nothing)
