"""A store of each released format, made by a fixed script, must give the same answers for ever."""

import os
from pathlib import Path

import duckdb
import pytest

import explorer
from explorer.store import schema
from tests.stores import select

SCRIPTS = sorted(Path(__file__).parent.glob("format_*.sql"))


def made_by(script, tmp_path):
    path = tmp_path / "old.duckdb"
    with duckdb.connect(path) as con:
        con.execute(script.read_text())
    return path


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_released_store_opens_whole(script, tmp_path):
    ci = explorer.open(made_by(script, tmp_path))
    total = ci.summary().to_dict()
    assert (total["jobs"], total["machine_seconds"], total["wait_seconds"]) == (3, 4200, 30)
    assert total["cost_usd"] == pytest.approx(4200 / 3600 * 6)  # the price saved in it
    assert ci.summary(build=2).to_dict()["wall_seconds"] == 2420
    assert ci.shards("Old name", shards=1).to_dict()["options"][0]["wall_seconds"] == 1800
    assert ci.sql("SELECT step, test, seconds FROM tests").frame().rows() == [
        ("Unit", "a.py::t", 1500)
    ]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_released_store_migrates_to_the_tables_of_a_new_one(script, tmp_path):
    # DuckDB keeps the names after EXCLUDE in no fixed order, so the columns stand for them.
    definitions = """SELECT sql FROM duckdb_tables() UNION ALL
        SELECT regexp_replace(sql, 'EXCLUDE [(].*?[)]', '') FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT concat_ws(' ', table_name, column_index, column_name, data_type)
        FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"""
    with duckdb.connect() as fresh, duckdb.connect(made_by(script, tmp_path)) as scripted:
        schema.migrate(scripted, schema.format_of(scripted, "old"))
        schema.migrate(fresh, 0)
        assert scripted.sql(definitions).fetchall() == fresh.sql(definitions).fetchall()


def test_an_older_store_is_brought_up_to_date_on_first_use(tmp_path, monkeypatch):
    ci = explorer.open(made_by(SCRIPTS[-1], tmp_path))
    step = "ALTER TABLE settings ADD COLUMN note VARCHAR DEFAULT 'migrated'"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
    assert select(ci, "SELECT note FROM settings").rows() == [("migrated",)]
    assert ci.summary().to_dict()["jobs"] == 3


@pytest.mark.parametrize("script", SCRIPTS[:2], ids=lambda script: script.stem)
def test_a_store_is_copied_before_it_is_migrated_and_the_user_is_told(script, tmp_path, caplog):
    path, found = made_by(script, tmp_path), int(script.stem[-1])
    (taken := tmp_path / f"old.duckdb.format-{found}").write_text("something else")
    for _ in range(2):
        assert select(explorer.open(path), "FROM jobs").height == 3
    [told] = caplog.messages
    assert f"is kept as {taken.name}-2" in told
    assert taken.read_text() == "something else"
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{taken}-2' AS kept (READ_ONLY); USE kept")
        assert con.sql("SELECT format, count(*) FROM ci_explorer, jobs GROUP BY 1").fetchall() == [
            (found, 3)
        ]


def test_a_failed_migration_leaves_the_old_format(tmp_path, monkeypatch):
    path = made_by(SCRIPTS[-1], tmp_path)
    with monkeypatch.context() as patch, pytest.raises(duckdb.Error):
        patch.setattr(
            schema, "MIGRATIONS", [*schema.MIGRATIONS, "DELETE FROM job_records; FROM nowhere"]
        )
        explorer.open(path).summary()
    assert explorer.open(path).summary().to_dict()["jobs"] == 3


def test_a_store_from_a_newer_version_is_refused_and_left_alone(tmp_path, write):
    path = made_by(SCRIPTS[-1], tmp_path)
    with duckdb.connect(path) as con:
        con.execute("UPDATE ci_explorer SET format = 99")
    before, ci = path.read_bytes(), explorer.open(path)
    for use in (ci.summary, lambda: ci.add(write("a.csv", "step,duration_seconds\na,1\n"))):
        with pytest.raises(explorer.ExplorerError, match="newer version"):
            use()
    assert path.read_bytes() == before


def test_migration_gives_old_reports_their_step_and_shard(tmp_path):
    path = made_by(SCRIPTS[0], tmp_path)
    with duckdb.connect(path) as con:
        con.execute("""
            UPDATE job_records SET job = 'Unit 2', shard = 2, shards = 2 WHERE step = 'Unit';
            UPDATE job_names SET job = 'Unit 2' WHERE label = 'Unit';
            UPDATE test_records SET step = 'unit-2'""")
    rows = select(explorer.open(path), "SELECT step, shard, reported_as FROM tests").rows()
    assert rows == [("Unit", 2, "unit-2")]


def test_an_older_store_on_a_read_only_mount_is_read_and_left_alone(tmp_path, monkeypatch):
    path = made_by(SCRIPTS[0], tmp_path)
    before = path.read_bytes()
    # A file's mode would not stop a test that runs as root.
    monkeypatch.setattr(os, "access", lambda file, _: not Path(file).is_relative_to(tmp_path))
    assert explorer.open(path).sql("SELECT step FROM tests").frame().item() == "Unit"
    assert explorer.open(path).summary().to_dict()["jobs"] == 3
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_store_of_format_1_takes_events_and_phases_and_gives_them_back(tmp_path, write):
    ci = explorer.open(made_by(SCRIPTS[0], tmp_path))
    with pytest.raises(explorer.ExplorerError, match="no import or sync to undo"):
        ci.undo()
    text = "pipeline,build,event,step,duration_seconds,phase_tests\nci,1,pr,Old name,1800,1500\n"
    ci.add(write("a.csv", text))
    ci.export(tmp_path / "out")
    copy = explorer.open(tmp_path / "copy.duckdb")
    copy.add(tmp_path / "out")
    query = "SELECT event, trunk, phases FROM jobs WHERE build = '1'"
    phases = [{"name": "tests", "seconds": 1500, "in_setup": False}]
    assert select(copy, query).rows() == [("pull_request", False, phases)]
    ci.undo(yes=True)
    assert select(ci, query).rows() == [(None, True, None)]


@pytest.mark.parametrize("script", SCRIPTS[:2], ids=lambda script: script.stem)
def test_an_older_store_takes_agents_drafts_and_files_and_gives_them_back(script, tmp_path, write):
    ci = explorer.open(made_by(script, tmp_path))
    head = "pipeline,build,step,duration_seconds,runner_name,draft,changed_files,cache_hit_percent"
    ci.add(write("a.csv", f"{head}\nci,1,Old name,1800,box-1,yes,a.py | web/b.ts,87.5%\n"))
    ci.add(write("b.csv", f"{head},commit,test_seconds\nci,1,Old name,1800,,,,,abc,9\n"))
    ci.undo(yes=True)
    ci.export(tmp_path / "out")
    copy = explorer.open(tmp_path / "copy.duckdb")
    copy.add(tmp_path / "out")
    query = """SELECT DISTINCT agent, draft, changed_files, cache_hit_percent
        FROM jobs JOIN builds USING (build_id) ORDER BY agent"""
    told, untold = ("box-1", True, ["a.py", "web/b.ts"], 87.5), (None,) * 4
    assert select(copy, query).rows() == [told, untold]


@pytest.mark.parametrize("script", SCRIPTS[1:], ids=lambda script: script.stem)
def test_an_import_made_by_a_release_can_be_undone(script, tmp_path):
    ci = explorer.open(made_by(script, tmp_path))
    ci.undo(yes=True)
    assert select(ci, "SELECT build, step FROM jobs").rows() == [("1", "Old name")]
