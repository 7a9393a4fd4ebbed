"""What an import reports, and what it warns of."""

import pytest

from explorer import ExplorerError
from tests.stores import select

HEADER = "build,step,duration_seconds\n"
THREE_BUILDS = HEADER + "7,Unit,900\n8,Unit,905\n9,Unit,880\n"


def said(result):
    return " ".join(result.to_dict()["warnings"])


def test_an_import_tells_new_from_replaced_and_names_what_it_passed_over(ci, write, tmp_path):
    ci.add(write("a.csv", THREE_BUILDS))
    write("more/b.csv", "build,step,duration_seconds,Team\n8,Unit,905,x\n9,Unit,5,x\n10,Unit,6,x\n")
    others = [write("more/pom.xml", "<project/>"), write("more/shot.png", b"\x89PNG")]
    result = ci.add(tmp_path / "more").to_dict()
    assert (result["jobs"], result["added"]["jobs"], result["replaced"]["jobs"]) == (3, 1, 1)
    assert result["ignored_columns"] == ["Team"]
    assert result["ignored_files"] == [str(path) for path in others]
    [warning] = result["warnings"]
    assert "replaced the duration of 1 job" in warning


UNNAMED = "step,duration_seconds\nUnit,{}\nDocs,{}\n"
TIMED = "build,step,started_at,duration_seconds\n1,{},2026-03-01 10:00,70\n"
CORRECTIONS = {
    "queue": (THREE_BUILDS, {"queue": "cpu"}, THREE_BUILDS, {"queue": "gpu"}, "on another queue"),
    "pipeline": (THREE_BUILDS, {}, THREE_BUILDS, {"pipeline": "ci"}, "in another pipeline"),
    "duration": (UNNAMED.format(971, 45), {}, UNNAMED.format(917, 45), {}, "in another build"),
    "unit": (UNNAMED.format(15, 2), {}, UNNAMED.format(900, 120), {}, "in another build"),
    "build": (UNNAMED.format(9, 4), {}, UNNAMED.format(9, 4), {"build": 5}, "in another build"),
    "step": (TIMED.format("Uint"), {}, TIMED.format("Unit"), {}, "in another step"),
}


@pytest.mark.parametrize("case", CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_corrected_copy_is_warned_of_with_the_way_back(ci, write, case):
    wrong, wrong_flags, right, right_flags, where = case
    ci.add(write("first.csv", wrong), **wrong_flags)
    warning = said(ci.add(write("second.csv", right), **right_flags))
    assert f"corrected copy of the import of first.csv, whose jobs it repeats {where}" in warning
    assert "`ci-explorer undo` twice" in warning


def test_the_next_runs_of_the_same_steps_are_no_corrected_copy(ci, write):
    for text in (THREE_BUILDS, HEADER + "10,Unit,900\n", THREE_BUILDS, UNNAMED.format(9, 4)):
        assert said(ci.add(write("a.csv", text))) == ""
    assert said(ci.add(write("a.csv", UNNAMED.format(11, 5)))) == ""


@pytest.mark.parametrize("together", [True, False])
def test_exports_that_overlap_within_a_run_count_each_job_once(ci, write, together):
    rows = [
        f"{step},2026-03-0{day} 10:0{minute},60\n"
        for day in range(1, 5)
        for minute, step in enumerate(["Build", "Unit"])
    ]
    files = [
        write(name, "step,started_at,duration_seconds\n" + "".join(part))
        for name, part in (("a.csv", rows[:5]), ("b.csv", rows[1:]))
    ]
    for paths in [files, files] if together else [*files, *files]:
        assert said(ci.add(paths)) == ""
    assert ci.summary().to_dict()["machine_seconds"] == 8 * 60


def test_a_date_far_ahead_is_named_and_hides_no_other_build(ci, write):
    text = "build,step,created_at,state,duration_seconds\n1,a,2025-03-01,timed_out,50\n"
    assert "Build 2 of default is dated 2099" in said(
        ci.add(write("a.csv", text + "2,a,2099-03-02,passed,9\n"))
    )
    assert ci.waste().to_dict()["machine_seconds"] == 50


def test_a_default_branch_holds_for_later_imports_too(ci, write):
    header = "build,branch,step,duration_seconds\n"
    ci.add(write("a.csv", header + "1,develop,a,1\n2,main,a,1\n"), default_branch="develop")
    ci.add(write("b.csv", header + "3,develop,a,1\n"))
    query = "SELECT build FROM builds WHERE trunk ORDER BY build"
    assert select(ci, query).rows() == [("1",), ("3",)]


def test_more_shards_than_the_limit_are_refused(ci, write):
    text = HEADER + "".join(f"1,a,{seconds}\n" for seconds in range(1001))
    with pytest.raises(ExplorerError, match='"a" has 1,001 shards in build 1'):
        ci.add(write("a.csv", text))
    assert not ci._space.store.path.exists()
