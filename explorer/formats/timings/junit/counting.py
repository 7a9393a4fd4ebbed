"""Each test once and each second once, where a report repeats them or gives them to no test."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from explorer.formats.timings.junit.elements import SuiteElement

_GO_SUBTEST = re.compile(r"::(Test|Benchmark|Fuzz)\w*/")
_MAX_SUBTEST_DEPTH = 100
_PARAMETERS = re.compile(r"::\[\d+\] ")


@dataclass(slots=True)
class CountedTest:
    """One test's try and, once `with_retries_merged` has seen it, its earlier ones."""

    test: str
    file: str | None
    has_path: bool  # else `file` is a class or a suite
    suite_name: str
    outcome: str
    seconds: float | None
    rerun_seconds: float
    message: str | None
    may_be_retry: bool
    fixtures: tuple[str, ...] = ()

    @property
    def spent(self) -> float:
        return (self.seconds or 0.0) + self.rerun_seconds


def pytest_tries(results: Sequence[CountedTest], suite: SuiteElement) -> list[CountedTest]:
    """One result for each try in a session, with its true outcome."""
    tries: list[CountedTest] = []
    latest: dict[str, CountedTest] = {}
    for result in results:
        before = latest.get(result.test)
        is_teardown = (result.message or "").startswith("failed on teardown")
        if before and before.outcome == "failed" and is_teardown:
            before.seconds = (before.seconds or 0.0) + (result.seconds or 0.0)
        else:
            tries.append(result)
            latest[result.test] = result
    counted = suite.get("tests")
    if len(latest) == len(tries) or not re.fullmatch(r"[0-9]{1,12}", counted):
        return tries
    # xdist's --dist each runs every test on every worker. Unlike a rerun, each run is counted.
    repeats = set(Counter(result.test for result in tries).values())
    is_on_each_worker = len(repeats) == 1 and len(latest) > 1 and int(counted) >= len(tries)
    for result in tries:
        if is_on_each_worker:
            result.may_be_retry = False
        elif result is not latest[result.test] and result.outcome == "passed":
            result.outcome = "failed"  # pytest-rerunfailures reports only the last try's failure
    return tries


def subtract_subtests(results: Sequence[CountedTest]) -> None:
    """A Go test's time includes its subtests'. Leave it only its own."""
    subtests = {result.test for result in results if _GO_SUBTEST.search(result.test)}
    if not subtests:
        return
    spent: defaultdict[str, float] = defaultdict(float)
    for result in results:
        spent[result.test] += result.seconds or 0.0
    within: defaultdict[str, float] = defaultdict(float)
    for test in sorted(subtests):
        # A subtest's own name may hold a slash, so its parent is the nearest that was reported.
        parent = test
        for _ in range(_MAX_SUBTEST_DEPTH):
            parent = parent.rpartition("/")[0]
            if parent in spent or not parent:
                within[parent] += spent[test]
                break
    for result in results:
        if result.seconds and result.test in within:
            own_share = max(0.0, 1 - within[result.test] / spent[result.test])
            result.seconds = round(result.seconds * own_share, 9)


def with_retries_merged(results: Sequence[CountedTest]) -> list[CountedTest]:
    """A test that runs again in its suite after it failed is one test."""
    if len({result.test for result in results}) == len(results):
        return list(results)
    merged: list[CountedTest] = []
    latest: dict[tuple[str, str | None, str], CountedTest] = {}
    first_seen = {result.test: index for index, result in reversed(list(enumerate(results)))}
    end_of_first_round = max(first_seen.values(), default=0)
    for index, result in enumerate(results):
        key = (result.suite_name, result.file, result.test)
        before = latest.get(key)
        if before and _is_retry(before, result, is_late=index > end_of_first_round):
            before.rerun_seconds = before.spent + result.rerun_seconds
            before.seconds = result.seconds
            before.outcome = "failed" if result.outcome == "failed" else "flaky"
            before.message = before.message or result.message
        else:
            merged.append(result)
            latest[key] = result
    return merged


def _is_retry(before: CountedTest, result: CountedTest, *, is_late: bool) -> bool:
    if not result.may_be_retry or before.outcome != "failed" or result.outcome == "skipped":
        return False
    # Gradle names a parameterized test `[1] x`, without its method. Its retries come last.
    return is_late or not _PARAMETERS.search(result.test)
