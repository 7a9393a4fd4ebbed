from datetime import datetime, timedelta

import pytest

START = datetime(2026, 3, 2, 12)
ATTEMPTS = {
    ".": [{"state": "passed"}],
    "F": [{"state": "failed"}],
    "2": [{"state": "failed"}, {"state": "failed"}],
    "r": [{"state": "failed"}, {"state": "passed"}],
    "T": [{"state": "timed_out"}],
    "C": [{"state": "canceled"}],
    "L": [{"state": "failed", "exit_status": -1}],
    "l": [{"state": "failed", "exit_status": -1}, {"state": "passed"}],
    "?": [{"state": "failed", "duration_seconds": None}],
    " ": [],
}


class History:
    """Builds of one pipeline, where build N is made on day N. A letter of ATTEMPTS is a run."""

    def __init__(self, ci, write):
        self.ci, self.write = ci, write
        self.jobs, self.tests = [], []
        self.dated = True

    def run(self, build, letter, branch="main", day=None, **columns):
        day = build if day is None else day
        when = {"created_at": (START + timedelta(day)).isoformat()} if self.dated else {}
        usual = {"step": "Unit", "queue": "gpu_1_queue", "duration_seconds": 1800}
        for attempt, ending in enumerate(ATTEMPTS[letter], 1):
            row = {"build": build, "branch": branch, "attempt": attempt, **when}
            self.jobs.append({**row, **usual, **columns, **ending})
        return self

    def main(self, letters, **columns):
        for build, letter in enumerate(letters, 1):
            self.run(build, letter, **columns)
        return self

    def test(self, builds, test, outcome="failed", **columns):
        for build in builds:
            row = {"build": build, "step": "Unit", "test": test, "outcome": outcome}
            self.tests.append({**row, **columns})
        return self

    def load(self):
        tables = {"jobs.csv": self.jobs, "tests.csv": self.tests}
        self.ci.add(*(self.write(name, rows) for name, rows in tables.items() if rows))
        return self.ci

    def failures(self, build):
        return self.load().triage(build).to_dict()["failures"]

    def by_test(self, build):
        """Each test's row, and the job's under None."""
        return {row["test"]: row for row in self.failures(build)}

    def verdicts(self, build):
        return {test: row["verdict"] for test, row in self.by_test(build).items()}

    def waste(self, **options):
        rows = self.load().waste(**options).to_dict()["rows"]
        return {(row["kind"], row["step"]): row["machine_seconds"] for row in rows}


@pytest.fixture
def history(ci, write):
    return History(ci, write)
