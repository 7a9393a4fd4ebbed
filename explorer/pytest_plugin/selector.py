"""Runs one shard of a plan."""

import re
from collections.abc import Generator, Mapping
from typing import Any

import pytest

from explorer.pytest_plugin.plan import Plan

# A service's variables for the job's index and the number of jobs, and its first index.
_SERVICES = (
    ("BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT", 0),
    ("CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL", 0),
    ("CI_NODE_INDEX", "CI_NODE_TOTAL", 1),  # GitLab
)


def shard_number(flag: str | None, environment: Mapping[str, str], shards: int) -> int:
    """The shard that this job runs, from 1."""
    if flag is not None:
        index, _, total = flag.partition("/")
        return _checked(f"--ci-shard={flag}", index, total, 1, shards)
    for index_name, total_name, first in _SERVICES:
        if index := environment.get(index_name, ""):
            total = environment.get(total_name, "")
            source = f"{index_name}={index}" + (f" with {total_name}={total}" if total else "")
            return _checked(source, index, total, first, shards)
    if shards == 1:
        return 1
    names = ", ".join(name for name, _, _ in _SERVICES)
    raise pytest.UsageError(
        f"The plan has {shards} shards: say which to run with --ci-shard=N, from 1. "
        f"None of {names} is set."
    )


def _checked(source: str, index: str, total: str, first: int, shards: int) -> int:
    if not re.fullmatch(r"\s*\d{1,9}\s*/\s*\d{0,9}\s*", f"{index}/{total}"):
        raise pytest.UsageError(f"{source}: a shard and a number of shards are whole numbers.")
    if total.strip() and int(total) != shards:
        raise pytest.UsageError(
            f"{source} means {int(total)} jobs, but the plan has {shards} shards. "
            f"Run {shards} jobs, or plan again with --shards {int(total)}."
        )
    if not first <= int(index) < first + shards:
        raise pytest.UsageError(
            f"{source} is not in the plan: its shards go from {first} to {first + shards - 1}."
        )
    return int(index) - first + 1


class Selector:
    """Deselects the tests of the other shards."""

    def __init__(self, plan: Plan, shard: int) -> None:
        self._plan, self._shard = plan, shard
        self._collected = 0
        self._notes: list[str] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        """Every job meets a module that skips itself. One reports it, so that the counts add up."""
        report = (yield).get_result()
        if report.skipped and self._plan.shard_of(report.nodeid)[0] != self._shard:
            report.outcome, report.longrepr = "passed", None

    # The outermost wrapper sees the tests last: after -k, -m and any reordering.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        # Plugins may alter a test's node id here, as xdist's loadgroup does, and its hash with it.
        first_ids = {id(item): item.nodeid for item in items}
        yield
        mine, others, dropped, unknown = [], [], 0, 0
        for item in items:
            shard, listed = self._shard_of(first_ids.get(id(item), item.nodeid), item.nodeid)
            if shard == self._shard:
                mine.append(item)
            else:
                others.append(item)
            dropped += shard is None
            unknown += not listed
        self._collected = len(items)
        self._notes = [
            f"shard {self._shard} of {self._plan.shards} has {len(mine)} of {len(items)} tests",
            *self._other_root(items),
        ]
        if dropped:
            self._notes.append(f"the plan drops {dropped} of the {len(items)} tests")
        if unknown:
            self._notes.append(
                f"the plan does not list {unknown} of the {len(items)} tests; each still runs on "
                "one shard. Plan again to balance them"
            )
        if hasattr(config, "workeroutput"):
            config.workeroutput["ci_explorer"] = (self._collected, self._notes)
        items[:] = mine
        if others:
            config.hook.pytest_deselected(items=others)

    def _shard_of(self, first_id: str, last_id: str) -> tuple[int | None, bool]:
        """A recording has a test's first id, and other tools' reports its last."""
        if self._plan.drops(first_id) or self._plan.drops(last_id):
            return None, True
        shard, listed = self._plan.shard_of(first_id)
        if not listed and last_id != first_id and (other := self._plan.shard_of(last_id))[1]:
            return other
        return shard, listed

    def _other_root(self, items: list[pytest.Item]) -> list[str]:
        for file in dict.fromkeys(item.nodeid.partition("::")[0] for item in items):
            planned = self._plan.spelling(file)
            if len(planned) > len(file):
                return [f'matched the plan\'s paths without "{planned.removesuffix(file)}"']
            if len(planned) < len(file):
                return [f'matched the plan\'s paths under "{file.removesuffix(planned)}"']
        return []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """With xdist, only the workers collect."""
        if told := getattr(node, "workeroutput", {}).get("ci_explorer"):
            self._collected, self._notes = told

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        # An empty shard is no failure, though a run that finds no tests at all still is.
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._collected:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for note in self._notes:
            terminalreporter.write_line(f"ci-explorer: {note}.")
