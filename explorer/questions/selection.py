"""From the filters that a user gives to the builds that they mean."""

from dataclasses import replace
from datetime import date, timedelta

from explorer.core.errors import ExplorerError, suggest
from explorer.core.moments import is_whole_day, parse_moment
from explorer.core.shapes import EVENTS
from explorer.questions.workspace import Workspace
from explorer.render.words import day
from explorer.store import spend
from explorer.store.spend import Selection


def select(
    space: Workspace,
    pipeline: str | None,
    build: str | int | None,
    since: str | date | None,
    until: str | date | None,
    branch: str | None,
    pull_requests: bool,
    event: str | None,
) -> Selection:
    """`until` is included: as a date, with the whole of its day."""
    if branch is not None and pull_requests:
        raise ExplorerError("Give --branch or --pull-requests, not both.")
    space.require_data()
    if build is not None:
        pipeline, build = space.build(build, pipeline)
    elif pipeline is not None:
        pipeline = space.pipeline(pipeline)
    event = event and EVENTS.get(event, event)
    for kind, wanted in (("branch", branch), ("event", event)):
        if wanted is not None and wanted not in (known := values_of(space, kind, pipeline)):
            raise ExplorerError(f'No build has the {kind} "{wanted}". {suggest(wanted, known)}')
    chosen = Selection(pipeline, build, branch, event, pull_requests)
    if since is not None:
        chosen = replace(chosen, since=parse_moment(since, "--since"))
    if until is not None:
        last = timedelta(days=1) if is_whole_day(until) else timedelta(microseconds=1)
        chosen = replace(chosen, before=parse_moment(until, "--until") + last)
    if chosen.since and chosen.before and chosen.since >= chosen.before:
        raise ExplorerError(f"--since ({since}) is after --until ({until}).")
    return chosen


def values_of(space: Workspace, kind: str, pipeline: str | None) -> list[str]:
    """Each "branch" or "event" that builds have had, the one with the most first."""
    return space.ask(spend.values_of, kind, pipeline)


def in_words(chosen: Selection) -> str:
    """` on main since 1 Mar 2026`, to follow "builds"; nothing without a filter."""
    words = ""
    if chosen.branch is not None:
        words += f" on {chosen.branch}"
    if chosen.pull_requests:
        words += " for pull requests"
    if chosen.event is not None:
        words += f" with the trigger {chosen.event}"
    if chosen.since:
        words += f" since {day(chosen.since)}"
    if chosen.before:
        words += f" until {day(chosen.before - timedelta(microseconds=1))}"
    return words
