"""What an import says, where it goes, and what an output may replace."""

import io

import pandas as pd
import polars as pl
import pytest
from PIL import Image

import explorer
from explorer import ExplorerError, Scenario
from explorer.core.files import write_file
from explorer.questions.data import add_uploads, visitors_sql
from explorer.render import card, markdown, marks
from explorer.render.result import Result, specs_of, spreadsheet
from explorer.render.rows import Row
from tests.stores import select

JOBS = "pipeline,build,step,duration_seconds\nci,1,a,10\nci,2,a,20\n"


def rows(ci, query):
    return select(ci, query).rows()


def test_an_import_says_its_count_once_and_names_its_pipeline(ci, write):
    first = ci.add(write("a.csv", JOBS))
    assert first.headline.startswith('Imported 2 builds and 2 jobs into pipeline "ci" of ')
    assert not first.notes
    assert ci.add(write("a.csv", JOBS)).notes == ["The store already had all of it."]
    assert ci.add(write("a.csv", JOBS + "ci,3,a,5\n")).notes == [
        "Added 1 build and 1 job. The store already had 2 builds and 2 jobs."
    ]


def test_a_pipeline_flag_that_went_unused_is_told_and_into_overrules_the_file(ci, cli, write):
    file = write("a.csv", JOBS)
    [warning] = cli("import", file, "--pipeline", "btc", "--json").json["warnings"]
    assert warning.startswith("--pipeline was not used") and "--into btc" in warning
    ci.undo(yes=True)
    assert cli("import", file, "--into", "btc", "--json").json["pipelines"] == ["btc"]
    assert rows(ci, "SELECT pipeline, count(*) FROM jobs GROUP BY ALL") == [("btc", 2)]


def test_a_pipeline_typed_for_an_upload_wins(ci):
    result = add_uploads(ci._space, [("a.csv", memoryview(JOBS.encode()))], pipeline="btc")
    assert (result.pipelines, ci._space.pipeline_names()) == (["btc"], ["btc"])


def test_two_pipelines_builds_of_one_number_never_become_one(ci, write):
    with pytest.raises(ExplorerError, match='"ci" and "docs" each have a build 1'):
        ci.add(write("a.csv", JOBS + "docs,1,a,5\n"), into="all")


def test_add_takes_polars_and_pandas_frames(ci):
    ci.add(pl.DataFrame({"build": [1], "step": ["a"], "duration_seconds": [10]}))
    took = pd.to_timedelta([20, 30], unit="s")
    table = pd.DataFrame({"build": [2, 3], "step": pd.Categorical(["b", "b"]), "duration": took})
    ci.add([table.set_index("build")])
    query = "SELECT build, step, duration_seconds FROM jobs ORDER BY ALL"
    assert rows(ci, query) == [("1", "a", 10), ("2", "b", 20), ("3", "b", 30)]
    with pytest.raises(ExplorerError, match="a data frame: it lacks the needed columns"):
        ci.add(pl.DataFrame({"what": ["a"], "long": [1]}))
    with pytest.raises(ExplorerError, match="a data frame: cannot read it"):
        ci.add(pd.DataFrame({"step": ["a", 1], "duration_seconds": [1, 2]}))


def test_an_export_replaces_only_an_earlier_export_of_its_store(ci, demo, write, tmp_path):
    def builds():
        return pl.read_parquet(folder / "builds.parquet")["build"].to_list()

    folder = tmp_path / "backup"
    ci.add(write("a.csv", JOBS))
    ci.export(folder)
    other = explorer.open(tmp_path / "other.duckdb")
    other.add(write("b.csv", JOBS.replace(",a,", ",b,")))
    for stranger in (demo, other):
        with pytest.raises(ExplorerError, match="not an export of this store"):
            stranger.export(folder)
    assert builds() == ["1", "2"]
    ci.forget(pipeline="ci", build=1, yes=True)
    ci.export(folder)
    assert builds() == ["2"]
    restored = explorer.open(tmp_path / "restored.duckdb")
    restored.add(folder, write("c.csv", "build,step,duration_seconds\n3,a,5\n"))
    restored.export(folder)
    assert builds() == ["2", "3"]


def test_an_export_leaves_a_users_own_table_alone(demo, tmp_path):
    pl.DataFrame({"mine": [1]}).write_parquet(tmp_path / "jobs.parquet")
    with pytest.raises(ExplorerError, match=r"jobs\.parquet exists and is not an export"):
        demo.export(tmp_path)
    assert [file.name for file in tmp_path.glob("*.parquet")] == ["jobs.parquet"]
    assert pl.read_parquet(tmp_path / "jobs.parquet").columns == ["mine"]


class Count(Row):
    count: int


def picture(width):
    saved = io.BytesIO()
    Image.new("RGBA", (width, 900), "white").save(saved, "PNG", dpi=(72, 72))
    return saved.getvalue()


OWN_FILES = {
    "README.md": "# Our project\n",
    "package.json": '{"name": "ours"}',
    "notes.md": "### Notes\n\nMine.\n",
    "jobs.csv": JOBS,
    "same-header.csv": "count\n7\n",
    "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10",
    "screenshot.png": picture(width=1600),
}


@pytest.mark.parametrize("name", OWN_FILES)
def test_an_answer_replaces_an_earlier_answer_and_nothing_else(write, name):
    path = write(name, OWN_FILES[name])
    before = path.read_bytes()
    with pytest.raises(ExplorerError, match="was left as it is"):
        Result("One.", Count(count=1)).save(path)
    assert path.read_bytes() == before
    path.unlink()
    first = Result("One.", Count(count=1)).save(path).read_bytes()
    assert Result("Two.", Count(count=2), notes=["More."]).save(path).read_bytes() != first


def test_a_scenario_or_a_card_never_replaces_a_store_or_a_price_book(demo_store, write):
    scenario = Scenario().shard("a", 2)
    for content in (demo_store.read_bytes(), b'[queues."gpu"]\nusd_per_hour = 6.0\n'):
        path = write("mine", content)
        for output in (
            scenario.save,
            lambda to: write_file(to, Result("One.", Count(count=1)).png()),
        ):
            with pytest.raises(ExplorerError, match="was left as it is"):
                output(path)
        assert path.read_bytes() == content


def test_a_scenario_replaces_an_earlier_output_until_a_person_has_edited_it(tmp_path):
    scenario, path = Scenario().shard("a", 2), Scenario().shard("b", 3).save(tmp_path / "s.toml")
    assert scenario.save(path).read_text() == scenario.toml()
    path.write_text(edited := scenario.toml().replace("2", "4"))
    with pytest.raises(ExplorerError, match="was left as it is"):
        scenario.save(path)
    assert path.read_text() == edited


def test_a_hand_written_scenario_is_replaced_only_by_an_edit_of_itself(write):
    path = write("mine.toml", '[[change]]\nstep = "a"\nshards = 2\n')
    Scenario.load(path).shard("b", 3).save(path)
    with pytest.raises(ExplorerError, match="was left as it is"):
        Scenario().shard("c", 4).save(path)
    assert Scenario.load(path) == Scenario().shard("a", 2).shard("b", 3)


def test_an_output_is_written_where_no_receipt_can_be_kept(write, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(write("a-file", "")))
    assert Result("One.", Count(count=1)).save(tmp_path / "a.csv").read_text() == "count\n1\n"


def test_a_visitors_query_runs_no_file_of_the_current_folder(demo, write, tmp_path, monkeypatch):
    for name in ("queue.py", "explorer/__init__.py"):
        write(name, "raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert visitors_sql(demo._space, "SELECT 1 AS one").rows == [{"one": 1}]


def test_colour_codes_are_no_part_of_a_name(ci, write):
    ci.add(write("a.csv", "step,queue,duration_seconds\n\x1b[31mred\x1b[0m \a,\x1b[1mgpu,60\n"))
    assert rows(ci, "SELECT step, queue FROM jobs") == [("red", "gpu")]


def test_a_chart_with_a_colour_code_from_elsewhere_is_drawn_without_it():
    bars = marks.layer("bar", [{"name": "\x1b[31mred\a"}], marks.category("y", "name"))
    chart = marks.chart(bars, height=20)
    result = Result("One.", Count(count=1), draw=lambda: [chart])
    assert ">red</text>" in card.svg(result.view, specs_of(result))


def test_a_name_after_a_colon_is_no_directive():
    assert markdown.escape("deploy:blue test:unit") == "deploy:\u2060blue test:unit"


def test_a_header_is_no_formula_either():
    assert spreadsheet(pl.DataFrame({"=1+1": ["@x"], "n": [-1]})) == "'=1+1,n\n'@x,-1\n"
