"""Times each test in the process that runs it, and puts the result on the test's last report."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import pytest

from explorer.pytest_plugin.setups import SetUps, fixtures_of, now

REPORT_KEY = "ci_explorer_timing"

_Wrapper = Generator[None, Any, None]


@dataclass
class Timing:
    """One test's run. It holds only what xdist can send from a worker."""

    test: str
    position: int
    outcome: str = "passed"
    message: str = ""
    seconds: float = 0.0  # of the last try, without shared fixtures
    rerun_seconds: float = 0.0
    needs: list[str] = field(default_factory=list)
    paid: list[tuple[str, float, bool]] = field(default_factory=list)  # as in SetUps.paid


class Stopwatch:
    def __init__(self, on_worker: bool) -> None:
        # A worker repeats a set-up by the luck of scheduling, which says nothing about a shard.
        self._set_ups = SetUps(number_repeats=not on_worker)
        self._ids: dict[int, str] = {}
        self._positions: dict[pytest.Item, int] = {}
        self._item: pytest.Item | None = None
        self._timing = Timing("", 0)
        self._has_failed = False
        self._mark = 0.0  # the time up to here is booked
        self._unbooked = 0.0

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # Plugins may yet alter the node id, as xdist's loadgroup does, and the item's hash with it.
        self._ids[id(item)] = item.nodeid

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._positions = {item: position for position, item in enumerate(session.items)}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> _Wrapper:
        # Outside a class, a class fixture lasts for one test.
        if isinstance(request.node, pytest.Item):
            yield
        else:
            with self._set_ups.setting_up(fixturedef, request):
                yield

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._set_ups.torn_down(fixturedef)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> _Wrapper:
        # pytest's own work after a test's last report goes to the next test. It grows with the
        # number of tests, so it must not pass for setup, which every shard pays in full.
        started = self._mark = now() - self._unbooked
        yield
        # Where another plugin ran the test in a child process, nothing was booked here.
        self._unbooked = now() - self._mark if self._mark != started else 0.0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Wrapper:
        timing = self._timing
        if item is self._item:  # a rerun
            self._has_failed |= timing.outcome == "failed"
            timing.rerun_seconds += timing.seconds
            timing.outcome = "passed"
        else:
            self._item, self._has_failed = item, False
            position = self._positions.get(item, len(self._positions))
            self._timing = Timing(self._ids.get(id(item), item.nodeid), position)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> _Wrapper:
        report = (yield).get_result()
        if item is not self._item:
            return
        self._note_outcome(report)
        if report.when != "teardown":
            fixtures = fixtures_of(getattr(item, "_request", None))
            needs = self._set_ups.needs(list(fixtures.values()))
            self._timing.needs = sorted(needs.union(self._timing.needs))
            return
        timing, paid = self._timing, self._set_ups.paid
        started, self._mark = self._mark, now()
        timing.seconds = max(0.0, self._mark - started - sum(seconds for _, seconds, _ in paid))
        timing.paid += paid
        paid.clear()
        if self._has_failed and timing.outcome == "passed":
            timing.outcome = "flaky"
        setattr(report, REPORT_KEY, dict(vars(timing)))

    def _note_outcome(self, report: pytest.TestReport) -> None:
        timing = self._timing
        if timing.outcome == "failed":
            return
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            timing.outcome, timing.message = "failed", str(getattr(crash, "message", ""))
        elif report.when != "teardown":
            # Subtests report first, so that one which is skipped does not speak for the test.
            timing.outcome = "skipped" if report.skipped else "passed"
