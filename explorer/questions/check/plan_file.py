"""The file that `plan --out` writes."""

from pathlib import Path

from explorer.core.names import MAX_SHARDS
from explorer.formats.documents import documents, objects, seconds, text
from explorer.formats.files import open_file
from explorer.questions.check.checking import PlanFile


def load(path: Path, scratch: Path) -> PlanFile:
    file = open_file(path, scratch)
    plan = next(documents(file))
    shards = objects(file, plan.get("shards"), "shards") if isinstance(plan, dict) else []
    if not 1 <= len(shards) <= MAX_SHARDS:
        raise file.error("not a plan. `ci-explorer plan STEP --shards N --out FILE` writes one.")
    tests, times = [], []
    for number, shard in enumerate(shards, 1):
        location = f"shard {number}"
        names, time = shard.get("tests"), seconds(file, shard.get("seconds"), location)
        if time is None or not isinstance(names, list):
            raise file.error('it needs a list of "tests" and its "seconds".', location)
        tests.append(list(filter(None, map(text, names))))
        times.append(time)
    return PlanFile(tests, times, seconds(file, plan.get("setup_seconds"), "setup_seconds") or 0.0)
