"""Encodings, archives and workbooks."""

import gzip
import io
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import openpyxl
import pytest

from explorer import ExplorerError
from explorer.formats import files
from tests.stores import select

TABLE = "step;duration_seconds\r\nCafé – été;12,5\r\n"
REPORT = '<testsuite name="s"><testcase classname="c" name="{}" time="2"/></testsuite>'


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252", "utf-8-sig"])
def test_a_table_is_read_in_the_encodings_of_windows(table_rows, encoding):
    assert table_rows(TABLE.encode(encoding), "step", "duration_seconds") == [("Café – été", 12.5)]


def test_a_letter_far_down_an_ascii_file_is_decoded_too(table_rows):
    text = "step,duration_seconds\n" + f"{'a' * 100},1\n" * 1000 + "é,1\n"
    assert table_rows(text.encode("cp1252"), "step")[-1] == ("é",)


def test_xml_is_read_in_the_encoding_that_it_declares(ci, write):
    text = '<?xml version="1.0" encoding="windows-1251"?>' + REPORT.format("тест")
    ci.add(write("report.xml", text.encode("cp1251")))
    assert select(ci, "SELECT test FROM tests").item().endswith("тест")


@pytest.mark.parametrize("declaration", ["", "UTF-8", "utf-16"])
def test_a_stray_byte_in_a_report_spoils_nothing_else(ci, write, declaration):
    start = f'<?xml version="1.0" encoding="{declaration}"?>' if declaration else ""
    report = (start + REPORT.format("test_é")).encode()
    printed = b"<system-out>\x81\xff</system-out></testsuite>"
    result = ci.add(write("report.xml", report.replace(b"</testsuite>", printed)))
    assert select(ci, "SELECT test FROM tests").item() == "c::test_é"
    assert not result.warnings


def test_an_encoding_that_does_not_exist_is_named(ci, write):
    with pytest.raises(ExplorerError, match=r"report\.xml.*unknown encoding: klingon"):
        ci.add(write("report.xml", '<?xml version="1.0" encoding="klingon"?>' + REPORT))


@pytest.mark.parametrize(
    "step",
    [
        *("Intégration", "Größe prüfen", "Compilação", "Mise à l\u2019eau", "Pääte — 2 GPUs"),
        *("«\xa0Étés\xa0»", "¿Señal?", "Tests “unit” (5 €)", "Þýða", "GPU 80°C, 5 µs, m²"),
    ],
)
def test_a_western_table_is_read_as_windows_1252_and_says_so(table_rows, table_warnings, step):
    table = f'step,duration_seconds\n"{step}",1\n'.encode("cp1252")
    assert table_rows(table, "step") == [(" ".join(step.split()),)]
    [warning] = table_warnings
    assert f'read as Windows-1252, as in "{step}"' in warning


@pytest.mark.parametrize(
    ("encoding", "steps"),
    [
        ("cp1251", "Тест,Линтинг 2,test БД,API-юнит"),
        ("sjis", "テスト,ビルド,単体,配布,試験,結合 test,検査,統合,構築"),
        ("gbk", "测试,构建"),
        ("euc-kr", "빌드,테스트,분석"),
        ("euc-jp", "試験"),
        ("cp1253", "Δοκιμή"),
        ("cp1250", "Wdrożenie"),
        ("cp1252", "«\xa0Été\xa0»"),  # its last three bytes are a Chinese character in UTF-8
    ],
)
def test_a_table_in_another_encoding_is_refused_with_the_cause(ci, write, encoding, steps):
    for step in steps.split(","):
        table = write("a.csv", f"step,duration_seconds\nlint,1\n{step},1\n".encode(encoding))
        with pytest.raises(ExplorerError, match=r"a\.csv, row 3: its encoding.*Save it as UTF-8"):
            ci.add(table)


def test_the_encoding_of_a_column_that_is_not_read_does_not_matter(ci, write):
    table = write("a.csv", "step,duration_seconds,author\nlint,1,Иван\n".encode("cp1251"))
    assert not ci.add(table).warnings


def test_a_table_with_the_wrong_columns_is_told_the_needed_ones_first(ci, write):
    with pytest.raises(ExplorerError, match=r"lacks the needed.*step \(or job\).*has: what, long"):
        ci.add(write("a.csv", "what;long\nlint;12\n"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.zip"])
def test_a_full_temporary_disk_is_not_blamed_on_the_file(ci, write, monkeypatch, name):
    table = TABLE.encode("utf-16")
    packed = {"a.csv": table, "a.csv.gz": gzip.compress(table), "a.zip": zipped({"a.csv": table})}
    monkeypatch.setattr(files, "new_file", lambda *_: Path("/dev/full"))
    with pytest.raises(ExplorerError, match=r"^The temporary folder .* is full.*TMPDIR"):
        ci.add(write(name, packed[name]))


def test_a_zip_gives_its_reports_and_names_the_rest(ci, write):
    members = {"a/one.xml": REPORT.format("x"), "../two.xml": REPORT.format("y"), "a/empty.xml": ""}
    members |= {"__MACOSX/a/._one.xml": "\0", "notes.txt": "hello"}
    path = write("artifact.zip", zipped(members))
    result = ci.add(path).to_dict()
    assert result["tests"] == 2
    assert sorted(result["ignored_files"]) == [f"{path}/a/empty.xml", f"{path}/notes.txt"]
    assert "a/empty.xml: the file is empty" in result["warnings"][0]


BAD = {
    "cut off or damaged": lambda: zipped({"a.xml": REPORT})[:-30],
    "unpacks to more than 50 MB": lambda: zipped({"a.csv": b"\n" * 51 * 10**6}),
    "nothing in it is in a format": lambda: zipped({"pom.xml": "<project/>"}),
    "a.json, line 1: it is cut off": lambda: zipped({"a.json": '{"numb', "b.xml": REPORT}),
    "cannot read the workbook": lambda: zipped({"xl/workbook.xml": "<"}),
    "billing usage report.*no single jobs.*sync github": lambda: "date,sku,quantity\n1,linux,5\n",
    "performance metrics.*no single jobs": lambda: "Job,Avg run time,Job runs\nunit,61000,5\n",
    "list of whole runs": lambda: '[{"databaseId": 1, "name": "CI", "workflowName": "CI"}]',
}


@pytest.mark.parametrize("message", BAD)
def test_a_file_that_holds_no_jobs_is_refused_with_what_it_is(ci, write, message):
    with pytest.raises(ExplorerError, match=f"given.*{message}"):
        ci.add(write("given", BAD[message]()))


def test_the_date_order_holds_for_a_workbook_too(ci, write):
    book = openpyxl.Workbook()
    for row in (["step", "duration_seconds", "started_at"], ["a", 5, "03/04/2026 06:00"]):
        book.active.append(row)
    book.save(saved := io.BytesIO())
    ci.add(write("jobs.xlsx", saved.getvalue()), date_order="day-first")
    assert select(ci, "SELECT started_at FROM jobs").item() == datetime(2026, 4, 3, 6)


def test_a_workbook_is_read_with_its_dates_durations_and_long_numbers(table_rows):
    book, started_at = openpyxl.Workbook(), datetime(2026, 3, 2, 10, 30)
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Jobs")
    for row in (
        ["Nightly jobs"],
        [],
        ["Run ID", "Step", "Started at", "Duration", "Tests passed"],
        [21487812345, "Unit", started_at, timedelta(hours=25, seconds=3), 4],
        [21487812346, "Unit", started_at, timedelta(seconds=90)],
        ["Total", None, None, "=SUM(D4:D5)"],
    ):
        sheet.append(row)
    book.save(saved := io.BytesIO())
    assert table_rows(saved.getvalue(), "build", "started_at", "duration_seconds") == [
        ("21487812345", started_at, 90_003),
        ("21487812346", started_at, 90),
    ]
