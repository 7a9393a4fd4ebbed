"""Fetching history from a CI service."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from explorer.core.errors import ExplorerError, one_of
from explorer.core.moments import parse_moment
from explorer.definitions.trees import git
from explorer.providers.registry import RestService, Service, services
from explorer.providers.sync_run import BEGINNING, SyncRun
from explorer.questions.data import Counts
from explorer.questions.options import ApiUrl, Moment, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import words
from explorer.render.result import Result
from explorer.render.rows import About

MAX_WORKERS = 32

_URL = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^/\s]+@)?(?P<host>[\w.-]+)(?::\d+/|[:/])(?P<path>[^?#\s]+)\S*"
)


class PartlySyncedError(ExplorerError):
    """A sync failed after it had stored some builds."""


class Synced(Counts):
    has_more: Annotated[bool, About("Whether it left builds for the next sync.")]
    sampled_from: Annotated[
        int | None, About("The service's count of builds, if the store has only a sample.")
    ]


@question("history", card=False, writes=True)
def sync(
    space: Workspace,
    service: Annotated[
        str | None,
        Option("github, gitlab, buildkite, clickhouse, or a URL. Default: the git remote's."),
    ] = None,
    target: Annotated[
        str | None, Option("OWNER/REPO, GROUP/PROJECT, ORG/PIPELINE, a URL, or a table.")
    ] = None,
    *,
    since: Annotated[
        Moment | None, Option("2026-03-11, or an age. A first sync takes 30d.", "DATE")
    ] = None,
    api_url: ApiUrl = None,
    junit: Annotated[bool, Option("Also fetch JUnit reports.")] = False,
    logs: Annotated[bool, Option("Also read job logs. For buildkite and gitlab.")] = False,
    tests: Annotated[str | None, Option("ClickHouse's table or query of tests.", "TABLE")] = None,
    pipeline: Annotated[str | None, Option("Of ClickHouse's rows that name none.", "NAME")] = None,
    max_builds: Annotated[int | None, Option("Stop after so many new builds.", "N")] = None,
    workers: Annotated[int, Option("Requests at a time, up to 32.", "N")] = 8,
    progress: Callable[[str], None] | bool = True,
) -> Result[Synced]:
    """Fetch new and changed builds from a CI service.

    A first sync takes 30 days. Tokens come from the environment: GITHUB_TOKEN, GITLAB_TOKEN,
    BUILDKITE_API_TOKEN or CLICKHOUSE_PASSWORD.
    """

    def say(line: str) -> None:
        if callable(progress):
            progress(line)
        elif progress:
            print(words.one_line(line), file=sys.stderr, flush=True)

    name, target = locate(service, target, api_url)
    chosen = services()[name]
    start = None if since is None else max(BEGINNING, parse_moment(since, "--since"))
    _check_taken(
        name, junit=junit, logs=logs, tests=tests, pipeline=pipeline, max_builds=max_builds
    )
    if max_builds is not None and max_builds < 1:
        raise ExplorerError(f"--max-builds must be at least 1; got {max_builds}.")
    if not 1 <= workers <= MAX_WORKERS:
        raise ExplorerError(f"--workers must be from 1 to {MAX_WORKERS}; got {workers}.")
    reports = tuple(kind for kind, is_wanted in (("junit", junit), ("logs", logs)) if is_wanted)
    options = (target, start, api_url, workers, reports, tests, pipeline, max_builds)
    run = SyncRun(space.store, space.add, say, chosen.name, *options)
    try:
        with space.one_import(f"sync of {name} {words.shortened(words.one_line(target), 60)}"):
            resolve_name(chosen.sync)(chosen, run)
    except (ExplorerError, OSError) as error:
        kind = PartlySyncedError if run.stored["builds"] else ExplorerError
        raise kind(f"{error}{_kept(run)}") from None
    except KeyboardInterrupt:
        say(f"Stopped.{_kept(run)}")
        raise
    synced = Synced(**run.stored, has_more=run.has_more, sampled_from=run.counted or None)
    return Result(
        _headline(run, synced, space.name),
        synced,
        warnings=_warnings(run, synced),
        notes=[*_notes(run), *words.billing(run.queues, space.prices())],
        next_command=words.command("advise") if synced.builds else "",
    )


def offered_in_app() -> dict[str, Service]:
    return {name: service for name, service in services().items() if service.in_app}


def locate(service: str | None, target: str | None, api_url: str | None) -> tuple[str, str]:
    """The service's name on the command line, and the target there."""
    if service and target is None and _is_url(service):
        service, target = None, service
    name = None if service is None else one_of(service, services(), "service")
    if name and target is not None and not _is_url(target):
        return name, target
    if name and not isinstance(services()[name], RestService):
        raise ExplorerError(f"Name what to sync: ci-explorer sync {name} TABLE.")
    if not (url := _URL.fullmatch(target.strip() if target else _remote())):
        raise ExplorerError(f"That names no repository on a service. {_how(name)}")
    host, path = url["host"].lower().removeprefix("www."), url["path"].strip("/")
    path = path.removesuffix(".git")
    if name and any(host == other.site for each, other in services().items() if each != name):
        raise ExplorerError(f"A repository on {host} names nothing on {name}. {_how(name)}")
    for each, found in services().items():
        if name in (None, each) and isinstance(found, RestService):
            # The token must go only where its owner pointed it, so a URL never sets the API's.
            is_told = api_url and (name or each in host)
            if is_told or _serves(found, host):
                page = re.match(found.page_pattern, path)
                return each, page[0] if page else path
    raise ExplorerError(
        f"{host} is no known host of {name or 'a CI service'}. {_how(name)} If it is a "
        f"self-hosted GitHub or GitLab, add --api-url https://{host}."
    )


def _is_url(text: str) -> bool:
    sites = tuple(f"{service.site}/" for service in services().values())
    return text.strip().startswith(("https://", "http://", "ssh://", "git@", *sites))


def _remote() -> str:
    """In a fork's clone, the builds are upstream."""
    names = (git(Path(), "remote") or b"").decode(errors="replace").split()
    if not names:
        raise ExplorerError(f"This folder has no git remote to sync from. {_how(None)}")
    name = next((each for each in ("upstream", "origin") if each in names), names[0])
    return (git(Path(), "remote", "get-url", name) or b"").decode(errors="replace").strip()


def _serves(service: RestService, host: str) -> bool:
    told = (_URL.fullmatch(f"{address}/.") for address in service.told_urls())
    hosts = {url["host"] for url in told if url}
    return host in (service.site, f"ssh.{service.site}") or bool(hosts & {host, f"api.{host}"})


def _how(name: str | None) -> str:
    name = name or "github"
    return f"Name the service and its target: ci-explorer sync {name} {services()[name].target}."


def _check_taken(name: str, **options: object) -> None:
    for option, value in options.items():
        takers = [each for each, found in services().items() if option in found.options]
        if name not in takers and value not in (None, False):
            flag = option.replace("_", "-")
            raise ExplorerError(f"--{flag} is for {words.listed(takers)}, not {name}.")


def _kept(run: SyncRun) -> str:
    if not run.stored["builds"]:
        return ""
    builds = words.plural(run.stored["builds"], "build")
    return f" The store keeps the {builds} fetched so far; sync again to go on from there."


def _since(run: SyncRun) -> str:
    return f" since {words.day(run.reaches_back_to)}" if run.reaches_back_to > BEGINNING else ""


def _headline(run: SyncRun, counts: Counts, store: str) -> str:
    if counts.builds or counts.jobs or counts.tests:
        return f"Synced {counts} from {run.source} into {store}."
    if run.has_more:
        return f"No build was fetched from {run.source}."
    if run.is_first:
        return f"{run.source} has no builds{_since(run)}, so nothing was stored."
    return f"Nothing has changed in {run.source} since the last sync."


def _notes(run: SyncRun) -> list[str]:
    notes = []
    if since := _since(run):
        covers = "A first sync takes 30 days:" if run.is_default_since else "It asked for"
        notes.append(f"{covers} the builds{since}. An earlier --since goes further back.")
    if run.pipelines:
        notes.append(f"Stored as {words.quoted(sorted(run.pipelines))}.")
    return notes


def _warnings(run: SyncRun, counts: Counts) -> list[str]:
    warnings = list(dict.fromkeys(run.warnings))
    if run.has_more:
        cause = "--max-builds"
        if counts.builds + run.gone < (run.max_builds or 0):
            cause = "the share of the rate limit that goes with --max-builds"
        left = ", with builds left"
        if run.counted:
            left = f", with an even sample of {words.plural(run.counted, 'run')}"
        warnings.append(f"It stopped at {cause}{left}. Sync again for more.")
    if run.gone:
        warnings.append(f"{words.plural(run.gone, 'listed build')} could no longer be found.")
    if run.unread:
        unread = words.plural(len(run.unread), "file")
        warning = f"{unread} could not be read, such as {run.unread[0]}"
        if run.to_fetch_again:
            builds = words.plural(run.to_fetch_again, "build")
            warning += f" The next sync asks again for the files of {builds}."
        warnings.append(warning)
    elif run.reports and counts.jobs and not counts.tests:
        warnings.append("No test report was found in these builds.")
    return warnings
