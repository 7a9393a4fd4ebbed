"""A workflow's `on`: which triggers start it, how often, and what its expressions then know."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

from explorer.core import globs
from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.definitions.dialect import Patterns
from explorer.definitions.trigger import MERGE_QUEUE, OTHER_BRANCH, PULL_REQUEST, TAGS, Trigger
from explorer.definitions.yaml_models import as_list
from explorer.definitions.yaml_nodes import Node
from explorer.providers.github.workflows.values import UNKNOWN, Partial, mapping_at, to_text, typed

MAX_BRANCHES = 8  # of those that a filter names, to list the jobs for

PULL_REQUESTS = (PULL_REQUEST, "pull_request_target")
_USUAL_TYPES = ("synchronize", "opened", "reopened")
_PATTERN_FILTERS = ("branches", "branches-ignore", "tags", "tags-ignore", "paths", "paths-ignore")
_FIRST_EVENTS = (*PULL_REQUESTS, "push", "schedule")
_REPEATED = re.compile(r"(\\.|\[[\w-]+\]|[^*])([?+]?)", re.DOTALL)
_EMPTY_INPUTS = {"boolean": False, "number": 0.0}

_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_CRON_NAMES = {
    **{name: number for number, name in enumerate(_MONTHS, 1)},
    **{name: number for number, name in enumerate(_WEEKDAYS)},
}
_CRON_PART = re.compile(r"(?:\*|(\d\d?)(?:-(\d\d?))?)(?:/([1-9]\d?))?")
_MOST_AN_HOUR = 12  # GitHub starts a schedule at most every five minutes
_DAYS = 52 * 7


@dataclass(frozen=True)
class Event:
    """One entry of `on`."""

    name: str
    filters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # also types and cron
    inputs: Mapping[str, Any] = field(default_factory=dict)  # what each is when it is not given

    def __str__(self) -> str:
        parts = (f"{name} {' '.join(given)}" for name, given in self.filters.items())
        return ", ".join([f"on {self.name}", *parts])

    @property
    def types(self) -> tuple[str, ...]:
        return self.filters.get("types", _USUAL_TYPES)

    def refusal(self, trigger: Trigger, default_branch: str) -> str | None:
        """Why its filters keep the workflow from running, if they do."""
        ref, types = trigger.branch or default_branch, self.types
        wanted = (trigger.activity,) if trigger.activity else _USUAL_TYPES
        if self.name in PULL_REQUESTS and not (trigger.is_stored or set(types) & set(wanted)):
            return f"only when a pull request is {' or '.join(types)}"
        if trigger.activity and trigger.activity not in self.filters.get("types", wanted):
            return f"only when {self.name} is {' or '.join(types)}"
        kind, other = ("tags", "branches") if ref.startswith(TAGS) else ("branches", "tags")
        if self.name == "push" and self._has(other) and not self._has(kind):
            return f"only for a push of {other}"
        if not trigger.is_stored and not self._admits(kind, ref.removeprefix(TAGS)):
            return f"its {kind} filter leaves out {ref.removeprefix(TAGS)}"
        is_filtered = trigger.changed and not trigger.run_all and kind == "branches"
        if is_filtered and not any(self._admits("paths", file) for file in trigger.changed):
            return "its paths filter leaves out the changed files"
        return None

    def triggers(self) -> Iterator[Trigger]:
        """An example of each kind of trigger that may start it."""
        if self.name in PULL_REQUESTS:
            activity = "" if set(self.types) & set(_USUAL_TYPES) else self.types[0]
            for branch in (None, *self._examples("branches")):
                yield Trigger(branch=branch, event=PULL_REQUEST, activity=activity)
        elif self.name in ("push", "workflow_run"):
            tags = [TAGS + name for name in (*self._examples("tags"), "v1.0.0")]
            for branch in (None, *self._examples("branches"), OTHER_BRANCH):
                yield Trigger(branch=branch, event=self.name)
            if self.name == "push":
                yield from (Trigger(branch=tag, event="push") for tag in tags)
        else:
            yield Trigger(nightly=self.name == "schedule", event=self.name)

    def context(self, trigger: Trigger, default_branch: str) -> dict[str, Any]:
        """What the `github` context says of the trigger."""
        name = trigger.branch or default_branch
        ref = name if name.startswith(TAGS) else f"refs/heads/{name}"
        payload = Partial(pull_request=None, inputs=None, schedule=None, head_commit=None)
        payload["repository"] = Partial(default_branch=default_branch, fork=False)
        known: dict[str, Any] = {"event_name": self.name, "event": payload}
        known |= {"base_ref": "", "head_ref": ""}
        if self.name in PULL_REQUESTS:
            usual = next((each for each in _USUAL_TYPES if each in self.types), None)
            base = UNKNOWN if trigger.is_stored else name
            payload["action"] = UNKNOWN if trigger.is_stored else trigger.activity or usual
            payload["pull_request"] = Partial(draft=trigger.draft, base=Partial(ref=base))
            known |= {"base_ref": base, "head_ref": UNKNOWN}
            if self.name == PULL_REQUEST:
                ref = "refs/pull/1/merge"
            elif trigger.is_stored:
                return known
        elif self.name == "push":
            payload |= {"head_commit": UNKNOWN, "ref": ref, "action": None, "label": None}
        elif self.name == "schedule":
            lines = self.filters.get("cron", ())
            payload["schedule"] = lines[0] if len(lines) == 1 else UNKNOWN
        elif self.name == "workflow_dispatch":
            payload["inputs"] = {
                name: value if value is UNKNOWN else to_text(value)
                for name, value in self.inputs.items()
            }
        elif self.name == MERGE_QUEUE:
            ref = f"refs/heads/gh-readonly-queue/{name}/pr-1"
        else:  # such as a release, whose ref is not the default branch
            return {"event_name": self.name}
        kind = "tag" if ref.startswith(TAGS) else "branch"
        return known | {"ref": ref, "ref_name": ref.split("/", 2)[2], "ref_type": kind}

    def patterns(self, kind: str) -> tuple[str, ...]:
        return tuple(map(glob_of, self.filters.get(kind, ())))

    @property
    def paths(self) -> Patterns:
        ignored = self.patterns("paths-ignore")
        return globs.others(ignored) if ignored else self.patterns("paths")

    @property
    def narrowing(self) -> frozenset[tuple[str, str]]:
        """What else picks the pull requests that it starts on, beside what is usual."""
        if self.name not in PULL_REQUESTS:
            return frozenset()
        unusual = (set(self.types) ^ set(_USUAL_TYPES)) - {"ready_for_review"}
        kinds = ("branches", "branches-ignore")
        branches = ((kind, each) for kind in kinds for each in self.filters.get(kind, ()))
        return frozenset([*(("types", each) for each in unusual), *branches])

    def _has(self, kind: str) -> bool:
        return kind in self.filters or f"{kind}-ignore" in self.filters

    def _admits(self, kind: str, name: str) -> bool:
        if kind in self.filters:
            return globs.matches(self.patterns(kind), name)
        return not globs.matches(self.patterns(f"{kind}-ignore"), name)

    def _examples(self, kind: str) -> list[str]:
        wanted = [each for each in self.patterns(kind) if each[0] != "!"]
        return [globs.example_of(each) for each in wanted[:MAX_BRANCHES]]


class Events(dict[str, Event]):
    """By name."""

    def started_by(self, trigger: Trigger, default_branch: str) -> Event | str:
        """The event that starts the workflow, or why none does."""
        names = PULL_REQUESTS if trigger.kind == PULL_REQUEST else (trigger.kind,)
        reason = f"only on {', '.join(self)}"
        for event in filter(None, map(self.get, names)):
            if not (refusal := event.refusal(trigger, default_branch)):
                return event
            reason = refusal
        return reason

    def triggers(self, default_branch: str) -> list[Trigger]:
        """An example of each kind that starts the workflow, the most usual first."""
        names = [*(name for name in _FIRST_EVENTS if name in self), *self]
        found = (
            trigger
            for name in dict.fromkeys(names)
            for trigger in self[name].triggers()
            if trigger.branch != default_branch and not self[name].refusal(trigger, default_branch)
        )
        return list(dict.fromkeys(found))

    def scheduled_a_month(self) -> float | None:
        lines = self["schedule"].filters["cron"] if "schedule" in self else ()
        counts = [runs_a_month(line) for line in lines]
        return None if None in counts else sum(filter(None, counts))


@lru_cache(maxsize=8192)
def glob_of(pattern: str) -> str:
    """A filter's pattern as a glob. In a filter, `?` and `+` repeat the character before them."""

    def translated(found: re.Match[str]) -> str:
        single = found[1] if len(found[1]) > 1 else globs.escaped(found[1])
        return f"{found[2]}({single})" if found[2] else single

    sign = "!" if pattern.startswith("!") else ""
    return sign + _REPEATED.sub(translated, pattern.removeprefix("!"))


def events_of(workflow: Node) -> Events:
    on = workflow.get("on")
    names = list(on.fields) if on and on.is_mapping else as_list(on.data if on else None)
    if not on or not names or not all(isinstance(n, str) and n.isidentifier() for n in names):
        raise workflow.wrong("on", "an event, a list of events, or a mapping of them")
    return Events({name: _event(name, on.get(name)) for name in names})


def _event(name: str, node: Node | None) -> Event:
    if name == "schedule":
        entries = [item.data for item in node.items if item.is_mapping] if node else []
        return Event(name, {"cron": tuple(str(entry.get("cron")) for entry in entries)})
    if not node or not node.is_mapping:
        return Event(name)
    filters = {
        kind: _filter(node, kind) for kind in ("types", *_PATTERN_FILTERS) if node.data.get(kind)
    }
    for kind in ("branches", "tags", "paths"):
        if kind in filters and f"{kind}-ignore" in filters:
            raise node.error(f"GitHub allows {kind} or {kind}-ignore, but not both.", kind)
    inputs = mapping_at(typed(node), "inputs")
    return Event(name, filters, {each: _default(mapping_at(inputs, each)) for each in inputs})


def _filter(node: Node, kind: str) -> tuple[str, ...]:
    given = as_list(node.data[kind])
    if not given or not all(each and isinstance(each, str) for each in given):
        raise node.wrong(kind, "text or a list of texts")
    for pattern in given:
        try:
            globs.compiled(glob_of(pattern))
        except ExplorerError as error:
            raise node.error(str(error), kind) from None
    return tuple(given)


def _default(declared: dict[str, Any]) -> Any:
    if declared.get("default") is not None:
        return declared["default"]
    if declared.get("required") is True or declared.get("type") == "choice":
        return UNKNOWN
    return _EMPTY_INPUTS.get(to_text(declared.get("type")), "")


@lru_cache(maxsize=1024)
def runs_a_month(cron: str) -> float | None:
    """None for what is no cron line."""
    fields = re.sub("[a-z]+", lambda name: str(_CRON_NAMES.get(name[0], "?")), cron.lower()).split()
    sets = [_cron_numbers(text, *ends) for text, ends in zip(fields, _CRON_RANGES, strict=False)]
    if len(fields) != len(_CRON_RANGES) or not all(sets):
        return None
    minutes, hours, days, months, weekdays = sets
    # Where both kinds of day are given, either will do.
    combine = all if "*" in (fields[2][0], fields[4][0]) else any
    weekdays = {number % 7 for number in weekdays}
    year = (date(2025, 1, 1) + timedelta(offset) for offset in range(_DAYS))
    count = sum(
        day.month in months and combine((day.day in days, day.isoweekday() % 7 in weekdays))
        for day in year
    )
    return min(len(minutes), _MOST_AN_HOUR) * len(hours) * count / _DAYS * DAYS_A_MONTH


def _cron_numbers(text: str, least: int, most: int) -> set[int]:
    found: set[int] = set()
    for part in text.split(","):
        if not (match := _CRON_PART.fullmatch(part)):
            return set()
        first, last, step = match.groups()
        if first and not last and not step:
            last = first
        found.update(range(int(first or least), int(last or most) + 1, int(step or 1)))
    return {number for number in found if least <= number <= most}
