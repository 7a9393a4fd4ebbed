"""The source paths whose changes set off the most spend."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

from explorer.core import globs
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.trigger import Trigger
from explorer.model.forecast.history import History
from explorer.model.prices.billing import Bill
from explorer.providers.reading import read
from explorer.questions import definitions, options
from explorer.questions.definition_forecasts import Priced, Time, unedited
from explorer.questions.forecasts import with_changed_files
from explorer.questions.options import question
from explorer.questions.workspace import Workspace
from explorer.render.definition_charts import counted, ranked
from explorer.render.definition_words import NO_STORE, spent
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Usd, table_of
from explorer.render.style import Chart
from explorer.render.words import command, cost, listed, money, plural, quoted

MAX_PATHS = 1_000

_NO_STEPS_FILE = "\0"  # a changed file that no step names


def _cost(row: "PathRow") -> str:
    return "" if row.unpriced_seconds is None else cost(row.cost_usd, row.unpriced_seconds)


def _monthly_cost(row: "PathRow") -> str:
    return "" if row.builds_a_month is None else money(row.cost_per_month_usd)


class PathRow(Row):
    path: Annotated[str, Column("A change to")]
    steps: Annotated[int, Column("Steps"), About("Beside those that any change runs.")]
    runs_all: Annotated[bool, Column("Runs all"), About("Whether it is a run-all pattern.")]
    machine_seconds: Annotated[Time, Column("Machine time")]
    cost_usd: Annotated[Usd | None, Column("Cost", _cost)]
    unpriced_seconds: Seconds | None
    builds_a_month: Annotated[float | None, Column("Builds a month"), About("That changed it.")]
    machine_seconds_per_month: Seconds | None
    cost_per_month_usd: Annotated[
        Usd | None,
        Column("A month", _monthly_cost),
        About("A build that changed several paths counts for each."),
    ]


class Paths(Row):
    pipeline: str | None
    rows: list[PathRow]
    ignored: Annotated[list[str], About("Patterns whose change alone runs less than any other.")]


class _Path(NamedTuple):
    name: str
    pattern: str
    runs_all: bool
    steps: set[str]  # the keys that a change to it runs


@question("find")
def paths(
    space: Workspace,
    definition: options.DefinitionArgument,
    *,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Paths]:
    """Which source paths set off the most spend."""
    written = read(definition, devices, repository)
    [found], records = definitions.with_history(space, [written], pipeline)
    trigger = definitions.trigger_of([found], records)
    priced = unedited(records)
    histories = {
        name: with_changed_files(space, each.history, repository)
        for name, each in priced.forecasts.items()
    }
    always = set(found.running(replace(trigger, changed=(_NO_STEPS_FILE,))))
    named = list(_named(found, trigger))
    rows = [
        _row(path, [found.jobs[key] for key in path.steps - always], priced, histories)
        for path in named
        if path.steps - always
    ]
    rows.sort(key=_rank)
    ignored = [path.name for path in named if found.pipelines and always - path.steps]
    notes = [] if histories else [NO_STORE]
    if histories and rows and rows[0].builds_a_month is None:
        notes.append("How often each path changes is not known. Run this in the project's clone.")
    if ignored and rows:
        notes.append(f"A change to only {quoted(ignored)} runs less than others do.")
    return Result(
        _headline(rows, ignored, found.dialect.step_word),
        Paths(pipeline=priced.pipeline, rows=rows, ignored=ignored),
        subject=f"{found.name} · source paths",
        tables=[table_of(PathRow, _shown(rows))],
        warnings=found.warnings,
        notes=notes,
        pipelines=list(histories),
        step_word=found.dialect.step_word,
        draw=lambda: _charts(_shown(rows)),
        next_command=command("advise", "--definition", definition),
    )


def _named(definition: Definition, trigger: Trigger) -> Iterator[_Path]:
    """Each path that the definition names. Of very many, those that the most steps name."""
    rules, jobs = definition.rules, definition.jobs.values()
    patterns = {path: glob for step in jobs for path, glob in step.example_paths().items()}
    counts = Counter(path for step in jobs for path in step.example_paths())
    examples = [*rules.mirror_paths, *rules.run_all_paths(), *dict(counts.most_common())]
    seen = set()
    for path in filter(None, examples[:MAX_PATHS]):
        if (name := patterns.get(path) or path.rstrip("/")) not in seen:
            seen.add(name)
            runs_all = rules.runs_all(path) or rules.runs_all(f"{path}/")
            keys = definition.running(replace(trigger, changed=(path,), run_all=runs_all))
            yield _Path(name, patterns.get(path) or globs.at_or_below(name), runs_all, set(keys))


def _row(
    path: _Path, steps: Sequence[DefinedStep], priced: Priced, histories: dict[str, History]
) -> PathRow:
    counts, bills = [], []
    for pipeline, history in histories.items():
        own = [step for step in steps if priced.edits.pipelines[step] == pipeline]
        if own and (count := _builds_a_month(history, path.pattern)) is not None:
            counts.append(count)
            bills.append(priced.bill(own, "before") * count)
    month = Bill.total(bills)
    return PathRow(
        path=path.name,
        steps=len(steps),
        runs_all=path.runs_all,
        **vars(priced.spend(priced.bill(steps, "before"))),
        builds_a_month=max(counts, default=None),
        machine_seconds_per_month=month.machine_seconds if bills else None,
        cost_per_month_usd=month.cost_usd if bills else None,
    )


def _builds_a_month(history: History, pattern: str) -> float | None:
    """Of pull requests and pushes. Those whose files are unknown are taken to be like the rest."""
    builds, scale = history.today.builds, history.scale()
    scope = builds.on("pull_request") | builds.on("push")
    changes = [each for each in builds.files[scope] if each is not None] or history.recent_changes
    if not changes or scale is None:
        return None
    fitting = set(filter(globs.compiled(pattern).fullmatch, set().union(*changes)))
    share = sum(not fitting.isdisjoint(files) for files in changes) / len(changes)
    return share * scale * float(scope.sum())


def _shown(rows: Sequence[PathRow]) -> list[PathRow]:
    """With the run-all paths as one, where nothing tells them apart."""
    alike = [row for row in rows if row.runs_all and row.builds_a_month is None]
    first = [replace(alike[0], path=listed([row.path for row in alike], 2))] if alike else []
    return first + [row for row in rows if row not in alike]


def _rank(row: PathRow) -> tuple[object, ...]:
    month = row.cost_per_month_usd, row.machine_seconds_per_month
    figures = *month, row.cost_usd, row.machine_seconds, row.steps
    return *(-(each or 0) for each in figures), row.path


def _headline(rows: Sequence[PathRow], ignored: Sequence[str], noun: str) -> str:
    if not rows and ignored:
        return f"Every change runs the same {noun}s, but for one to only {quoted(ignored, 3)}."
    if not rows:
        return f"No {noun} of this pipeline depends on which files change."
    if (top := rows[0]).builds_a_month:
        amount = spent(top.machine_seconds_per_month, top.cost_per_month_usd, top.unpriced_seconds)
        builds = plural(top.builds_a_month, "build")
        return f'Changes to "{top.path}" set off the most: {amount} a month, in {builds}.'
    top = next((row for row in rows if not row.runs_all), top)
    start = "A" if top is rows[0] else "Short of a run-all, a"
    text = f'{start} change to "{top.path}" sets off the most: {plural(top.steps, noun)}'
    if top.machine_seconds:
        text += f", for {spent(top.machine_seconds, top.cost_usd or None, top.unpriced_seconds)}"
    return f"{text}."


def _charts(rows: Sequence[PathRow]) -> list[Chart]:
    monthly = ((row.path, row.machine_seconds_per_month, _monthly_cost(row)) for row in rows)
    title = "What a change to each path sets off"
    return (
        ranked(monthly, "What a month's changes to each path set off")
        or ranked(((row.path, row.machine_seconds, _cost(row)) for row in rows), title)
        or counted(((row.path, row.steps) for row in rows), title)
    )
