"""Times each test, and the fixtures that outlive it, in the process that runs it."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

import pytest

REPORT_KEY = "ci_explorer_timing"  # a test's last report has its timing under this name

# Libraries that freeze time replace every module's `perf_counter`, but not one held like this.
now = partial(time.perf_counter)

# The fixtures that pytest makes for xunit-style set-ups get back the names that their authors know.
_CLASS_METHOD = re.compile(r"::_(?:xunit|unittest)_(setup_class|setUpClass)_fixture_.*")
_MODULE_FUNCTION = re.compile(r"::_xunit_setup_module_fixture_.*")

_Wrapper = Generator[None, Any, None]


@dataclass(eq=False)
class _SetUp:
    """One life of a fixture, from its set-up to its teardown."""

    name: str
    parameters: dict[Any, str]  # by fixture: its own, and those of the fixtures under it
    needs: set[str] = field(default_factory=set)  # its own name, and theirs
    teardown_started: float | None = None


class SetUps:
    """The shared fixtures of one pytest process."""

    def __init__(self, number_repeats: bool) -> None:
        self._number_repeats = number_repeats
        self._alive: dict[Any, _SetUp] = {}
        self._lives: Counter[str] = Counter()
        self.paid: list[tuple[str, float, bool]] = []  # name, seconds, whether a life began

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> _Wrapper:
        """The fixtures that it names as arguments are already up."""
        if isinstance(request.node, pytest.Item):  # also a class fixture outside a class
            yield
            return
        resolved, set_up = _fixtures_of(request), self._begin(fixturedef, request)
        before, booked, started = set(resolved), len(self.paid), now()
        yield
        # What it fetched with getfixturevalue() was set up inside this time, and is booked already.
        seconds = now() - started - sum(inner for _, inner, _ in self.paid[booked:])
        set_up.needs |= self.needs(resolved[name] for name in resolved.keys() - before)
        self.paid.append((set_up.name, seconds, True))
        self._alive[fixturedef] = set_up
        # Finalizers run last in, first out: this one just before the fixture's own.
        fixturedef.addfinalizer(lambda: setattr(set_up, "teardown_started", now()))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        set_up = self._alive.pop(fixturedef, None)
        if set_up and set_up.teardown_started is not None:
            self.paid.append((set_up.name, now() - set_up.teardown_started, False))

    def needs(self, fixtures: Iterable[Any]) -> set[str]:
        """The names of the shared fixtures among `fixtures`, and of those under them."""
        return set().union(*(self._alive[f].needs for f in fixtures if f in self._alive))

    def _begin(self, fixture: Any, request: Any) -> _SetUp:
        resolved = _fixtures_of(request)
        under = [resolved[name] for name in fixture.argnames if resolved.get(name) in self._alive]
        parameters = {key: label for f in under for key, label in self._alive[f].parameters.items()}
        if hasattr(request, "param"):
            parameters[fixture] = _label(request.param, request.param_index)
        owner = request.node.nodeid or fixture.baseid
        name = fixture.argname if owner in ("", ".") else f"{owner}::{fixture.argname}"
        name = _CLASS_METHOD.sub(r".\1", _MODULE_FUNCTION.sub("::setup_module", name))
        # A fixture may build on the one of the same name that it overrides.
        if fixture.argname in fixture.argnames:
            name += f"@{fixture.baseid}"
        if parameters:
            name += f"[{'-'.join(parameters.values())}]"
        # These two characters divide the CSV's `shared` column.
        name = name.replace("|", "%7C").replace("=", "%3D")
        self._lives[name] += 1
        if self._number_repeats and self._lives[name] > 1:
            name += f"#{self._lives[name]}"
        return _SetUp(name, parameters, {name} | self.needs(under))


def _fixtures_of(request: Any) -> dict[str, Any]:
    """The fixtures that a test has resolved so far, by name.

    pytest's public lists leave out those fetched with getfixturevalue(), or give only names.
    """
    return getattr(request, "_fixture_defs", {})


def _label(parameter: object, index: int) -> str:
    """A short name for a fixture's parameter that is the same in every run."""
    try:
        text = parameter if isinstance(parameter, str) else repr(parameter)
    except Exception:  # A broken __repr__ is no reason to fail a test.
        return str(index)
    text = getattr(parameter, "__name__", text) if callable(parameter) else text
    if re.fullmatch(r"[\w./:+-]{1,80}", text):
        return text
    if " at 0x" in text:
        return f"{type(parameter).__name__}{index}"
    return sha256(text.encode(errors="replace")).hexdigest()[:8]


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
    def __init__(self, set_ups: SetUps) -> None:
        self._set_ups = set_ups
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
            needs = self._set_ups.needs(_fixtures_of(getattr(item, "_request", None)).values())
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
