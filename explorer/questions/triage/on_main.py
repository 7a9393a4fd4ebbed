"""Does this test fail on main too, and since when?"""

from collections.abc import Iterator, Sequence
from typing import Annotated

from explorer.core.errors import ExplorerError
from explorer.model.triage.verdicts import MAIN_VERDICTS, MainRecord, best_matches, main_record
from explorer.questions.triage.evidence import (
    build_of,
    charts,
    compared_with,
    short_name,
    tally,
    title,
)
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, StepName, Unit
from explorer.render.style import Chart
from explorer.render.words import command, listed, plural
from explorer.store import failures as stored

MAX_TESTS = 200
HEADLINE_NAME_LENGTH = 60


class CaseOnMain(Row):
    test: Annotated[str, Unit(short_name), Column("Test")]
    step: Annotated[StepName, Column("Step", detail=True)]
    verdict: Annotated[
        str, Unit(title), Column("Verdict"), About(f"One of `{'`, `'.join(MAIN_VERDICTS)}`.")
    ]
    evidence: Annotated[str, Column("Evidence")]
    message: str | None
    fails_on_main: Annotated[bool | None, About("Whether main's latest run failed it.")]
    first_bad_build: str | None
    last_good_build: str | None
    runs: Annotated[int, About("Main's runs that tell how it fared.")]
    failed_runs: int
    other_changes: list[str]


class OnMain(Row):
    pipeline: str
    test: str
    rows: Annotated[list[CaseOnMain], Column(), About("With `--test` and no build.")]


def on_main(space: Workspace, pipeline: str, wanted: str) -> Result[OnMain]:
    records = _records(space, pipeline, wanted)
    notes = [compared_with(record.track for record in records)]
    if len(records) == 1:
        notes[:0] = _details(records[0])
    elif not records:
        notes = ["Only imported test reports tell. Some list no test that passed."]
    return Result(
        _headline(records, wanted, pipeline),
        OnMain(pipeline=pipeline, test=wanted, rows=[_row(record) for record in records]),
        subject=f"Pipeline {pipeline} · a test on main",
        notes=notes,
        draw=lambda: _charts([record for record in records if record.track.before]),
        next_command=command("triage", "--pipeline", pipeline),
    )


def _records(space: Workspace, pipeline: str, wanted: str) -> list[MainRecord]:
    """The most pressing first."""
    found = space.ask(stored.tests_named, pipeline, wanted)
    names = best_matches({test for _, test in found}, wanted)
    if len(names) > MAX_TESTS:
        raise ExplorerError(
            f'{len(names):,} tests have "{wanted}" in their names, and at most {MAX_TESTS} are '
            f'looked up at once. Give more of the name, such as "{min(names)}".'
        )
    tests = tuple(pair for pair in found if pair[1] in names)
    runs = space.ask(stored.latest_runs, pipeline, tests) if tests else {}
    records = [each for step, test in tests if (each := main_record(test, runs.get(step, ())))]
    return sorted(
        records, key=lambda each: (MAIN_VERDICTS.index(each.verdict), -len(each.track.streak))
    )


def _headline(records: Sequence[MainRecord], wanted: str, pipeline: str) -> str:
    if not records:
        return f'No test with "{wanted}" in its name is known to have failed lately in {pipeline}.'
    first, *others = records
    name = first.test if len(first.test) <= HEADLINE_NAME_LENGTH else _without_path(first.test)
    text = f"{short_name(name)} {_answer(first)}."
    if others:
        text += f" Of the others of that name, {tally(each.verdict for each in others)}."
    return text


def _row(record: MainRecord) -> CaseOnMain:
    track = record.track
    messages = (seen.message for seen in reversed(record.failures) if seen.message)
    return CaseOnMain(
        test=record.test,
        step=record.step,
        verdict=record.verdict,
        evidence=" ".join([f"It {_answer(record)}.", *_details(record)]),
        message=next(messages, None),
        fails_on_main=None if record.verdict == "unknown" else bool(track.streak),
        first_bad_build=track.streak[0].build.name if track.streak else None,
        last_good_build=track.last_good.build.name if track.last_good else None,
        runs=len(track.before),
        failed_runs=len(record.failures),
        other_changes=track.hit_changes,
    )


def _answer(record: MainRecord) -> str:
    """To follow the test's name."""
    track = record.track
    if not track.before:
        return "has no result on main"
    latest = track.before[-1]
    if not latest.ran:
        return f"did not run on main in {build_of(latest)}: it is new or skipped there"
    if record.verdict == "broken_on_main":
        earlier = "" if track.last_good else " or earlier"
        runs = plural(len(track.streak), "run")
        return f"fails on main, for {runs} since {build_of(track.streak[0])}{earlier}"
    if record.verdict == "flaky":
        wrong = sum(seen.outcome != "passed" for seen in track.recent)
        return f"is flaky on main: it went wrong in {wrong} of the last {len(track.recent)} runs"
    if record.verdict == "unknown":
        return f"last passed on main in {build_of(latest)}, and cannot be told since"
    return f"passes on main, most lately in {build_of(latest)}"


def _details(record: MainRecord) -> Iterator[str]:
    track = record.track
    if track.streak and track.last_good:
        yield f"Last good: {build_of(track.last_good)}."
    elif record.failures and not track.streak:
        yield f"It last failed there in {build_of(record.failures[-1])}."
    if record.unreported:
        yield (
            f"Its job has since failed in {plural(record.unreported, 'build')} of main that "
            "reported no result for it."
        )
    if hit := track.hit_changes:
        yield f"Lately it also went wrong on {listed(hit, 3)}."


def _without_path(test: str) -> str:
    """`test_x[a::b]`, of `tests/a.py::Suite::test_x[a::b]`."""
    function, bracket, case = test.partition("[")
    return function.rpartition("::")[2] + bracket + case


def _charts(records: Sequence[MainRecord]) -> list[Chart]:
    names = [_without_path(each.test) for each in records]
    if len(names) > 1 and len({name.partition("[")[0] for name in names}) == 1:
        names = ["".join(name.partition("[")[1:]) or name for name in names]  # only cases differ
    rows = [(name, each.track.before) for name, each in zip(names, records, strict=True)]
    return charts(rows, "The latest builds of main")
