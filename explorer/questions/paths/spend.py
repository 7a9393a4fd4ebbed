"""The reverse of selection: what a change to each source path sets off."""

from dataclasses import dataclass

from explorer.definitions.changes import own_paths, pattern_paths
from explorer.definitions.conditions import Trigger
from explorer.definitions.definition import Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.selection import ROCM_BASE, Selector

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
    selector, named = Selector(definition), dict[str, int]()
    for step in definition.jobs.values():
        for path in own_paths(step):
            named[path] = named.get(path, 0) + 1
    paths = [*pattern_paths(definition), *sorted(named, key=lambda path: -named[path])]
    paths[:0] = [ROCM_BASE] * any(step.mirror_of for step in definition.jobs.values())
    always = selector.running(Trigger(changed=(_NO_STEPS_FILE,)))
    found = {}
    for path in filter(None, paths[:MAX_PATHS]):
        runs_all = selector.runs_all(path) or selector.runs_all(f"{path}/")
        keys = selector.running(Trigger(changed=(path,), run_all=runs_all)) - always
        if keys:
            found[path.rstrip("/")] = SetOff(path.rstrip("/"), keys, runs_all)

    def rank(each: SetOff) -> tuple[float, float, int, str]:
        total = forecast and forecast.total(each.keys)
        spend = (total.cost_usd or 0, total.machine_seconds) if total else (0, 0)
        return -spend[0], -spend[1], -len(each.keys), each.path

    return sorted(found.values(), key=rank)
