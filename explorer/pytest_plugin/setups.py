"""Times the fixtures that outlive a test, and knows which of them a test needs."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

# Libraries that freeze time replace every module's `perf_counter`, but not one held like this.
now = partial(time.perf_counter)

# The fixtures that pytest makes for xunit-style set-ups get back the names that their authors know.
_CLASS_METHOD = re.compile(r"::_(?:xunit|unittest)_(setup_class|setUpClass)_fixture_.*")
_MODULE_FUNCTION = re.compile(r"::_xunit_setup_module_fixture_.*")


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

    @contextmanager
    def setting_up(self, fixture: Any, request: Any) -> Iterator[None]:
        """Wraps a fixture's set-up. The fixtures that it names as arguments are already up."""
        resolved = fixtures_of(request)
        set_up = self._begin(fixture, request)
        before, booked, started = set(resolved), len(self.paid), now()
        yield
        # What it fetched with getfixturevalue() was set up inside this time, and is booked already.
        seconds = now() - started - sum(inner for _, inner, _ in self.paid[booked:])
        under = [resolved[name] for name in resolved if name not in before]
        set_up.needs |= self.needs(under)
        self.paid.append((set_up.name, seconds, True))
        self._alive[fixture] = set_up
        # Finalizers run last in, first out: this one just before the fixture's own.
        fixture.addfinalizer(lambda: setattr(set_up, "teardown_started", now()))

    def torn_down(self, fixture: Any) -> None:
        set_up = self._alive.pop(fixture, None)
        if set_up and set_up.teardown_started is not None:
            self.paid.append((set_up.name, now() - set_up.teardown_started, False))

    def needs(self, fixtures: list[Any]) -> set[str]:
        """The names of the shared fixtures among `fixtures`, and of those under them."""
        return set().union(*(self._alive[f].needs for f in fixtures if f in self._alive))

    def _begin(self, fixture: Any, request: Any) -> _SetUp:
        resolved = fixtures_of(request)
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


def fixtures_of(request: Any) -> dict[str, Any]:
    """The fixtures that a test has resolved so far, by name.

    pytest's public lists leave out those fetched with getfixturevalue(), or give only names.
    """
    resolved: dict[str, Any] = getattr(request, "_fixture_defs", {})
    return resolved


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
