"""The file that `plan --out` writes."""

from pathlib import Path

from explorer.core.names import MAX_SHARDS
from explorer.formats.documents import documents
from explorer.formats.files import open_file
from explorer.formats.json_fields import JsonObject, Seconds, Text, parsed
from explorer.questions.check.checking import PlanFile


class _SavedShard(JsonObject):
    tests: list[Text]
    seconds: Seconds


class _SavedPlan(JsonObject):
    shards: tuple[_SavedShard, ...] = ()
    setup_seconds: Seconds = None


def load(path: Path, scratch: Path) -> PlanFile:
    file = open_file(path, scratch)
    document = next(documents(file))
    plan = parsed(_SavedPlan, document if isinstance(document, dict) else {}, file.name)
    if not 1 <= len(plan.shards) <= MAX_SHARDS:
        raise file.error("not a plan. `ci-explorer plan STEP --shards N --out FILE` writes one.")
    tests = [[test for test in shard.tests if test] for shard in plan.shards]
    return PlanFile(
        tests, [shard.seconds or 0.0 for shard in plan.shards], plan.setup_seconds or 0.0
    )
