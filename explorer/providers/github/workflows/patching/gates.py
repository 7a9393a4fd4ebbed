"""Edits to when a workflow or a job runs: its `on`, its `if` and its concurrency group."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from explorer.core import globs
from explorer.definitions.conditions import all_of, bracketed
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching import reading
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError, is_on, occasion_of
from explorer.definitions.patching.yaml_data import in_quotes, put
from explorer.definitions.trigger import (
    OTHER_BRANCH,
    PULL_REQUEST,
    TRUNKS,
    USUAL,
    Trigger,
    with_default_branch,
)
from explorer.definitions.yaml_models import as_list
from explorer.providers.github.workflows import behaviour
from explorer.providers.github.workflows.behaviour import STATUS, ancestors, guards
from explorer.providers.github.workflows.events import glob_of
from explorer.providers.github.workflows.patching import written
from explorer.providers.github.workflows.patching.written import WrittenJob, embedded, quoted
from explorer.providers.github.workflows.rules import job_condition, levels_of
from explorer.providers.github.workflows.values import mapping_at
from explorer.providers.github.workflows.workflow import concurrency_of

_ON_DEFAULT = "github.ref_name == github.event.repository.default_branch"
_ON_OTHER_BRANCH = f"github.ref_type == 'branch' && {_ON_DEFAULT.replace('==', '!=')}"
_PUSHES = {
    "default_branch": _ON_DEFAULT,
    "other_branch": _ON_OTHER_BRANCH,
    None: "github.ref_type == 'tag'",
}
_NIGHTLY = "17 3 * * *"  # GitHub delays or drops schedules on the hour, when most are due
_EVENTS = {each.occasion: each.event for each in USUAL}
_OTHER_PUSH = Trigger(event="push", branch=OTHER_BRANCH)
_DRAFT = Trigger(event=PULL_REQUEST, draft=True)
_FILTER_ACTION = "dorny/paths-filter@v3"


class WrittenEvents:
    """Of the workflow that starts a draft's steps."""

    def __init__(self, draft: Draft) -> None:
        runs = job_condition(draft.step).runs
        known = draft.documents.default_branch
        self._draft, self._guess, self.read = draft, runs.default_branch, runs.workflow.events
        self.top = draft.documents.top(levels_of(draft.step)[0].job.node.location.file)
        # An example of each kind that starts it.
        self.triggers = with_default_branch(self.read.triggers(known or self._guess), known)

    def on(self, trigger: str | None) -> list[Trigger]:
        return [each for each in self.triggers if is_on(each, trigger)]

    def names(self, triggers: Sequence[Trigger]) -> list[str]:
        kinds = {trigger.kind for trigger in triggers}
        return [name for name in self.read if name.removesuffix("_target") in kinds]

    def unless(self, triggers: Sequence[Trigger]) -> list[str]:
        """Conditions that fail on these kinds of trigger, and on no other of the workflow's."""
        stopped = {occasion_of(each) for each in triggers if each.kind == "push"}
        kept = set(map(occasion_of, self.on("push"))) - stopped
        clauses = [clause for each, clause in _PUSHES.items() if each in kept]
        if "other_branch" in kept and len(stopped) == 1:
            clauses = [_negated([_PUSHES[stopped.pop()]])]
        pushes = "".join(f" || {clause}" for clause in clauses)
        return [
            f"github.event_name != {quoted(name)}{pushes if name == 'push' else ''}"
            for name in self.names(triggers)
        ]

    def only(self, trigger: str) -> str:
        """A condition that holds on that trigger alone."""
        if not self.on(trigger):
            raise UnsafeEditError(f"no {trigger} starts its workflow")
        return _negated(self.unless(self.on(trigger)))

    @contextmanager
    def edited(self) -> Iterator[dict[str, Any]]:
        """`on` as a mapping of mappings. A list stays one, unless an event now has a filter."""
        old = self.top["on"]
        written = old if isinstance(old, dict) else dict.fromkeys(as_list(old))
        on = {name: filters or {} for name, filters in written.items()}
        if not all(isinstance(on[name], dict) for name in on.keys() - {"schedule"}):
            raise UnsafeEditError("an event of its `on` has filters that are no mapping")
        yield on
        if not on:
            raise UnsafeEditError("nothing would start the workflow")
        new = {
            name: filters or (None if written.get(name) is None else {})
            for name, filters in on.items()
        }
        if new != written:
            self.top["on"] = new if isinstance(old, dict) or any(new.values()) else list(new)

    def default_branches(self) -> list[str]:
        """Where nothing tells which it is, each that it may be."""
        if known := self._draft.documents.default_branch:
            return [known]
        filters = (event.filters.get("branches", ()) for event in self.read.values())
        named = {*reading.named_branches(self._draft.definition)}.union(*filters)
        if likely := [name for name in TRUNKS if name in named]:
            return likely
        likely = list(TRUNKS) if self._guess in TRUNKS else [self._guess]
        self._draft.leave(f"check that the default branch is {' or '.join(likely)}")
        return likely

    def set_branches(self, branches: Sequence[str]) -> None:
        """Of pushes. Tags start it as before, though a filter of branches alone shuts them out."""
        has_tags = None in map(occasion_of, self.on("push"))
        with self.edited() as on:
            push = on.setdefault("push", {})
            push.pop("branches-ignore", None)
            put(push, "branches", list(dict.fromkeys(branches)) or None)
            if has_tags and not {"tags", "tags-ignore"} & push.keys():
                push["tags"] = [in_quotes("**")]
            if not branches and not has_tags:
                del on["push"]


def _negated(conditions: Sequence[str]) -> str:
    """Of conditions that are made of comparisons."""
    if any("&&" in each for each in conditions):
        return f"!({all_of(conditions)})"
    opposite = {"==": "!=", "!=": "==", "||": "&&"}
    return " || ".join(" ".join(opposite.get(w, w) for w in each.split()) for each in conditions)


def remove_on(draft: Draft) -> None:
    _skip_on(draft, WrittenEvents(draft).on(draft.edit.on))


def skip_drafts(draft: Draft) -> None:
    steps = [step for step in draft.steps if _runs([step], _DRAFT)]
    if not draft.edit.skip_drafts:
        _lift(draft, r"\.draft")
    elif steps:
        _skip(draft.of(steps), ["github.event.pull_request.draft != true"], [_DRAFT])
        events = WrittenEvents(draft)
        with events.edited() as on:  # or else nothing would run when a draft becomes ready
            for name in events.names(events.on(PULL_REQUEST)):
                types = as_list(on[name].get("types")) or ["opened", "synchronize", "reopened"]
                on[name]["types"] = list(dict.fromkeys([*types, "ready_for_review"]))


def skip_duplicates(draft: Draft) -> None:
    edit, events = draft.edit, WrittenEvents(draft)
    if _runs(draft.steps, _OTHER_PUSH) != edit.skip_duplicates:
        return
    if not edit.skip_duplicates:
        if edit.pipeline:
            events.set_branches(["**"])
        else:
            _lift(draft, "event_name")
        return
    if edit.lone_pushes:
        raise UnsafeEditError(
            f"pushes with no pull request would stop too, and the history has {edit.lone_pushes}. "
            'To stop them, write only_on = ["default_branch"] with on = "push"'
        )
    draft.notes.append("a branch with no pull request is no longer built on push")
    if not edit.pipeline:
        _skip_on(draft, [_OTHER_PUSH])
        return
    # A condition may name only the start of some branches.
    named = [
        f"{n}**" if n.endswith(("/", "-")) else n for n in reading.named_branches(draft.definition)
    ]
    listed = events.read["push"].filters.get("branches", ())
    narrow = [each for each in listed if not globs.matches([glob_of(each)], OTHER_BRANCH)]
    events.set_branches([*events.default_branches(), *named, *narrow])


def only_on(draft: Draft) -> None:
    events, wanted = WrittenEvents(draft), draft.edit.only_on
    new = [occasion for occasion in wanted if occasion not in map(occasion_of, events.triggers)]
    unwanted = [each for each in events.triggers if occasion_of(each) not in (None, *wanted)]
    dropped = events.names(unwanted) if draft.edit.pipeline else []
    with events.edited() as on:
        for name in (_EVENTS[each] for each in new):
            on.setdefault(name, [{"cron": in_quotes(_NIGHTLY)}] if name == "schedule" else {})
        for name in set(dropped) - {"push"}:
            del on[name]
    if "default_branch" in new or "push" in dropped:
        events.set_branches(events.default_branches() if "default_branch" in wanted else [])
    if "merge_queue" in new:
        draft.leave("turn on the merge queue in the default branch's rules")
    workflow = [s for s in draft.definition.jobs.values() if s.workflow == draft.step.workflow]
    if draft.edit.pipeline:
        others = [step for step in workflow if behaviour.of_step(step).deploys]
    else:
        running = [each for each in events.triggers if _runs(draft.steps, each)]
        if set(wanted) - {*new, *map(occasion_of, running)}:  # its own `if` keeps it from one
            _lift(draft, r"event_name|github\.ref")
            unwanted += [e for e in events.triggers if e not in running and not occasion_of(e)]
        else:
            unwanted = [each for each in unwanted if each in running]
        _skip_on(draft, unwanted)
        waits = reading.waited_for(draft.definition)
        needed = {key for step in draft.steps for key in (step.key, *waits[step.key])}
        others = [step for step in workflow if step.key not in needed]
    _skip(draft.of(others), [f"github.event_name != {quoted(_EVENTS[each])}" for each in new], [])


def set_paths(draft: Draft) -> None:
    events = WrittenEvents(draft)
    changes = (PULL_REQUEST, "default_branch", "other_branch")
    triggers = [each for each in events.on(draft.edit.on) if occasion_of(each) in changes]
    if not draft.edit.pipeline:
        _filter_jobs(draft, triggers)
        return
    # A workflow's filters have no braces, and only `paths` takes a `!`.
    name, patterns = "paths", [each for one in draft.edit.paths for each in _without_braces(one)]
    ignored = [each[1:] for each in patterns if each[0] == "!"]
    if ignored and patterns == list(globs.others(ignored)):
        name, patterns = "paths-ignore", ignored
    with events.edited() as on:
        for filters in (on[event] for event in events.names(triggers)):
            filters.pop("paths-ignore" if name == "paths" else "paths", None)
            put(filters, name, list(map(in_quotes, patterns)) or None)
    if patterns:
        draft.notes.append("a required check of it stays pending where the filter skips it")


def cancel_on_any_branch(draft: Draft) -> None:
    """But for the default branch. A group of its own for each run there holds none back."""
    branch = f"github.event_name == 'push' && {_ON_OTHER_BRANCH} && github.ref"
    _cancel(
        draft, [branch] if WrittenEvents(draft).on("other_branch") and not draft.edit.on else []
    )


def cancel_on_pull_requests(draft: Draft) -> None:
    _cancel(draft, [])
    draft.notes.append("it deploys from other branches, so only pull requests are cancelled")


def _cancel(draft: Draft, branch: Sequence[str]) -> None:
    events, rules, is_wanted = (
        WrittenEvents(draft),
        draft.definition.rules,
        draft.edit.cancel_superseded,
    )
    usual = events.on(PULL_REQUEST)[:1] or events.on("other_branch")[:1]
    now = {rules.gating(s.key, t).cancels for t in usual for s in draft.steps if _runs([s], t)}
    if is_wanted and now <= {"superseded", "duplicates"}:
        return
    # A called workflow has its caller's name, and would wait for ever for a group that they share.
    is_called = "workflow_call" in events.read
    scopes = [(events.top, f"{draft.step.workflow or 'called'}-" if is_called else "")]
    if not draft.edit.pipeline:
        scopes = []
        for job in written.whole_jobs(draft):
            cell = "${{ strategy.job-index }}-" if "strategy" in job.fields else ""
            scopes.append((job.fields, f"{job.id}-{cell}"))
    change = " || ".join(["github.event.pull_request.number", *branch, "github.run_id"])
    for scope, prefix in scopes:
        group = concurrency_of(scope)
        if not is_wanted:
            if group.get("cancel-in-progress", "false") != "false":
                del scope["concurrency"]
        elif group:
            scope["concurrency"] = group
            group["cancel-in-progress"] = embedded(events.only(PULL_REQUEST))
        else:
            name = f"{embedded('github.workflow')}-{prefix}{embedded(change)}"
            group = {"group": name, "cancel-in-progress": True}
            put(scope, "concurrency", group, ("on", *written.HEAD))


def _filter_jobs(draft: Draft, on: Sequence[Trigger]) -> None:
    """A first job asks which files changed, since GitHub has no such filter for a job."""
    asked = [job.set_apart() for job in written.outermost(draft)]
    jobs = asked[0].jobs
    filtering = [name for name, job in jobs.items() if "/paths-filter@" in str(job)]
    for each, name in product(asked, filtering):
        written.amend_if(each.fields, lifted=re.escape(f"needs.{name}.outputs"))
    if not draft.edit.paths:
        return
    name = next((n for n in filtering if not {"if", "needs", "strategy"} & jobs[n].keys()), "")
    if not name:
        name = written.new_id(jobs, "changes")
        job = {
            "runs-on": "ubuntu-latest",
            "permissions": {"contents": "read", "pull-requests": "read"},
            "outputs": {},
            "steps": [{"uses": "actions/checkout@v4"}],
        }
        asked[0].insert_before(name, job)
        draft.notes.append(f"a new job, {name}, runs {_FILTER_ACTION} in each build")
    steps = jobs[name]["steps"]
    output = written.new_id([str(step.get("id")) for step in steps], f"{asked[0].id}-files")
    steps.append({"id": output, "uses": _FILTER_ACTION, "with": _filter_inputs(draft.edit.paths)})
    outputs = jobs[name]["outputs"] = mapping_at(jobs[name], "outputs")
    outputs[output] = embedded(f"steps.{output}.outputs.changed")
    for each in asked:
        each.add_need(name)
    is_changed = f"needs.{name}.outputs.{output} == 'true'"
    events = WrittenEvents(draft)
    if exempt := [each for each in events.triggers if each not in on and _runs(draft.steps, each)]:
        is_changed += f" || {_negated(events.unless(exempt))}"
    _skip_jobs(draft, asked, [is_changed], on)


def _filter_inputs(patterns: Sequence[str]) -> dict[str, Any]:
    """The action takes a file that fits any one pattern, so an exclusion needs `every`."""
    wanted = [each for each in patterns if each[0] != "!"]
    unwanted = [each for each in patterns if each[0] == "!"]
    if unwanted and len(wanted) > 1:
        wanted = ["{" + ",".join(wanted) + "}"]
    filters = "changed:\n" + "".join(f"  - {quoted(each)}\n" for each in (*wanted, *unwanted))
    return ({"predicate-quantifier": "every"} if unwanted else {}) | {"filters": filters}


def _skip_on(draft: Draft, triggers: Sequence[Trigger]) -> None:
    _skip(draft, WrittenEvents(draft).unless(triggers), triggers)


def _skip(draft: Draft, conditions: Sequence[str], on: Sequence[Trigger]) -> None:
    """Its steps run only if the conditions hold, which may fail `on` these kinds of trigger."""
    if not conditions:
        return
    whole = []
    for job in written.outermost(draft):
        if job.is_whole or job.matrix.entries_of_asked():
            whole.append(job.set_apart())  # `exclude` cannot undo an `include`
        else:
            job.matrix.remove_asked(bracketed(_negated(conditions)))
    _skip_jobs(draft, whole, conditions, on)


def _skip_jobs(
    draft: Draft, jobs: Sequence[WrittenJob], conditions: Sequence[str], on: Sequence[Trigger]
) -> None:
    """The jobs that need them run as before."""
    kinds = {(each.kind, occasion_of(each)) for each in on}
    triggers = reading.triggers_of([draft.definition], [], draft.documents.default_branch)
    triggers = [each for each in triggers if (each.kind, occasion_of(each)) in kinds]
    running = [s for s in draft.definition.jobs.values() if any(_runs([s], t) for t in triggers)]
    for job in sorted(jobs, key=lambda job: len(ancestors(job.jobs, job.id))):
        held_by = guards(job.jobs, job.id)
        written.amend_if(job.fields, [each for each in conditions if each not in held_by])
        staying = {name for step in running for name in written.path_of(step)[1:]}
        staying -= {each.id for each in jobs if each.jobs is job.jobs}
        reads_result = re.compile(rf"needs\.({re.escape(job.id)}|\*)\.result|(?i:toJSON\(needs\))")
        for name, fields in job.jobs.items():
            if name not in staying or job.id not in ancestors(job.jobs, name):
                continue
            if reads_result.search(str(fields)):
                draft.leave(f"let {name} take a skipped {job.id} for a pass")
            if not STATUS.search(str(fields.get("if"))):
                with written.keeping_guards(job.jobs, but=conditions):
                    written.amend_if(fields, ["!failure()", "!cancelled()"])
                draft.notes.append(f"{name} needs it, and now also runs where it is skipped")


def _lift(draft: Draft, pattern: str) -> None:
    for job in written.whole_jobs(draft):
        written.amend_if(job.fields, lifted=pattern)


def _runs(steps: Sequence[DefinedStep], trigger: Trigger) -> bool:
    return any(job_condition(step).holds(trigger) is not False for step in steps)


def _without_braces(pattern: str) -> list[str]:
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [each for one in found[1].split(",") for each in _without_braces(before + one + after)]
