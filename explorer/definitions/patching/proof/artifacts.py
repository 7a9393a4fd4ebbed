"""That each artifact is uploaded once, and still meets those that download it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.proof.reading import Reading, Side, family


class Upload(NamedTuple):
    step: DefinedStep
    name: str  # "*" where the service tells artifacts apart by their job


def flaws(reading: Reading) -> Iterator[str]:
    old, new = reading.old, reading.new
    had, has = _uploads(old), _uploads(new)
    clashed = {reading.became.get(each.step) for each in _clashes(had)}
    for each in _clashes(has):
        if each.step not in clashed:
            yield f'the artifact "{each.name}" would be uploaded twice'
    if had:
        for file, pattern in old.definition.dialect.patcher.outside_downloads(old.definition):
            yield from (f"{file} downloads {lost}" for lost in _lost(reading, pattern, had, has))
    gone = sorted({each.name for each in had} - {each.name for each in has})
    for _, was, now, _, after in reading.pairs:
        caches = {act.cache for act in after.acts if act.cache}
        if caches and (caches & _caches_before(old, was)) - _caches_before(new, now):
            yield f'"{was.name}" would no longer wait for the job that saves its cache'
        for pattern in sorted({act.downloads for act in after.acts if act.downloads}):
            for on in (trigger for trigger in reading.triggers if new.runs(now, trigger)):
                were = [u for u in had if u.step.key in old.waits[was.key] and old.runs(u.step, on)]
                are = [u for u in has if u.step.key in new.waits[now.key] and new.runs(u.step, on)]
                for lost in _lost(reading, pattern, were, are):
                    yield f'"{was.name}" downloads {lost}'
            for name in gone:  # each is unpacked into a folder of its name
                if fnmatchcase(name, pattern) and any(f"{name}/" in a.text for a in after.acts):
                    yield f'"{was.name}" reads the artifact "{name}", which would be gone'


def _uploads(side: Side) -> list[Upload]:
    return [Upload(s, a.uploads) for s in side.jobs for a in side.behaviour(s).acts if a.uploads]


def _caches_before(side: Side, step: DefinedStep) -> set[str]:
    """Those of the steps that it waits for."""
    earlier = (side.definition.steps[key] for key in side.waits[step.key])
    return {act.cache for each in earlier for act in side.behaviour(each).acts}


def _clashes(uploads: Sequence[Upload]) -> list[Upload]:
    counts = Counter((step.workflow, name) for step, name in uploads if name != "*")
    return [each for each in uploads if counts[each.step.workflow, each.name] > 1]


def _lost(
    reading: Reading, pattern: str, before: Sequence[Upload], after: Sequence[Upload]
) -> Iterator[str]:
    """What one download can no longer count on. A pattern may lose a shard or a cell."""
    sources = {family(step) for step, name in after if fnmatchcase(name, pattern)}
    for step, name in (each for each in before if fnmatchcase(each.name, pattern)):
        heir, what = reading.became.get(step, step), "an artifact" if name == "*" else f'"{name}"'
        if family(heir) not in sources:
            yield f'{what} from "{step.name}", which it would no longer find. Change that first'
        elif heir.shards > step.shards == 1:
            yield f'{what} from "{step.name}", of which each shard would make only a part'
