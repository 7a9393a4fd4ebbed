"""What ClickHouse is asked, so that it sends only the rows that the models read."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from explorer.core.errors import ExplorerError
from explorer.formats import cells
from explorer.formats.timings.run import MAX_MESSAGE_LENGTH
from explorer.formats.timings.table import OUTCOMES
from explorer.model.step.timings import RUNS_READ

LONGEST_BUILD = timedelta(days=7)

TIMES = ("created_at", "started_at", "finished_at")
_RUN = ("pipeline", "build", "step", "job", "queue")
_TEST = (*_RUN, "shard", "attempt", "command", "test")


def relation(text: str) -> str:
    """A table's name or a query, as it can follow FROM."""
    text = text.strip().rstrip("; \n")
    if re.fullmatch(r"(\w+|`[^`\\]+`)(\.(\w+|`[^`\\]+`))?", text):
        return text
    if re.search(r"\bselect\b", text, re.IGNORECASE):
        return f"(\n{text}\n)"
    raise ExplorerError(
        f'Give ClickHouse a table, such as ci.jobs, or a SELECT; got "{text[:80]}".'
    )


@dataclass(frozen=True)
class SourceTable:
    relation: str
    columns: Mapping[str, str]  # each column that we know, as an expression of a plain type

    @classmethod
    def of(
        cls, relation: str, types: Mapping[str, str], known: Mapping[str, cells.Cell]
    ) -> "SourceTable":
        found = {name.lower(): name for name in types if name.lower() in known}
        return cls(relation, {c: _plain(n, types[n], known[c]) for c, n in found.items()})

    @property
    def time(self) -> str | None:
        return next((name for name in TIMES if name in self.columns), None)

    def rows(self, where: str = "1") -> str:
        """A subquery. Its names start with _, since ClickHouse lets an alias hide a column."""
        columns = ", ".join(f"{value} AS _{name}" for name, value in self.columns.items())
        return f"(SELECT {columns} FROM {self.relation} WHERE {where})"


def _plain(name: str, kind: str, cell: cells.Cell) -> str:
    column = f"`{name}`"
    if cell is cells.MOMENT:
        if "String" in kind:
            return f"parseDateTime64BestEffortOrNull(toString({column}), 6, 'UTC')"
        # A column that cannot be null has 1970 for a job that never started.
        return f"nullIf(toDateTime64({column}, 6, 'UTC'), toDateTime64(0, 6, 'UTC'))"
    if kind.startswith("Array"):
        return column
    if cell is cells.SECONDS and "String" not in kind:
        return f"toFloat64({column})"
    return f"nullIf(toString({column}), '')"


def _from(table: SourceTable, low: datetime) -> str:
    return f"{table.columns[str(table.time)]} >= toDateTime64('{low:%Y-%m-%d %H:%M:%S}', 6, 'UTC')"


def _window(jobs: SourceTable, low: datetime | None) -> str:
    """Whole builds, since a job's attempts are numbered among those of its build."""
    if low is None:
        return jobs.rows()
    if jobs.time == "created_at" or "build" not in jobs.columns:
        return jobs.rows(_from(jobs, low))
    recent = f"SELECT _build FROM {jobs.rows(_from(jobs, low))}"
    return jobs.rows(f"{jobs.columns['build']} IN ({recent})")


def _unprefixed(names: list[str]) -> str:
    return ", ".join(f"_{name} AS `{name}`" for name in names)


def jobs_query(jobs: SourceTable, low: datetime | None) -> str:
    # Without builds, the order of the rows says which are retries.
    order = f" ORDER BY _{jobs.time}" if jobs.time and "build" not in jobs.columns else ""
    return f"SELECT {_unprefixed(list(jobs.columns))} FROM {_window(jobs, low)}{order}"


def tests_query(tests: SourceTable, jobs: SourceTable, low: datetime | None) -> str:
    """A row for each test of each step's latest runs; of older runs, only the failures."""
    has = tests.columns
    is_linked = "build" in has and "build" in jobs.columns
    where = ["1"]
    if low and tests.time:
        where.append(_from(tests, low - LONGEST_BUILD if is_linked else low))
    if low and is_linked:
        where.append(f"{has['build']} IN (SELECT _build FROM {_window(jobs, low)})")
    rows = tests.rows(" AND ".join(where))
    key = [name for name in _TEST if name in has]
    values = _one_row_a_test(has)
    kept = "1"
    if "build" in has:
        builds = (jobs, _window(jobs, low)) if is_linked else (tests, rows)
        kept = f"{_tuple(_RUN, has)} IN ({_latest_runs(tests, rows, *builds)})"
        kept += f" OR countIf({_is(has, 'failed', 'flaky')}) > 0"
    # A table's rows have no order, but some splitters go by the order of the tests.
    order = [f"_{name}" for name in _RUN if name in has]
    if "position" in has:
        order.append("min(toInt64OrNull(_position))")
    return f"""
        SELECT {_unprefixed(key)}, {", ".join(values)}
        FROM {rows} GROUP BY {", ".join(f"_{name}" for name in key)}
        HAVING {kept} ORDER BY {", ".join([*order, "_test"])}"""


def _is(has: Mapping[str, str], *outcomes: str) -> str:
    words = ", ".join(f"'{word}'" for word, meaning in OUTCOMES.items() if meaning in outcomes)
    return f"lower(ifNull(_outcome, '')) IN ({words})" if "outcome" in has else "0"


def _one_row_a_test(has: Mapping[str, str]) -> list[str]:
    """A test that ran again inside its job is one result: flaky, if it failed and passed."""
    failed = _is(has, "failed")
    values = {name: f"max(_{name})" for name in ("file", "branch", "commit", "created_at")}
    values["shared"] = "max(_shared)"
    values["message"] = f"leftUTF8(max(_message), {MAX_MESSAGE_LENGTH})"
    values["outcome"] = (
        f"if(countIf({failed}) > 0 AND countIf({_is(has, 'passed')}) > 0, 'flaky', "
        f"argMax(_outcome, {failed}))"
    )
    values = {name: value for name, value in values.items() if name in has}
    reruns = []
    if "rerun_seconds" in has:
        reruns.append("ifNull(sum(toFloat64(_rerun_seconds)), 0)")
    if "seconds" in has:
        seconds = "toNullable(toFloat64(_seconds))"
        usual = f"quantileExactInclusiveIf(0.5)({seconds}, NOT {failed})"
        values["seconds"] = f"ifNull({usual}, max({seconds}))"
        last = f"if(isNull({usual}), max({seconds}), 0)"
        reruns.append(f"ifNull(sumIf({seconds}, {failed}) - {last}, 0)")
    if reruns:
        values["rerun_seconds"] = f"nullIf({' + '.join(reruns)}, 0)"
    return [f"{value} AS `{name}`" for name, value in values.items()]


def _tuple(names: Iterable[str], has: Container[str]) -> str:
    return "tuple(0" + "".join(f", ifNull(_{name}, '')" for name in names if name in has) + ")"


def _latest_runs(tests: SourceTable, rows: str, builds: SourceTable, build_rows: str) -> str:
    """Trunk's runs are counted apart from pull requests', and timed runs from untimed ones."""
    has = tests.columns
    signs = {
        "branch": "ifNull(_branch, 'main') NOT IN ('main', 'master')",
        "pull_request": "isNotNull(_pull_request)",
    }
    off_trunk = " OR ".join(sign for name, sign in signs.items() if name in builds.columns)
    build = _tuple(("pipeline", "build"), has.keys() & builds.columns)
    step = _tuple(_RUN, has.keys() - {"build"})
    return f"""
        SELECT run FROM (
            SELECT {_tuple(_RUN, has)} AS run, any({build}) AS of_build, any({step}) AS of_step,
                toInt64OrNull(any(_build)) AS number,
                {"count(_seconds) > 0" if "seconds" in has else "0"} AS timed
            FROM {rows} GROUP BY run
        ) AS runs LEFT JOIN (
            SELECT {build} AS of_build, max({off_trunk or "0"}) AS off_trunk,
                {f"min(_{builds.time})" if builds.time else "0"} AS began
            FROM {build_rows} GROUP BY of_build
        ) AS builds USING (of_build)
        ORDER BY number DESC, began DESC, run DESC LIMIT {RUNS_READ} BY of_step, off_trunk, timed"""
