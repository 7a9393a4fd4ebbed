import csv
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

    def __init__(self, dated=True):
        self.dated, self.jobs, self.tests = dated, [], []
        self.ci = self.pipeline = None  # once it is in a store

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

    def triage(self, build=None, **options):
        return self.ci.triage(build, pipeline=self.pipeline, **options)

    def failures(self, build):
        return self.triage(build).to_dict()["failures"]

    def by_test(self, build):
        """Each test's row, and the job's under None."""
        return {row["test"]: row for row in self.failures(build)}

    def verdicts(self, build):
        return {test: row["verdict"] for test, row in self.by_test(build).items()}

    def waste(self, **options):
        return self.ci.waste(pipeline=self.pipeline, **options)

    def wasted(self, **options):
        rows = self.waste(**options).to_dict()["rows"]
        return {(row["kind"], row["step"]): row["machine_seconds"] for row in rows}


def given(history):
    """The test's `history`. Those of all tests are imported at once, each as a pipeline."""
    return pytest.mark.parametrize("history", [history], indirect=True, ids=["given"])


def load(ci, *histories):
    """Import them as CSV files, which are written beside the store."""
    paths = []
    for table in ("jobs", "tests"):
        rows = [{"pipeline": h.pipeline} | row for h in histories for row in getattr(h, table)]
        if rows:
            paths.append(ci._space.store.path.with_suffix(f".{table}.csv"))
            with paths[-1].open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
                writer.writeheader()
                writer.writerows(rows)
    ci.add(*paths)
    return ci
