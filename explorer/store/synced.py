"""What a sync has stored already."""

from explorer.store.database import Connection


def settings(con: Connection, names: list[str]) -> dict[str, str]:
    """The saved value of each of `names` that has one."""
    query = "SELECT name, value FROM settings WHERE name IN (SELECT unnest(?::VARCHAR[]))"
    return dict(con.sql(query, params=[names]).fetchall())


def drop_copies(con: Connection) -> None:
    """Of the jobs just `merged`, drop each that GitHub copied into a re-run with its old times."""
    con.execute("""
        CREATE OR REPLACE TEMP TABLE copies AS
        SELECT build_id, step, queue, shard, attempt FROM merged
        WHERE exact AND duration_seconds > 0
            AND build_id IN (SELECT build_id FROM touched WHERE service = 'github')
        QUALIFY attempt > min(attempt) OVER (
            PARTITION BY build_id, step, queue, shard, started_at, finished_at
        )""")
    if con.sql("FROM copies LIMIT 1").fetchall():
        con.execute("""
            DELETE FROM job_records j USING copies c
            WHERE (j.build_id, j.step, j.queue, j.shard, j.attempt)
                = (c.build_id, c.step, c.queue, c.shard, c.attempt)""")
