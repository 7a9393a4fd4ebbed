import itertools
import textwrap

import pytest

import explorer


@pytest.fixture
def workflows(write):
    """workflows(ci="on: push ...") writes a repository of workflow files, and gives its path."""
    numbers = itertools.count()

    def workflows(**files):
        top = f"repository{next(numbers)}"
        paths = [
            write(f"{top}/.github/workflows/{name}.yml", textwrap.dedent(text))
            for name, text in files.items()
        ]
        return paths[0].parents[2]

    return workflows


@pytest.fixture
def workflow(workflows):
    """workflow(jobs, on=...) writes one workflow, and gives its file."""

    def workflow(jobs, on="[push, pull_request]"):
        text = f"name: CI\non: {on}\njobs:\n" + textwrap.indent(textwrap.dedent(jobs), "  ")
        return workflows(ci=text) / ".github/workflows/ci.yml"

    return workflow


@pytest.fixture
def listed():
    """listed(source, event="push"): each step by its label, with no history."""
    empty = explorer.open()
    return lambda source, **trigger: {
        row["label"]: row for row in empty.steps(source, **trigger).to_dict()["steps"]
    }


@pytest.fixture
def started(listed):
    return lambda source, **trigger: [
        label for label, row in listed(source, **trigger).items() if row["runs"]
    ]
