"""What a history has run, but its definition surely does not. In any doubt, a step stays."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from explorer.core.groups import grouped
from explorer.core.names import unnumbered
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.from_history import is_named_by
from explorer.definitions.trigger import MERGE_QUEUE, PULL_REQUEST, TAGS, Trigger
from explorer.store.traffic import Listing

Triggers = tuple[Trigger, ...]  # any of which may have started a build
Absent = dict[str, frozenset[str]]  # builds, by step


def absences(
    definition: Definition, makers: Mapping[str, Sequence[DefinedStep]], listed: Listing
) -> tuple[Absent, Absent]:
    """The builds in which conditions bar all that may be a stored step, and those of them in which
    only their changed files do."""
    keys = {name: {step.key for step in steps} for name, steps in makers.items() if steps}

    @cache
    def barred(trigger: Trigger) -> set[str]:
        found = definition.barred(trigger)
        return {name for name, own in keys.items() if own <= found}

    def absent(*, with_files: bool) -> Absent:
        found = grouped(
            (name, build)
            for build, triggers in _triggers(listed, with_files=with_files)
            for name in set.intersection(*map(barred, triggers))
        )
        return {name: frozenset(builds) for name, builds in sorted(found.items())}

    always = absent(with_files=False)
    if not any(c.example_paths() for s in definition.jobs.values() for c in s.conditions):
        return always, {}
    every = absent(with_files=True)
    return every, {name: builds.difference(always.get(name, ())) for name, builds in every.items()}


def possible_makers(
    name: str, queues: Collection[str], names: Mapping[DefinedStep, str | None]
) -> list[DefinedStep]:
    """The steps that a stored one may be, of those whose stored `names` are given.

    Failing one of its name, it may be one that only a run can name, or one that has never run on
    the same queue, under a new name.
    """
    if own := [step for step in names if names[step] == name]:
        # A namesake takes a lower number in the builds that skip those before it.
        plain = unnumbered(name)
        return own + [step for step in names if step.name.startswith(f"{plain} #")]
    if fitting := [step for step in names if is_named_by(step, name)]:
        return fitting
    others = (s for s in names if s.may_be_renamed or not (names[s] or s.name_patterns))
    return [step for step in others if step.may_run_on(queues)]


def _triggers(listed: Listing, *, with_files: bool) -> Iterator[tuple[str, Triggers]]:
    """Of each build whose record tells enough. One that a person started may run anything."""
    builds = listed.builds
    default_branch = next(filter(None, listed.branch[builds.trunk][::-1]), None)
    for row, name in enumerate(builds.name):
        event, branch = builds.trigger[row], listed.branch[row].removeprefix("refs/heads/")
        if not listed.has_event[row]:
            continue
        files = (builds.files[row] or ()) if with_files else ()
        trigger = Trigger(files, run_all=not files, event=event, default_branch=default_branch)
        if event == PULL_REQUEST:
            trigger = replace(trigger, branch=branch or None, is_stored=True)
            drafts = {0: [False], 1: [True]}.get(builds.draft[row], [False, True])
            yield name, tuple(replace(trigger, draft=draft) for draft in drafts)
        elif event == MERGE_QUEUE or (event == "schedule" and builds.trunk[row]):
            yield name, (replace(trigger, changed=(), run_all=True, nightly=event == "schedule"),)
        elif event == "push" and builds.trunk[row]:
            yield name, (replace(trigger, branch=branch or None, default_branch=branch or None),)
        elif event == "push" and branch:
            # The store does not tell a tag from a branch, but a pull request has only branches.
            refs = [branch] if builds.duplicates[row] else [branch, TAGS + branch]
            yield name, tuple(replace(trigger, branch=ref) for ref in refs)
