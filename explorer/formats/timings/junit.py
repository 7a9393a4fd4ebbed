"""A JUnit report's rows: each second once, where the report repeats it or gives it to no test."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from sys import intern

import polars as pl

from explorer.formats.files import File
from explorer.formats.timings import run
from explorer.formats.timings.junit_names import Runner, name_of, runner_of
from explorer.formats.timings.junit_xml import Case, Suite, parse, seconds_of

# Suites that exceed their cases by less than this in a whole run only show the runner's overhead.
MIN_FIXTURES_SECONDS = 1.0
MAX_SUBTEST_DEPTH = 100

# Maven leaves its summary, which lists no test, among the reports.
_ELEMENT = re.compile(r"<(\w+:)?(test(suites?|case)|failsafe-summary)[\s>/]")
_GO_SUBTEST = re.compile(r"::(Test|Benchmark|Fuzz)\w*/")
_NUMBERED = re.compile(r"::\[\d+\] ")
_GO_STATUS = re.compile(r"(?m)^ *(=== [A-Z]+|--- (PASS|FAIL|SKIP):) .*")
# A runner may drop a colour code's ESC, or spell it out, and keep the rest.
_COLOUR = re.compile(r"(#x1B)?\[\d[\d;]{0,40}m(?!s\])")


def recognises(file: File) -> bool:
    return file.head.lstrip().startswith("<") and _ELEMENT.search(file.head) is not None


def rows(files: Sequence[File]) -> list[pl.LazyFrame]:
    """The rows of each of one run's reports."""
    reports = [_Reading(file).read() for file in files]
    if sum(seconds for _, seconds in reports) < MIN_FIXTURES_SECONDS:
        return [frame.drop("shared") for frame, _ in reports]
    return [frame for frame, _ in reports]


class _Reading:
    def __init__(self, file: File) -> None:
        self._file = file
        self._report = parse(file)
        self._decimal_marks = self._report.decimal_marks()
        self._fixtures: defaultdict[str, float] = defaultdict(float)

    def read(self) -> tuple[pl.LazyFrame, float]:
        """The report's rows, and the seconds of its shared fixtures."""
        cases, _ = self._cases(self._report, "")
        if any(_NUMBERED.search(case.test) for case in cases):
            _mark_namesakes(cases)
        return self._frame(cases), sum(self._fixtures.values())

    def _cases(self, suite: Suite, path: str) -> tuple[list[Case], float]:
        """Those within a suite at any depth, and the seconds that the suite accounts for."""
        runner, path = runner_of(self._report, suite), suite.get("file") or path
        for case in suite.cases:
            case.path = case.path or path
            case.test, case.file = name_of(case, suite, runner)
            case.suite = intern(f"{suite.get('name')} of {case.file}")  # most share it
            case.seconds = self._seconds(case.time, case)
            case.rerun_seconds = sum(self._seconds(time, case) or 0 for time in case.rerun_times)
            case.may_be_rerun = runner in (Runner.PYTEST, Runner.OTHER)
            if case.message:
                message = _GO_STATUS.sub("", _COLOUR.sub("", case.message[:4_096]))
                case.message = run.first_line(message) or ""
        cases = _pytest_tries(suite) if runner is Runner.PYTEST else list(suite.cases)
        if any(_GO_SUBTEST.search(case.test) for case in cases):
            _subtract_subtests(cases)
        seconds = sum((case.seconds or 0.0) + case.rerun_seconds for case in cases)
        for child in suite.suites:
            # Cypress names the spec file only on an empty suite before the others.
            if not (child.cases or child.suites) and child.get("name") in ("Root Suite", ""):
                path = child.get("file") or path
            inner, inner_seconds = self._cases(child, path)
            cases += inner
            seconds += inner_seconds
        # pytest's suite is the session, whose fixtures are in its cases. The rest is setup.
        if cases and suite is not self._report and runner is not Runner.PYTEST:
            seconds += self._add_fixture(suite, cases, seconds)
        return cases, seconds

    def _seconds(self, text: str, case: Case) -> float | None:
        try:
            return seconds_of(text, self._decimal_marks)
        except ValueError as error:
            raise self._file.error(f'the time "{text[:40]}" {error}', case.test[:200]) from None

    def _add_fixture(self, suite: Suite, cases: list[Case], accounted: float) -> float:
        """What a suite takes beyond its cases, any shard pays that runs one of them."""
        name, time = suite.get("name"), suite.get("time")
        try:
            seconds = round((seconds_of(time, self._decimal_marks) or 0.0) - accounted, 3)
        except ValueError as error:
            cause = f"""the time "{time[:40]}" {error} The suite's own time is left out."""
            self._file.warn(cause, f'suite "{name[:200]}"')
            return 0.0
        ran = [case for case in cases if case.outcome != "skipped"] or cases
        untimed = sum(case.seconds is None for case in ran)
        # It may be the untimed ones', and they are given the time of their relatives.
        if seconds <= 0 or (untimed and accounted):
            return 0.0
        if untimed == len(ran):
            for case in ran:
                case.seconds = seconds / len(ran)
            return seconds
        if len({case.file for case in ran}) == 1 and ran[0].path:
            name = "::".join(dict.fromkeys(filter(None, (ran[0].file, name))))
        name = name or ran[0].file or "(unnamed suite)"
        self._fixtures[name] += seconds
        for case in ran:
            if name not in case.fixtures:
                case.fixtures += (name,)
        return seconds

    def _frame(self, cases: Sequence[Case]) -> pl.LazyFrame:
        """Built by column, and each list of fixtures once, which is far quicker than by row."""
        names = ("test", "file", "path", "suite", "outcome", "message", "may_be_rerun")
        frame = pl.DataFrame(
            pl.Series(name, list(map(attrgetter(name), cases)), run.ROWS[name])
            for name in (*names, "seconds", "rerun_seconds")
        )
        numbers: dict[tuple[str, ...], int] = {}
        needs = [numbers.setdefault(case.fixtures, len(numbers)) for case in cases]
        lists = [
            [{"name": name, "seconds": self._fixtures[name]} for name in fixtures] or None
            for fixtures in numbers
        ]
        return frame.lazy().with_columns(
            pl.Series("shared", lists, run.ROWS["shared"]).gather(needs),
            pl.col("rerun_seconds").replace(0.0, None),
            pl.col("message").replace("", None),
            path=pl.when(pl.col("path") != "").then("file"),  # else that is a class or a suite
        )


def _pytest_tries(session: Suite) -> list[Case]:
    """One case for each try, with its true outcome."""
    tries: list[Case] = []
    latest: dict[str, Case] = {}
    for case in session.cases:
        before = latest.get(case.test)
        if before and before.outcome == "failed" and case.message.startswith("failed on teardown"):
            before.seconds = (before.seconds or 0.0) + (case.seconds or 0.0)
        else:
            tries.append(case)
            latest[case.test] = case
    counted = session.get("tests")
    if len(latest) == len(tries) or not re.fullmatch(r"[0-9]{1,12}", counted):
        return tries
    # xdist's --dist each runs every test on every worker. Unlike a rerun, each run is counted.
    repeats = set(Counter(case.test for case in tries).values())
    is_on_each_worker = len(repeats) == 1 and len(latest) > 1 and int(counted) >= len(tries)
    for case in tries:
        if is_on_each_worker:
            case.may_be_rerun = False
        elif case is not latest[case.test] and case.outcome == "passed":
            case.outcome = "failed"  # pytest-rerunfailures reports only the last try's failure
    return tries


def _mark_namesakes(cases: Sequence[Case]) -> None:
    """Gradle names a parameterized test `[1] x`, without its method. Its retries come last."""
    names = [case.test for case in cases]
    last_to_appear = list(dict.fromkeys(names))[-1]
    for case in cases[: names.index(last_to_appear)]:
        case.may_be_rerun &= not _NUMBERED.search(case.test)


def _subtract_subtests(cases: Sequence[Case]) -> None:
    """A Go test's time includes its subtests'. Leave it only its own."""
    spent: defaultdict[str, float] = defaultdict(float)
    for case in cases:
        spent[case.test] += case.seconds or 0.0
    within: defaultdict[str, float] = defaultdict(float)
    for test in filter(_GO_SUBTEST.search, spent):
        # A subtest's own name may hold a slash, so its parent is the nearest that was reported.
        ancestors = (test.rsplit("/", depth)[0] for depth in range(1, MAX_SUBTEST_DEPTH + 1))
        within[next((name for name in ancestors if name in spent), "")] += spent[test]
    for case in cases:
        if case.seconds and case.test in within:
            own_share = max(0.0, 1 - within[case.test] / spent[case.test])
            case.seconds = round(case.seconds * own_share, 9)
