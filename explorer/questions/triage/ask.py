"""My pull request, or main?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from explorer.core.errors import ExplorerError
from explorer.core.names import DEFAULT_PIPELINE, display
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.triage.records import Evidence, ShardRun
from explorer.model.triage.verdicts import (
    VERDICTS,
    Failure,
    Rule,
    Settlement,
    best_matches,
    bill_of,
    judge,
    settle,
)
from explorer.questions.options import Option, Pipeline, question
from explorer.questions.triage.evidence import (
    charts,
    compared_with,
    price,
    said,
    sentences,
    short_name,
    tally,
    title,
)
from explorer.questions.triage.on_main import OnMain, on_main
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Internal, Row, bill_keys
from explorer.render.view import Figure, Table
from explorer.render.words import billing, command, plural, quoted, shortened
from explorer.store import failures as stored
from explorer.store import reports

MESSAGE_LENGTH = 100  # keeps the Markdown within the length of a comment on GitHub


class Verdict(Row):
    step: str
    test: Annotated[str | None, About("`null` in a job's own row, which its tests' rows follow.")]
    verdict: Annotated[str, About(f"One of `{'`, `'.join(VERDICTS)}`.")]
    evidence: str
    job: str
    queue: str
    shard: int
    soft_failed: bool
    passed_on_retry: bool
    message_matches: Annotated[bool | None, About("Whether main fails with the same message.")]
    message: str | None
    first_bad_build: str | None
    last_good_build: str | None
    other_changes: Annotated[list[str], About("Other branches that it hit within 7 days.")]
    settle_seconds: Annotated[float | None, About("Of the run that would settle an `unknown`.")]
    settle_cost_usd: float | None
    label: Annotated[str, Internal]  # the job's name, with its queue if it has a namesake


class Settling(Row):
    machine_seconds: float | None = None
    cost_usd: float | None = None
    unpriced_seconds: float = 0


class Triage(Row):
    pipeline: str
    build: str
    branch: str | None
    job_counts: Annotated[dict[str, int], About("By verdict.")]
    test_counts: dict[str, int]
    settle: Annotated[Settling | None, About("One build that would settle every `unknown`.")]
    failures: list[Verdict]


@question("check")
def triage(
    space: Workspace,
    build: Annotated[str | int | None, Option("Default: the latest failed pull request.")] = None,
    *,
    pipeline: Pipeline = None,
    test: Annotated[str | None, Option("Does it fail on main too, and since when?", "NAME")] = None,
) -> Result[Triage | OnMain]:
    """My pull request, or main? A verdict for each failure."""
    if test is not None:
        if not (test := test.strip()):
            raise ExplorerError("Give a test's name, or a part of it.")
        if build is None:
            return on_main(space, space.pipeline(pipeline), test)
    if build is None:
        pipeline = space.pipeline(pipeline)
        build = usual_build(space, pipeline)
    where, name = _build(space, build, pipeline)
    return space.remember(
        ("triage", where, name, test),
        lambda: _of_build(space.ask(stored.evidence, where, name), test, space.prices()),
    )


def _build(space: Workspace, build: str | int, pipeline: str | None) -> tuple[str, str]:
    """As `space.build`, where a report that names no pipeline is in that of its step."""
    name = str(build).removeprefix("#")
    homes = space.ask(reports.pipelines_of, name)
    if pipeline is not None and (where := space.pipeline(pipeline)) in homes:
        return where, name
    where, name = space.build(build, pipeline)
    if homes and where == DEFAULT_PIPELINE and where not in space.main_pipelines():
        return homes[0], name
    return where, name


def usual_build(space: Workspace, pipeline: str) -> str:
    """The latest pull request with a failure, else the latest such build, else the latest."""
    builds = space.ask(stored.latest_builds, pipeline)
    failed = [name for name, _, has_failed in builds if has_failed]
    requests = [name for name, trunk, has_failed in builds if has_failed and not trunk]
    return [*requests, *failed, builds[0][0]][0]


def _of_build(evidence: Evidence, test: str | None, book: PriceBook) -> Result[Triage]:
    failures = judge(evidence) if test is None else _of_test(judge(evidence), test)
    labels, build = _labels(evidence.jobs), evidence.build
    rows, settlements = [], {}
    for job in failures:
        if any(each.verdict == "unknown" for each in (job, *job.tests)):
            settlements[job.job] = settle(job, evidence, book)
        rows += [_row(each, labels[job.job], settlements) for each in (job, *job.tests)]
    # One build for all of them, which runs a step that several need once.
    to_run = {job: time for each in settlements.values() for job, time in each.jobs.items()}
    bill = bill_of(to_run, book)
    data = Triage(
        pipeline=evidence.pipeline,
        build=build.name,
        branch=build.branch,
        job_counts=_counts(failures),
        test_counts=_counts([each for job in failures for each in job.tests]),
        settle=_settling(bill) if settlements else None,
        failures=rows,
    )
    records = [(labels[each.job], each.record) for each in failures]
    branch = f" of {build.change}" if build.branch or build.pull_request else ""
    return Result(
        _headline(evidence, failures, test, labels),
        data,
        subject=f"{evidence.pipeline} · build {build.name}{branch}",
        figures=list(_figures(data)),
        tables=_tables(rows),
        warnings=list(_warnings(evidence, failures, rows)),
        notes=list(_notes(evidence, failures, list(settlements), bill, book)),
        draw=lambda: charts(records, "Builds of main, around this one"),
        next_command=command("build", build.name, "--pipeline", evidence.pipeline),
    )


def _of_test(failures: list[Failure], wanted: str) -> list[Failure]:
    """The jobs in which a test of that name failed, with only those tests."""
    names = best_matches({str(each.test) for job in failures for each in job.tests}, wanted)
    kept = (replace(job, tests=[t for t in job.tests if t.test in names]) for job in failures)
    return [job for job in kept if job.tests]


def _labels(jobs: Sequence[ShardRun]) -> dict[ShardRun, str]:
    namesakes = Counter(job.name for job in jobs)
    return {
        job: display(job.name) + (f" ({job.queue})" if namesakes[job.name] > 1 else "")
        for job in jobs
    }


def _counts(failures: Sequence[Failure]) -> dict[str, int]:
    return {verdict: sum(each.verdict == verdict for each in failures) for verdict in VERDICTS}


def _settling(bill: Bill | None) -> Settling:
    return Settling(**bill_keys(bill)) if bill else Settling()


def _row(failure: Failure, label: str, settlements: Mapping[ShardRun, Settlement]) -> Verdict:
    job, deciding = failure.job, failure.deciding
    settlement = settlements[job] if failure.verdict == "unknown" else None
    settling = _settling(settlement.bill if settlement else None)
    bad, good = deciding.bad_runs, deciding.track.last_good
    return Verdict(
        step=job.step,
        test=failure.test,
        verdict=failure.verdict,
        evidence=" ".join(sentences(failure, settlement)),
        job=job.name,
        queue=job.queue,
        shard=job.shard,
        soft_failed=job.soft_failed,
        passed_on_retry=deciding.rule is Rule.PASSED_ON_RETRY,
        message_matches=deciding.message_matches,
        message=failure.result.message if failure.result else None,
        first_bad_build=bad[0].build.name if bad else None,
        last_good_build=good.build.name if good else None,
        other_changes=deciding.track.hit_changes,
        settle_seconds=settling.machine_seconds,
        settle_cost_usd=settling.cost_usd,
        label=label,
    )


def _headline(
    evidence: Evidence, failures: Sequence[Failure], test: str | None, names: Mapping[ShardRun, str]
) -> str:
    build, total = f"build {evidence.build.name}", len(failures)
    if test is not None:
        if not failures:
            return f'No test with "{test}" in its name is known to have failed in {build}.'
        first = failures[0].tests[0]
        return f"The failure of {short_name(str(first.test))} in {build} {_is(first)}."
    if not total and evidence.build.state == "failed":
        if any(job.seconds is not None for job in evidence.jobs):
            return f"None of the jobs that ran has failed, but {build} did: see its page."
        return f"No job started, and {build} failed. Its definition may be invalid."
    if not total:
        return f"Nothing has failed in {build}."
    if total == 1:
        name = quoted([names[failures[0].job]])
        if failed_test := failures[0].deciding.test:
            name = f"{short_name(failed_test)} in {name}"
        return f"The one failure in {build}, {name}, {_is(failures[0])}."
    new = [names[each.job] for each in failures if each.verdict == "new"]
    others = [each.verdict for each in failures if each.verdict != "new"]
    if not new:
        sure = "is known to be" if "unknown" in others else "is"
        return f"None of the {total:,} failed jobs in {build} {sure} new: {tally(others)}."
    verb = "is" if len(new) == 1 else "are"
    which = f" ({quoted(new)})" if len(new) <= 2 else ""
    rest = f"; {tally(others)}" if others else ""
    return f"{len(new):,} of {total:,} failed jobs in {build} {verb} new{which}{rest}."


def _is(failure: Failure) -> str:
    if failure.verdict == "unknown":
        return "cannot be told from main's record"
    return f"is {said(failure.verdict)}"


def _figures(data: Triage) -> Iterator[Figure]:
    for verdict in VERDICTS:
        jobs, tests = data.job_counts[verdict], data.test_counts[verdict]
        if jobs or tests:
            detail = plural(tests, "test") if tests else ""
            yield Figure(title(verdict), plural(jobs, "job"), detail=detail, in_headline=True)


def _tables(rows: Sequence[Verdict]) -> list[Table]:
    """Jobs and tests share one list in the JSON, and read better apart."""
    jobs, tests = [], []
    for row in sorted(rows, key=lambda row: VERDICTS.index(row.verdict)):
        if row.test is None:
            name = short_name(row.label) + (" (soft fail)" if row.soft_failed else "")
            jobs.append((title(row.verdict), name, row.evidence))
        else:
            line = shortened((row.message or "").strip().partition("\n")[0], MESSAGE_LENGTH)
            blamed = row.first_bad_build or ""
            tests.append((title(row.verdict), short_name(row.test), row.label, blamed, line))
    header = ("Verdict", "Test", "Job", "First bad build", "Message")
    return [
        Table(("Verdict", "Job", "Evidence"), jobs, (0, 1, 2), "Jobs"),
        Table(header, tests, (0, 1, 2, 3, 4), "Tests", detail=True),
    ]


def _warnings(
    evidence: Evidence, failures: Sequence[Failure], rows: Sequence[Verdict]
) -> Iterator[str]:
    last = [job.attempts[-1] for job in evidence.jobs]
    if count := sum(a.state in ("waiting", "running", "failed") and not a.failed for a in last):
        yield f"{plural(count, 'job')} of this build had not finished when it was stored."
    if count := sum(attempt.state == "canceled" for attempt in last):
        yield f"{plural(count, 'job')} of this build got cancelled, with no result."
    if count := sum(row.message_matches is False for row in rows if row.test):
        yield f"Main fails {plural(count, 'test')} with another message than this build does."
    if count := sum(each.may_hide_more for each in failures):
        yield f"{plural(count, 'job')} did not end as on main, which may hide a new failure."


def _notes(
    evidence: Evidence,
    failures: Sequence[Failure],
    unsettled: Sequence[ShardRun],
    bill: Bill | None,
    book: PriceBook,
) -> Iterator[str]:
    if unsettled:
        whole = bill_of({job: job.seconds for job in evidence.jobs}, book)
        yield f"Settling what is unknown takes {price(bill)}; this whole build took {price(whole)}."
    if any(job.depends_on is None for job in unsettled):
        yield "Any step that those jobs need first, such as an image build, is extra."
    yield from billing((job.queue for job in unsettled), book)
    if any(not each.tests and each.verdict == "broken_on_main" for each in failures):
        yield "Without test results, a job that is broken on main can hide a new failure."
    if failures:
        yield compared_with(each.track for each in failures)
