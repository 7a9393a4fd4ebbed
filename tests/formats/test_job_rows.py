"""The columns, cells and rows of tables as people really bring them."""

from datetime import datetime

import pytest

from explorer import ExplorerError

HEADER = "step,duration_seconds"


def test_columns_are_known_by_their_usual_names(table_rows, table_warnings):
    text = """run_id,workflow_name,name,runner,status,conclusion,run_attempt,Duration (min)
    5,CI,unit,linux,completed,startup_failure,2,1.5
    5,CI,lint,linux,in_progress,,1,
    """
    columns = ("build", "pipeline", "step", "queue", "state", "attempt", "duration_seconds")
    assert table_rows(text, *columns) == [
        ("5", "CI", "unit", "linux", "failed", 2, 90),
        ("5", "CI", "lint", "linux", "running", 1, None),
    ]
    assert table_warnings == []


def test_a_columns_own_name_wins(table_rows):
    text = "name,step,status,state,duration_ms,duration_seconds\nx,a,odd,failed,1,2\n"
    assert table_rows(text, "step", "job", "state", "duration_seconds") == [
        ("a", None, "failed", 2)
    ]


def test_durations_are_read_in_their_usual_spellings(table_rows):
    spellings = ["1h 2m 3s", "1:02:03", "62:03", "PT1H2M3S", "62 min 3 sec", "0 days 01:02:03"]
    text = HEADER + "".join(f"\na,{each}" for each in [*spellings, "3723000ms", "3723"])
    assert table_rows(text, "duration_seconds") == [(3723,)] * 8


@pytest.mark.parametrize(
    "spelling",
    [
        "3/14/26 6:00",
        "14.03.26 06:00",
        "14-Mar-26 06:00",
        "1773468000",
        "1773468000000",
        "46095.25",
    ],
)
def test_short_years_and_counted_times_are_read(table_rows, spelling):
    text = f"{HEADER},started_at\na,5,{spelling}\n"
    assert table_rows(text, "started_at") == [(datetime(2026, 3, 14, 6),)]


BAD = {
    f"{HEADER}\na,21:00\n": '"21:00" can be read in two ways',
    f"{HEADER}\na,1h30\n": "row 2: duration_seconds must be",
    f"{HEADER},started_at\na,5,26-03-14 06:00\n": "can be read in two ways",
    f"{HEADER},started_at\na,5,1.77347E+12\n": "row 2: started_at must be",
    f"run_id,{HEADER}\n2.14878E+10,a,5\n": r'row 2: run_id must .* all its digits.*"2.14878E\+10"',
    "build;step;duration_seconds\n2,14878E+10;a;5\n": "row 2: build must",
    f"{HEADER},wait_seconds\na,5,1\nb,6\nc,7,1\n": "row 3: it has 2 of the header's 3 cells",
}


@pytest.mark.parametrize(("text", "message"), BAD.items())
def test_what_has_lost_its_meaning_is_refused_by_name(table_rows, text, message):
    with pytest.raises(ExplorerError, match=f"jobs.csv.*{message}"):
        table_rows(text)


AT = "2026-03-01 10:00"
KEPT = {
    "totals": (f"{HEADER}\na,1\nb,2\nTOTAL:,3\n", [1, 2], "row 4: a row of totals"),
    "totals under a date": (f"created_at,{HEADER}\n{AT},a,1\nGrand total,,1\n", [1], "totals"),
    "a build's totals": (f"build,{HEADER}\n1,a,10\n1,Total,10\n2,a,20\n", [10, 20], "totals"),
    "a step called sum": (f"build,{HEADER}\n1,a,10\n1,sum,4\n", [10, 4], None),
    "a repeated row": (
        f"build,{HEADER}\n1,a,5\n1,b,6\n1,a,5\n",
        [5, 6],
        "row 4: the same as row 2",
    ),
    "two files joined": (f"build,{HEADER}\n1,a,5\nbuild,{HEADER}\n2,a,5\n", [5, 5], None),
    "jobs with ids": (f"id,build,{HEADER}\n8,1,a,5\n9,1,a,5\n", [5, 5], None),
    "equal shards": (f"build,shards,{HEADER}\n1,2,a,5\n1,2,a,5\n", [5, 5], None),
    "equal runs": (f"{HEADER}\na,5\na,5\n", [5, 5], None),
    "equal timeouts": (f"build,state,{HEADER}\n1,timeout,a,5\n1,timeout,a,5\n", [5, 5], None),
    "a cell of two lines": (f'note,{HEADER}\n"x\ny\nz",a,5\n', [5], None),
    "clock skew": (f"step,started_at,finished_at\na,{AT}:02,{AT}:00\n", [0], None),
    "no duration": (f"{HEADER}\na,n/a\nb,\nc,5\n", [None, None, 5], "row 2 and 1 more: duration"),
    "no state": (f"state,{HEADER}\n,a,5\n", [5], "row 2: the state is blank"),
    "no unit": ("step,duration\na,5\n", [5], "column duration: its name tells no unit"),
}


@pytest.mark.parametrize(("text", "seconds", "warning"), KEPT.values(), ids=KEPT)
def test_each_job_counts_once_and_what_is_odd_is_said(
    table_rows, table_warnings, text, seconds, warning
):
    assert [each for (each,) in table_rows(text, "duration_seconds")] == seconds
    assert [warning in each for each in table_warnings] == ([True] if warning else [])


def test_a_blank_phase_is_unknown_and_an_overlong_one_is_named(table_rows, table_warnings):
    text = f"{HEADER},setup_seconds,phase_Install deps,phase_unit_tests\n"
    text += "a,100,10,0,80\na,100,,,70\na,100,,,\na,100,10,15,90\n"
    phases = [
        listed and [(phase["name"], phase["seconds"]) for phase in listed]
        for (listed,) in table_rows(text, "phases")
    ]
    assert phases == [[("Install deps", 0), ("unit_tests", 80)], [("unit_tests", 70)], None, None]
    [warning] = table_warnings
    assert "row 5: phase_unit_tests" in warning and "115 s" in warning
