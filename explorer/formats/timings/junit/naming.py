"""A test's id and its file, the same in every run."""

import re
from functools import lru_cache

from explorer.formats.timings.junit.elements import CaseElement, SuiteElement
from explorer.formats.timings.junit.runners import Runner, names_no_class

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


def name_of(
    case: CaseElement, suite: SuiteElement, path: str, runner: Runner
) -> tuple[str, str | None]:
    name, suite_name = case.name, suite.get("name")
    if runner is Runner.PYTEST:
        name, suite_name = _XDIST_GROUP.sub("", name), "pytest"
    elif runner is Runner.PLAYWRIGHT:
        name = _with_project(name, suite.get("hostname"))
    test, file = identity(case.classname, name, path, suite_name)
    # Node's own runner gives every case the classname "test".
    if file == case.classname and (names_no_class(case) or file == "test"):
        file = suite_name or file
    return test, file


def _with_project(name: str, project: str) -> str:
    """As Playwright's includeProjectInTestName writes it. Its default browser goes unsaid."""
    if project in ("", "chromium") or name.startswith(f"[{project}] "):
        return name
    return f"[{project}] {name}"


def identity(classname: str, name: str, path: str, suite: str = "") -> tuple[str, str | None]:
    """A test's id, which for pytest is its node id, and its file."""
    group, name = classname.strip(), name.strip()
    path, suite = _relative(path), suite.replace("\\", "/").removeprefix("./")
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
