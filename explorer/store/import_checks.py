"""What shows only beside the rest of the store: overlaps, corrected copies and wrong dates.

Each check reads the temporary table `incoming` of builds, before anything is merged.
"""

import shlex
from pathlib import Path

from explorer.core.names import UNKNOWN_QUEUE
from explorer.core.shapes import GENERATED_BUILD
from explorer.store import journal
from explorer.store.database import Connection, among, has_rows
from explorer.store.duck import literal

MOST_NAMED = 5
JOBS_COMPARED = 2_000
LATEST_BUILDS_COMPARED = 50

# What a wrong unit, or a zero too many, multiplies a duration by.
_SLIPS = (1, 10, 60, 100, 1000)

_IS_GENERATED = f"regexp_full_match(build, '{GENERATED_BUILD}')"


def lookalikes(given: list[str], known: list[str]) -> list[str]:
    """A warning for each new pipeline whose name differs from another's only in case."""
    first = {name.casefold(): name for name in reversed([*known, *given])}
    return [
        f'"{name}" and "{first[name.casefold()]}" are two pipelines, since case counts. If they '
        f"are one, run `ci-explorer undo` and import this with --into "
        f"{shlex.quote(first[name.casefold()])}."
        for name in given
        if name not in known and first[name.casefold()] != name
    ]


def clear_future_dates(con: Connection) -> list[str]:
    """Questions look back from the latest build, so one dated far ahead would hide the rest.

    A date must also follow a gap of a month, since this machine's clock may be the one at fault.
    """
    ahead = "created_at > now()::TIMESTAMP + INTERVAL 1 DAY"
    if not has_rows(con, f"incoming WHERE {ahead}"):
        return []
    con.execute(f"""
        CREATE TEMP TABLE misdated AS
        WITH gaps AS (
            SELECT * FROM (
                SELECT pipeline, created_at FROM incoming
                UNION SELECT pipeline, created_at FROM build_records
            ) QUALIFY {ahead} AND created_at > coalesce(
                lag(created_at) OVER (PARTITION BY pipeline ORDER BY created_at) + INTERVAL 30 DAY,
                now()::TIMESTAMP + INTERVAL 1 YEAR
            )
        )
        SELECT DISTINCT i.pipeline, build, i.created_at FROM incoming i
        JOIN gaps ON gaps.pipeline = i.pipeline AND i.created_at >= gaps.created_at;
        UPDATE incoming SET created_at = NULL
        WHERE (pipeline, build, created_at) IN (SELECT (pipeline, build, created_at) FROM misdated)
    """)
    found = con.execute("SELECT pipeline, build, created_at FROM misdated ORDER BY ALL").fetchall()
    warnings = [
        f"Build {build} of {pipeline} is dated {created_at:%Y-%m-%d}, which is in the future. It "
        "is stored without that date. Correct the date and import it again."
        for pipeline, build, created_at in found[:MOST_NAMED]
    ]
    if len(found) > MOST_NAMED:
        warnings.append(f"In all, {len(found):,} builds are dated in the future.")
    return warnings


def drop_overlap(con: Connection, chunks: list[Path]) -> int:
    """Fill `overlap` with the jobs that are stored already under another generated build's name.

    Two exports that name no builds may group the rows that they share in different ways. A job is
    then known by its time. Builds that are left with no job are taken out of `incoming`.
    """
    con.execute("CREATE TEMP TABLE overlap (batch INTEGER, line BIGINT)")
    dated = f"{_IS_GENERATED} AND created_at IS NOT NULL"
    if not chunks or not has_rows(con, f"incoming WHERE {dated}"):
        return 0
    stored = f"(FROM build_records WHERE {dated} AND pipeline IN (SELECT pipeline FROM incoming))"
    con.execute(f"""
        CREATE TEMP TABLE dated_jobs AS
        SELECT batch, line, pipeline, build, step, job, shard, duration_seconds,
            coalesce(queue, {literal(UNKNOWN_QUEUE)}) AS queue,
            coalesce(started_at, created_at) AS moment
        FROM {_rows(chunks)}
        JOIN (SELECT DISTINCT pipeline, build, created_at FROM incoming WHERE {dated})
            USING (pipeline, build);
        INSERT INTO overlap
        WITH known AS (
            FROM dated_jobs UNION ALL BY NAME
            SELECT -1 AS batch, pipeline, build, step, job, shard, duration_seconds, queue,
                coalesce(started_at, created_at) AS moment
            FROM (FROM job_records WHERE {among(con, stored)}) JOIN {stored} USING (build_id)
        )
        SELECT DISTINCT batch, line FROM dated_jobs j SEMI JOIN known k
            ON j.pipeline = k.pipeline AND j.step = k.step AND j.queue = k.queue
            AND j.moment = k.moment AND j.job IS NOT DISTINCT FROM k.job
            AND j.duration_seconds IS NOT DISTINCT FROM k.duration_seconds
            AND coalesce(j.shard = k.shard, true) AND k.batch < j.batch AND k.build <> j.build;
        DELETE FROM incoming WHERE (pipeline, build) IN (
            SELECT (pipeline, build) FROM dated_jobs EXCEPT
            SELECT (pipeline, build) FROM dated_jobs ANTI JOIN overlap USING (batch, line)
        )""")
    return int(con.execute("SELECT count(*) FROM overlap").fetchall()[0][0])


def corrected_copy(con: Connection, chunk: Path, import_id: int) -> list[str]:
    """A warning, if half of the new jobs have a twin that the import will not replace."""
    if not _find_twins(con, chunk):
        return []
    [(new, twinned, pipeline, queue, step, same_build)] = con.execute("""
        SELECT (SELECT count(*) FROM new_jobs), count(DISTINCT (batch, line)),
            bool_or(other_pipeline), bool_or(other_queue), bool_or(other_step), bool_or(same_build)
        FROM twins""").fetchall()
    if not twinned or twinned < new / 2:
        return []
    differences = {
        "in another pipeline": pipeline,
        "on another queue": queue,
        "in another step": step,
    }
    where = next((text for text, differs in differences.items() if differs), "in another build")
    [(first_id,)] = con.execute("""
        SELECT max(import_id) FROM changed_builds
        WHERE table_name = 'job_records' AND build_id IN (SELECT build_id FROM twins)""").fetchall()
    first = next((each for each in journal.entries(con) if each.import_id == first_id), None)
    builds = con.execute("SELECT DISTINCT pipeline, build FROM twins ORDER BY ALL").fetchall()
    ways = []
    if first_id == import_id - 1:  # or else undo would take the imports between them too
        ways.append("run `ci-explorer undo` twice and import this again")
    if not ways or (len(builds) <= MOST_NAMED and not same_build):
        again = ", and import all of those builds again" if same_build else ""
        ways.append(f"run `{_forget_command(builds)}`{again}")
    earlier = f"the {first.description}" if first else "an earlier import"
    return [
        f"This looks like a corrected copy of {earlier}, whose jobs it repeats {where}. Both are "
        f"now stored, and both count. To take the first back, {', or '.join(ways)}."
    ]


def _find_twins(con: Connection, chunk: Path) -> bool:
    """Fill `new_jobs` and `twins`, unless it is plain that there are none."""
    # The number in a generated name is the run's position in its file.
    run = f"if({_IS_GENERATED}, string_split(build, '-')[2] || ' generated', build)"
    con.execute(f"""
        CREATE TEMP TABLE near_builds AS
        SELECT build_id, pipeline, build, created_at FROM build_records
        WHERE build IN (SELECT build FROM incoming)
            OR build_id > (SELECT max(build_id) FROM build_records) - {LATEST_BUILDS_COMPARED}
            OR {_IS_GENERATED} AND {run} IN (SELECT {run} FROM incoming) AND (
                created_at IS NULL OR created_at IN (SELECT created_at FROM incoming)
            )""")
    same_run = f"""near_builds WHERE {_IS_GENERATED} OR build IN (SELECT build FROM incoming)
        UNION ALL SELECT 1 FROM incoming WHERE {_IS_GENERATED}"""
    near = f"job_records WHERE {among(con, 'near_builds')}"
    same_start = f"{near} AND started_at IN (SELECT started_at FROM {_rows([chunk])})"
    if not has_rows(con, same_run) and not has_rows(con, same_start):
        return False
    unknown = literal(UNKNOWN_QUEUE)
    same_job = f"""a.pipeline = b.pipeline AND a.build = b.build AND a.step = b.step
        AND (a.queue = b.queue OR a.queue = {unknown} OR b.queue = {unknown})"""
    slips = [factor for slip in _SLIPS for factor in (slip, 1 / slip)]
    con.execute(f"""
        CREATE TEMP VIEW given_jobs AS
        SELECT batch, line, pipeline, build, step, coalesce(queue, {unknown}) AS queue, started_at,
            duration_seconds, created_at, {run} AS run, {_IS_GENERATED} AS is_generated
        FROM {_rows([chunk])} ANTI JOIN overlap USING (batch, line)
        JOIN (SELECT pipeline, build, max(created_at) AS created_at FROM incoming GROUP BY ALL)
            USING (pipeline, build)
        WHERE duration_seconds > 0;
        CREATE TEMP VIEW near_jobs AS
        SELECT build_id, pipeline, build, step, queue, started_at, duration_seconds, created_at,
            {run} AS run, {_IS_GENERATED} AS is_generated
        FROM (FROM {near}) JOIN near_builds USING (build_id);
        CREATE TEMP TABLE new_jobs AS
        FROM given_jobs a ANTI JOIN near_jobs b ON {same_job}
        ORDER BY batch, line LIMIT {JOBS_COMPARED};
        CREATE TEMP TABLE twins AS
        WITH left_over AS (FROM near_jobs a ANTI JOIN given_jobs b ON {same_job}),
        alike AS (
            SELECT a, b FROM new_jobs a JOIN left_over b ON a.step = b.step
            WHERE coalesce(a.started_at = b.started_at, CASE
                WHEN a.run = b.run THEN coalesce(a.created_at = b.created_at, len([
                    slip FOR slip IN {slips}
                    IF abs(b.duration_seconds * slip / a.duration_seconds - 1) < 1e-9
                ]) > 0)
                WHEN a.is_generated <> b.is_generated THEN a.duration_seconds = b.duration_seconds
                    AND coalesce(a.created_at = b.created_at, true)
            END)
            UNION ALL
            SELECT a, b FROM new_jobs a JOIN left_over b
                ON a.started_at = b.started_at AND a.duration_seconds = b.duration_seconds
                AND a.run = b.run AND a.step <> b.step
        )
        SELECT a.batch, a.line, b.build_id, b.pipeline, b.build,
            a.pipeline <> b.pipeline AS other_pipeline, a.queue <> b.queue AS other_queue,
            a.step <> b.step AS other_step,
            a.pipeline = b.pipeline AND a.build = b.build AS same_build
        FROM alike""")
    return True


def _forget_command(builds: list[tuple[str, str]]) -> str:
    pipeline = builds[0][0]
    names = [build for its_pipeline, build in builds if its_pipeline == pipeline]
    flags = " ".join(f"--build {shlex.quote(name)}" for name in names[:MOST_NAMED])
    more = " ..." if len(names) > MOST_NAMED else ""
    return f"ci-explorer forget --pipeline {shlex.quote(pipeline)} {flags}{more}"


def _rows(chunks: list[Path]) -> str:
    return f"read_parquet([{', '.join(map(literal, chunks))}], hive_partitioning = false)"
