"""Which runner wrote a JUnit report, and so each test's id and file, the same in every run."""

import re
from enum import Enum, auto
from functools import lru_cache

from explorer.formats.timings.junit_xml import Case, Suite

_BROWSER = re.compile(r"(?i)chromium|firefox|webkit|\b(chrome|edge|msedge|safari)\b")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_FILE_WITHOUT_RETRIES = re.compile(r"\.([cm]?[jt]sx?|rb|php|bats)$")
_TITLES_WITHOUT_RETRIES = {"jest tests", "vitest tests", "Mocha Tests", "rspec", "nextest-run"}

# Where the services check a repository out. It may differ from agent to agent.
_CHECKOUT = re.compile(
    r"(?:/(?:home|Users)/runner/work|/__w|[A-Z]:/a|/.*/_work)/([^/]+)/\1/"
    r"|.*/buildkite(?:-agent)?/builds/[^/]+/[^/]+/[^/]+/|\./"
)
_SOURCE = re.compile(r"\.([cm]?[jt]sx?|rb|php)$")
_TEST_FUNCTION = re.compile(r"test\w*(\[| \(|$)")
_TEST_MODULE = re.compile(r"test_\w+|\w+_test")
_XDIST_GROUP = re.compile(r"@[^\]@]*$")
_INNER_CLASS = re.compile(r"^([\w.]+)\$[\w$]+$")


class Runner(Enum):
    PYTEST = auto()  # a rerun's earlier tries may look like passes
    PLAYWRIGHT = auto()  # `hostname` is the project
    ONE_CASE_A_TEST = auto()  # a retry adds no case, so two cases of one name are two tests
    OTHER = auto()


def runner_of(report: Suite, suite: Suite) -> Runner:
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
    first = suite.cases[0] if suite.cases else None
    if first and (first.classname == "test" or _names_no_class(first)):
        return Runner.ONE_CASE_A_TEST
    paths = (name, suite.get("file"), first.path if first else "")
    if any(map(_FILE_WITHOUT_RETRIES.search, paths)):
        return Runner.ONE_CASE_A_TEST
    return Runner.OTHER


def _names_no_class(case: Case) -> bool:
    """Jest's classname is the test's whole title, and Mocha's is the last part of that."""
    return bool(case.classname) and f" {case.name}".endswith(f" {case.classname}")


def name_of(case: Case, suite: Suite, runner: Runner) -> tuple[str, str | None]:
    """A test's id, which for pytest is its node id, and its file."""
    name, suite_name, project = case.name, suite.get("name"), suite.get("hostname")
    if runner is Runner.PYTEST:
        name, suite_name = _XDIST_GROUP.sub("", name), "pytest"
    elif runner is Runner.PLAYWRIGHT and project not in ("", "chromium"):
        # As includeProjectInTestName writes it. The default browser goes unsaid.
        name = f"[{project}] " + name.removeprefix(f"[{project}] ")
    test, file = _identity(case.classname, name.strip(), _relative(case.path), suite_name)
    # Node's own runner gives every case the classname "test".
    if file == case.classname and (_names_no_class(case) or file == "test"):
        file = suite_name or file
    return test, file


def _identity(group: str, name: str, path: str, suite: str) -> tuple[str, str | None]:
    suite = suite.replace("\\", "/").removeprefix("./")
    if not group and suite == "pytest" and name and "/" not in name:
        module = f"{name.replace('.', '/')}.py"  # an error while it was collected
        return module, module
    is_function = not path and _TEST_FUNCTION.match(name) is not None
    if parent := _python_parent(group, path, suite == "pytest", is_function):
        return f"{parent}::{name}", parent.partition("::")[0]
    if not path and _SOURCE.search(suite):
        path, group = suite, f"{suite}::{group}" if group and group != name else suite
    test = "::".join(dict.fromkeys(filter(None, (group or suite, name)))) or "(unnamed)"
    # With no file, a runner selects by class.
    return test, path or _INNER_CLASS.sub(r"\1", group) or suite or None


@lru_cache(maxsize=64)
def _relative(path: str) -> str:
    path = path.replace("\\", "/")
    checkout = _CHECKOUT.match(path[:1_000])
    return path[checkout.end() :] if checkout else path


@lru_cache(maxsize=64)
def _python_parent(group: str, path: str, is_pytest: bool, is_function: bool) -> str | None:
    """The node id of the module or class that pytest turned into a dotted name."""
    # `file` is where the function is written, which for an inherited test is not where it ran.
    module = path.removesuffix(".py").replace("/", ".")
    if path.endswith(".py") and f"{group}.".startswith(f"{module}."):
        return "::".join([path, *filter(None, group[len(module) :].split("."))])
    parts = group.split(".")
    modules = [i for i, part in enumerate(parts) if not part[:1].isupper()]
    if not group or not modules or "/" in group or " " in group:
        return None
    last = modules[-1]
    looks_python = is_function and _TEST_MODULE.fullmatch(parts[last])
    if not (is_pytest or path.endswith(".py") or looks_python):
        return None
    return "::".join(["/".join(parts[: last + 1]) + ".py", *parts[last + 1 :]])
