"""JUnit XML, from any producer."""

import re
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from explorer.core.durations import MAX_SECONDS
from explorer.formats.files import File
from explorer.formats.timings import run

MAX_BYTES = 500 * 10**6
MAX_DEPTH = 100

_BLOCK_BYTES = 4 * 2**20
_FAILURES = ("failure", "error")
_RERUNS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_NOT_RUN = ("skipped", "notrun", "disabled", "ignored", "suppressed")
_TIME = re.compile(r"([-+]?[\d.,]+(?:e[-+]?\d{1,3})?)(ms|s|sec)?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")


def recognises(file: File) -> bool:
    is_xml = file.head.lstrip().startswith("<")
    return is_xml and re.search(r"<(\w+:)?test(suites?|case)[\s>/]", file.head) is not None


@dataclass
class _Case:
    test: str
    file: str | None
    time: str
    outcome: str
    message: str = ""
    rerun_times: list[str] = field(default_factory=list)


class _Report:
    """What the parser calls. It keeps no tree, since captured output is most of a report."""

    def __init__(self, file: File) -> None:
        self.cases: list[_Case] = []
        self.times: list[str] = []  # of suites too, as a clue to the decimal mark
        self._file = file
        self._open: list[tuple[str, dict[str, str]]] = []
        self._wants_text = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        if len(self._open) >= MAX_DEPTH:
            raise self._file.error(f"its elements are nested more than {MAX_DEPTH} deep.")
        self.times.append(attributes.get("time", ""))
        if tag == "testcase":
            suites = (told for name, told in reversed(self._open) if name == "testsuite")
            self.cases.append(_case(attributes, next(suites, {})))
        elif self._open and self._open[-1][0] == "testcase":
            self._result(self.cases[-1], tag, attributes)
        self._open.append((tag, attributes))

    def _result(self, case: _Case, tag: str, attributes: dict[str, str]) -> None:
        if tag in _FAILURES:
            case.outcome = "failed"
        elif tag in _RERUNS:
            case.rerun_times.append(attributes.get("time", ""))
            case.outcome = "flaky" if case.outcome == "passed" else case.outcome
        elif tag == "skipped" and case.outcome != "failed":
            case.outcome = "skipped"
        if tag in (*_FAILURES, *_RERUNS) and not case.message.strip():
            case.message = attributes.get("message", "")
            self._wants_text = not case.message.strip()

    def data(self, text: str) -> None:
        if self._wants_text:
            case = self.cases[-1]
            case.message = (case.message + text).lstrip()
            self._wants_text = len(case.message) < run.MAX_MESSAGE_LENGTH

    def end(self, _: str) -> None:
        self._open.pop()
        self._wants_text = False


def rows(file: File) -> pl.LazyFrame:
    report = _parse(file)
    decimal_marks = {_decimal_mark(time) for time in set(report.times)} - {None}

    def row(case: _Case) -> dict[str, Any]:
        def seconds(text: str) -> float | None:
            try:
                return _seconds(text, decimal_marks)
            except ValueError as error:
                raise file.error(f'the time "{text[:40]}" {error}', case.test[:200]) from None

        return {
            "test": case.test,
            "file": case.file,
            "outcome": case.outcome,
            "seconds": seconds(case.time),
            "rerun_seconds": sum(seconds(time) or 0.0 for time in case.rerun_times) or None,
            "message": run.first_line(case.message),
            "namesakes": True,
        }

    return run.frame(map(row, report.cases))


def _parse(file: File) -> _Report:
    if file.path.stat().st_size > MAX_BYTES:
        raise file.error(f"over the limit of {MAX_BYTES // 10**6} MB for a report.")
    report = _Report(file)
    parser = DefusedXMLParser(target=report)
    try:
        with file.path.open("rb") as stream:
            parser.feed(stream.read(_BLOCK_BYTES).lstrip())
            while block := stream.read(_BLOCK_BYTES):
                parser.feed(block)
        parser.close()
    except DefusedXmlException:
        raise file.error("it declares XML entities, which are never expanded.") from None
    except ParseError as error:
        cause = f"it is cut off or malformed XML: {ErrorString(error.code)}."
        raise file.error(cause, f"line {error.position[0]}") from None
    except (LookupError, ValueError) as error:
        raise file.error(f"cannot read its encoding ({error}). Save it as UTF-8.") from None
    return report


def _case(told: dict[str, str], suite: dict[str, str]) -> _Case:
    path = told.get("file") or suite.get("file", "")
    named = identity(told.get("classname", ""), told.get("name", ""), path, suite.get("name", ""))
    status = {told.get("status", "").lower(), told.get("result", "").lower()}
    outcome = "skipped" if status & set(_NOT_RUN) else "passed"
    outcome = "failed" if status & {"fail", "failed"} else outcome
    return _Case(*named, told.get("time", ""), outcome)


def identity(classname: str, name: str, path: str, suite: str = "") -> tuple[str, str | None]:
    """A test's id, which for pytest is its node id, and its file."""
    group, name = classname.strip(), name.strip()
    path, suite = (text.replace("\\", "/").removeprefix("./") for text in (path, suite))
    if node := _python_node(group, name, path, suite == "pytest"):
        return node, node.partition("::")[0]
    if not path and re.search(r"\.([cm]?[jt]sx?|rb|php)$", suite):
        path, group = suite, f"{suite}::{group}" if group and group != name else suite
    test = "::".join(dict.fromkeys(filter(None, (group or suite, name)))) or "(unnamed)"
    return test, path or group or suite or None  # with no file, a runner selects by class


def _python_node(group: str, name: str, path: str, is_pytest: bool) -> str | None:
    """The node id that pytest turned into a dotted class name, with or without the file."""
    if not group:  # an error while a file was collected
        return f"{name.replace('.', '/')}.py" if is_pytest and "/" not in name and name else None
    # `file` is where the function is written, which for an inherited test is not where it ran.
    module = path.removesuffix(".py").replace("/", ".")
    if path.endswith(".py") and f"{group}.".startswith(f"{module}."):
        return "::".join([path, *filter(None, group[len(module) :].split(".")), name])
    parts = group.split(".")
    modules = [i for i, part in enumerate(parts) if not part[:1].isupper()]
    if not modules or "/" in group or " " in group:
        return None
    last = modules[-1]
    looks_python = name.startswith("test") and re.fullmatch(r"test_\w+|\w+_test", parts[last])
    if not (is_pytest or path.endswith(".py") or looks_python):
        return None
    return "::".join(["/".join(parts[: last + 1]) + ".py", *parts[last + 1 :], name])


def _decimal_mark(text: str) -> str | None:
    """The mark that a time uses, if it shows one beyond doubt."""
    mark = max(".,", key=text.rfind)
    return mark if text.count(mark) == 1 and not _GROUPED.fullmatch(text.strip()) else None


def _seconds(text: str, decimal_marks: set[str | None]) -> float | None:
    text = re.sub(r"\s", "", text[:60].lower())
    if text in ("", "nan", "null", "none", "undefined", "n/a"):
        return None
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("is not a number of seconds.")
    number, mark = match[1], _decimal_mark(match[1])
    if _GROUPED.fullmatch(number):
        if len(decimal_marks) != 1:
            raise ValueError("can be read in two ways. Write it without a thousands separator.")
        [mark] = decimal_marks
    number = number.replace(".", "").replace(",", ".") if mark == "," else number.replace(",", "")
    try:
        seconds = float(number) / (1000 if match[2] == "ms" else 1)
    except ValueError:
        raise ValueError("is not a number of seconds.") from None
    if seconds > MAX_SECONDS:
        raise ValueError("is more than a year.")
    return seconds if seconds >= 0 else None  # gotestsum writes -1 for a test that never ended
