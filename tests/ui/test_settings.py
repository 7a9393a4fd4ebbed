import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_app_listens_on_loopback_and_reports_nothing_however_it_is_started():
    checkout, package = (
        tomllib.loads((folder / ".streamlit/config.toml").read_text())
        for folder in (ROOT, ROOT / "explorer/ui")
    )
    assert checkout == package
    assert checkout["server"]["address"] == "127.0.0.1"
    assert checkout["browser"]["gatherUsageStats"] is False
