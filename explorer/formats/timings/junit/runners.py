"""Which runner wrote a report, where that changes how it is read."""

import re
from enum import Enum, auto

from explorer.formats.timings.junit.elements import CaseElement, SuiteElement

_BROWSER = re.compile(r"(?i)chromium|firefox|webkit|\b(chrome|edge|msedge|safari)\b")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_FILE_WITHOUT_RETRIES = re.compile(r"\.([cm]?[jt]sx?|rb|php|bats)$")
_TITLES_WITHOUT_RETRIES = {"jest tests", "vitest tests", "Mocha Tests", "rspec", "nextest-run"}


class Runner(Enum):
    PYTEST = auto()  # a rerun's earlier tries may look like passes
    PLAYWRIGHT = auto()  # `hostname` is the project
    ONE_CASE_A_TEST = auto()  # a retry adds no case, so two cases of one name are two tests
    OTHER = auto()

    @property
    def repeats_retries(self) -> bool:
        return self in (Runner.PYTEST, Runner.OTHER)


def runner_of(report: SuiteElement, suite: SuiteElement) -> Runner:
    """Of one suite, since a merged report may hold those of several runners."""
    title, name = report.get("name"), suite.get("name")
    if name == "pytest" or title == "pytest tests":
        return Runner.PYTEST
    if title in _TITLES_WITHOUT_RETRIES or name in _TITLES_WITHOUT_RETRIES:
        return Runner.ONE_CASE_A_TEST
    # Playwright always writes an id, but merging reports drops it.
    has_project = "id" in report.attributes or _BROWSER.search(suite.get("hostname"))
    if has_project and _SCRIPT.search(name):
        return Runner.PLAYWRIGHT
    first = next((child for child in suite.children if isinstance(child, CaseElement)), None)
    if first and (first.classname == "test" or names_no_class(first)):
        return Runner.ONE_CASE_A_TEST
    paths = (name, suite.get("file"), first.file if first else "")
    if any(map(_FILE_WITHOUT_RETRIES.search, paths)):
        return Runner.ONE_CASE_A_TEST
    return Runner.OTHER


def names_no_class(case: CaseElement) -> bool:
    """Jest's classname is the test's whole title, and Mocha's is the last part of that."""
    return bool(case.classname) and f" {case.name}".endswith(f" {case.classname}")
