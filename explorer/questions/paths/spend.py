"""The reverse of selection: what a change to each source path sets off."""

from collections import Counter
from dataclasses import dataclass, replace

from explorer.definitions.definition import Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.selection import NO_STEPS_FILE, running
from explorer.definitions.trigger import Trigger

MAX_PATHS = 1_000


@dataclass(frozen=True)
class SetOff:
    path: str
    keys: set[str]  # besides the steps that any change runs
    runs_all: bool


def set_off(
    definition: Definition, trigger: Trigger, forecast: Forecast | None
) -> tuple[list[SetOff], list[str]]:
    """Each path that the definition names, the costliest first. A folder stands for a file that
    lies in it directly. Of very many paths, those that the most steps name are kept.

    Then the paths whose change alone runs less than any other does.
    """
    rules = definition.rules
    named = Counter(path for step in definition.jobs.values() for path in step.example_paths())
    paths = [
        *rules.mirror_paths,
        *rules.run_all_paths(),
        *(path for path, _ in named.most_common()),
    ]
    always = running(definition, replace(trigger, changed=(NO_STEPS_FILE,)))
    patterns = {
        k: v for each in definition.pipelines.values() for k, v in each.path_patterns.items()
    }
    found, ignored = {}, []
    for path in filter(None, paths[:MAX_PATHS]):
        runs_all = rules.runs_all(path) or rules.runs_all(f"{path}/")
        keys = running(definition, replace(trigger, changed=(path,), run_all=runs_all))
        name = patterns.get(path, path.rstrip("/"))
        if keys - always:
            found[name] = SetOff(name, keys - always, runs_all)
        if path in patterns and always - keys:
            ignored.append(name)

    def rank(each: SetOff) -> tuple[float, float, int, str]:
        total = forecast.total(each.keys) if forecast else None
        spend = (total.cost_usd or 0, total.machine_seconds) if total else (0, 0)
        return -spend[0], -spend[1], -len(each.keys), each.path

    return sorted(found.values(), key=rank), ignored
