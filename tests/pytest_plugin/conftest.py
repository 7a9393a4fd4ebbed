import csv
import json
import os
import subprocess
import sys
from contextlib import chdir
from textwrap import dedent
from unittest.mock import patch

import pytest

SERVICE_PREFIXES = ("BUILDKITE_", "CIRCLE_", "CI_NODE_", "PYTEST_")
# It collects garbage five times at a session's end, which in this large process takes long.
WITHOUT_SLOW_PLUGIN = ("-p", "no:unraisableexception")


class Project:
    """A folder of tests that a real pytest session runs with the plugin."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.write("pytest.ini", "")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text), encoding="utf-8")

    def plan(self, *shards):
        self.write("plan.json", json.dumps({"shards": [{"tests": tests} for tests in shards]}))

    def run(self, *arguments, **variables):
        """In this process, which keeps none of the project's modules."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith(SERVICE_PREFIXES)}
        # Loading only the plugins that a test names keeps each run short.
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
        with (
            chdir(self.folder),
            patch.dict(os.environ, environment, clear=True),
            patch.dict(sys.modules),
            patch.object(sys, "path", [str(self.folder), *sys.path]),
        ):
            sys.modules.pop("conftest", None)
            code = pytest.main(["-p", "ci_explorer", *WITHOUT_SLOW_PLUGIN, *arguments])
        return subprocess.CompletedProcess(arguments, code, *self._capsys.readouterr())

    def shard(self, number, *arguments, **variables):
        """The tests that a shard ran, in order, and its output."""
        flag = [f"--ci-shard={number}"] if number else []
        done = self.run("--ci-plan=plan.json", *flag, "-rp", *arguments, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        lines = done.stdout.splitlines()
        return [line[7:] for line in lines if line.startswith("PASSED ")], done.stdout

    def record(self, *arguments):
        """The recording's rows by test name, with `shared` as a dictionary."""
        done = self.run("--ci-record=out/tests.csv", *arguments)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        with (self.folder / "out/tests.csv").open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            pairs = (pair.split("=") for pair in row["shared"].split("|") if pair)
            row["shared"] = {name: float(seconds) for name, seconds in pairs}
        by_name = {row["test"].split("::")[-1]: row for row in rows}
        assert len(by_name) == len(rows)
        return by_name


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path, capsys)
