"""That each trigger runs the steps that it should, on their queues, and cancels as it should."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.core import globs
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.edits import is_on, occasion_of
from explorer.definitions.patching.proof.reading import Pair, Reading
from explorer.definitions.trigger import OTHER_BRANCH, PULL_REQUEST, TAGS, USUAL, Trigger


def flaws(reading: Reading, pair: Pair, trigger: Trigger) -> Iterator[str]:
    was = reading.old.verdicts[trigger][pair.old.key]
    now = reading.new.verdicts[trigger][pair.new.key]
    where = f"on {trigger.event_name}" + "".join(f" that changes {f}" for f in trigger.changed)
    if _should_run(reading, pair, trigger) not in (None, now.runs):
        yield f"would {'run' if now.runs else 'not run'} {where}"
    if now.runs and not was.runs and pair.before.deploys:
        yield f"deploys, and would start to run {where}"
    is_duplicate = was.runs and not now.runs and reading.key == "skip_duplicates"
    if is_duplicate and not reading.old.runs_on(pair.old, PULL_REQUEST):
        yield f"runs {where} but on no pull request, so it is no duplicate"
    if was.runs and now.runs:
        if not pair.edit.key and was.is_certain != now.is_certain:
            yield f"might not run as it does now {where}"
        if not trigger.changed:
            yield from _queue(pair, trigger)
            yield from _cancelling(reading, pair, trigger)


def _should_run(reading: Reading, pair: Pair, trigger: Trigger) -> bool | None:
    """None where the scenario leaves that open."""
    edit, step, occasion = pair.edit, pair.old, occasion_of(trigger)
    ran = reading.old.runs(step, trigger)
    match edit.key:
        case "remove_on":
            return ran and not is_on(trigger, edit.on)
        case "skip_drafts" if trigger.draft:
            return not edit.skip_drafts and reading.old.runs(step, replace(trigger, draft=False))
        case "skip_duplicates" if occasion == "other_branch":
            if not edit.skip_duplicates:
                return ran or None
            if trigger.branch == OTHER_BRANCH or not ran:
                return False
            # A branch that a file names may have no pull request, so a deploy from it stays.
            return pair.before.deploys or None
        case "paths" if trigger.changed:
            return _passes_filter(reading, step, trigger)
        case "only_on" if occasion:
            if occasion not in edit.only_on or reading.old.runs_on(step, occasion):
                return ran and occasion in edit.only_on
            is_usual = replace(trigger, default_branch=None) in USUAL
            return (is_usual and not edit.pipeline) or None
    # A step that starts on a new occasion takes those that it needs with it.
    starting = (other for each in reading.edits if occasion in each.only_on for other in each.steps)
    if any(step.key in reading.old.waits[other.key] for other in starting):
        return ran or None
    return ran


def _passes_filter(reading: Reading, step: DefinedStep, trigger: Trigger) -> bool | None:
    old, edit, plain = reading.old, reading.edit(step), replace(trigger, changed=())
    is_change = trigger.kind in (PULL_REQUEST, "push") and TAGS not in (trigger.branch or "")
    if not is_change and not old.definition.pipelines:
        return None  # Buildkite filters every build, by its last commit if need be
    if not is_change or not is_on(trigger, edit.on) or not old.runs(step, plain):
        return old.runs(step, trigger) or (None if old.runs(step, plain) else False)
    # The filter replaces the pipeline's or the step's, and the other of the two stays.
    gating = old.definition.rules.gating(step.key, plain)
    other = gating.paths if edit.pipeline else gating.pipeline_paths
    if other is None:
        return None
    return all(globs.matches(each or ("**",), trigger.changed[0]) for each in (edit.paths, other))


def _queue(pair: Pair, trigger: Trigger) -> Iterator[str]:
    edit, wanted = pair.edit, pair.before.queues(trigger)
    if edit.queue and is_on(trigger, edit.on):
        labels = ",".join(sorted(edit.queue.lower().split(",")))
        wanted = frozenset(labels if edit.from_queue in (None, each) else each for each in wanted)
    if (found := pair.after.queues(trigger)) != wanted:
        yield f"would run on {' or '.join(sorted(found))}"


def _cancelling(reading: Reading, pair: Pair, trigger: Trigger) -> Iterator[str]:
    was = reading.old.definition.rules.gating(pair.old.key, trigger).cancels
    now = reading.new.definition.rules.gating(pair.new.key, trigger).cancels
    is_cancelled = now in ("superseded", "duplicates")
    if pair.edit.key != "cancel_superseded":
        if was != now:
            yield "would be held or cancelled differently by newer builds"
    elif was != now and pair.before.deploys:
        yield f"deploys on {trigger.event_name}, and must not be cut short or overlap"
    elif was != now and is_cancelled and occasion_of(trigger) not in (PULL_REQUEST, "other_branch"):
        yield f"would be cancelled on {trigger.event_name}"
    elif trigger.kind == PULL_REQUEST and is_cancelled != pair.edit.cancel_superseded:
        yield "has a concurrency group that is not one for each pull request"
