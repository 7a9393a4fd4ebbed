"""The reverse of selection: what a change to each source path sets off."""

from collections import Counter
from dataclasses import dataclass

from explorer.definitions.definition import Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.selection import running
from explorer.definitions.trigger import Trigger

MAX_PATHS = 1_000

_NO_STEPS_FILE = "\0"


@dataclass(frozen=True)
class SetOff:
    path: str
    keys: set[str]  # besides the steps that any change runs
    runs_all: bool


def set_off(definition: Definition, forecast: Forecast | None) -> list[SetOff]:
    """Each path that the definition names, the costliest first. A folder stands for a file that
    lies in it directly. Of very many paths, those that the most steps name are kept."""
    rules = definition.rules
    named = Counter(path for step in definition.jobs.values() for path in step.example_paths())
    paths = [
        *rules.mirror_paths,
        *rules.run_all_paths(),
        *(path for path, _ in named.most_common()),
    ]
    always = running(definition, Trigger(changed=(_NO_STEPS_FILE,)))
    found = {}
    for path in filter(None, paths[:MAX_PATHS]):
        runs_all = rules.runs_all(path) or rules.runs_all(f"{path}/")
        keys = running(definition, Trigger(changed=(path,), run_all=runs_all)) - always
        if keys:
            found[path.rstrip("/")] = SetOff(path.rstrip("/"), keys, runs_all)

    def rank(each: SetOff) -> tuple[float, float, int, str]:
        total = forecast.total(each.keys) if forecast else None
        spend = (total.cost_usd or 0, total.machine_seconds) if total else (0, 0)
        return -spend[0], -spend[1], -len(each.keys), each.path

    return sorted(found.values(), key=rank)
