"""A JUnit report's suites, cases and times, as they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from explorer.core.durations import MAX_SECONDS
from explorer.formats.files import File
from explorer.formats.timings import run

MAX_BYTES = 500 * 10**6
MAX_DEPTH = 100

_BLOCK_LENGTH = 4 * 2**20
_LONGEST_CODE = 64
_FAILURES = ("failure", "error")
_RERUNS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_NOT_RUN = {"skipped", "notrun", "disabled", "ignored", "suppressed"}

# XML allows no control character, raw or as a reference, but runners copy in what a test printed.
_RAW_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff](?:(?<=\x1b)\[[0-9;]{0,40}m)?")
_REFERENCE = re.compile(r"&#(x[0-9a-fA-F]{1,8}|[0-9]{1,8});(\[[0-9;]{0,40}m)?")

_PLAIN = re.compile(r"[0-9]{1,6}(\.[0-9]+)?")
_TIME = re.compile(r"([-+]?[\d.,]+(?:e[-+]?\d{1,3})?)(ms|s|sec)?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(slots=True)
class Case:
    """One `testcase` element: a try of a test, with any reruns that it lists."""

    classname: str
    name: str
    path: str
    time: str
    outcome: str
    message: str = ""
    rerun_times: list[str] = field(default_factory=list)
    # These take the rest of the report to tell.
    test: str = ""
    file: str | None = None  # its path, or else its class or its suite
    suite: str = ""
    seconds: float | None = None
    rerun_seconds: float = 0.0
    may_be_rerun: bool = False
    fixtures: tuple[str, ...] = ()


@dataclass
class Suite:
    """One `testsuite` element, or the whole report."""

    attributes: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    suites: list["Suite"] = field(default_factory=list)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def decimal_marks(self) -> set[str]:
        """Those that the times within it show beyond doubt."""
        times = {self.get("time"), *(case.time for case in self.cases)}
        marks = set(filter(None, map(_decimal_mark, times)))
        return marks.union(*(child.decimal_marks() for child in self.suites))


class _Builder:
    """What the parser calls. It keeps no tree, since captured output is most of a report."""

    def __init__(self, file: File) -> None:
        self.report = Suite()
        self._file = file
        self._suites = [self.report]
        self._open: list[str] = []
        self._case = _case({})
        self._wants_text = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        if len(self._open) >= MAX_DEPTH:
            raise self._file.error(f"its elements are nested more than {MAX_DEPTH} deep.")
        if tag == "testcase":
            self._case = _case(attributes)
            self._suites[-1].cases.append(self._case)
        elif tag == "testsuite":
            suite = Suite(attributes)
            self._suites[-1].suites.append(suite)
            self._suites.append(suite)
        elif not self._open:
            self.report.attributes = attributes
        elif self._open[-1] == "testcase":
            self._result(self._case, tag, attributes)
        self._open.append(tag)

    def _result(self, case: Case, tag: str, attributes: dict[str, str]) -> None:
        if tag in _FAILURES:
            case.outcome = "failed"
        elif tag in _RERUNS:
            case.rerun_times.append(attributes.get("time", ""))
            case.outcome = "flaky" if case.outcome == "passed" else case.outcome
        elif tag == "skipped" and case.outcome != "failed":
            case.outcome = "skipped"
        if tag in (*_FAILURES, *_RERUNS) and not case.message.strip():
            message = attributes.get("message", "")
            case.message = "" if message == "Failed" else message  # all that Go's reports say there
            self._wants_text = not case.message.strip()

    def data(self, text: str) -> None:
        if self._wants_text:
            self._case.message = (self._case.message + text).lstrip()
            self._wants_text = len(self._case.message) < run.MAX_MESSAGE_LENGTH

    def end(self, _: str) -> None:
        if self._open.pop() == "testsuite":
            self._suites.pop()
        self._wants_text = False


def _case(told: dict[str, str]) -> Case:
    status = {told.get("status", "").lower(), told.get("result", "").lower()}
    outcome = "skipped" if status & _NOT_RUN else "passed"
    outcome = "failed" if status & {"fail", "failed"} else outcome
    classname, name = told.get("classname", "").strip(), told.get("name", "").strip()
    return Case(classname, name, told.get("file", ""), told.get("time", ""), outcome)


def parse(file: File) -> Suite:
    if file.path.stat().st_size > MAX_BYTES:
        raise file.error(f"over the limit of {MAX_BYTES // 10**6} MB for a report.")
    builder = _Builder(file)
    parser = DefusedXMLParser(target=builder)
    try:
        for block in _blocks(file):
            parser.feed(_REFERENCE.sub(_if_allowed, _RAW_CONTROL.sub("", block)))
        parser.close()
    except DefusedXmlException:
        raise file.error("it declares XML entities, which are never expanded.") from None
    except ParseError as error:
        cause = f"it is cut off or malformed XML: {ErrorString(error.code)}."
        raise file.error(cause, f"line {error.position[0]}") from None
    return builder.report


def _blocks(file: File) -> Iterator[str]:
    """The text, cut where no colour code or character reference is."""
    with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
        block = stream.read(_BLOCK_LENGTH).lstrip()
        while following := stream.read(_BLOCK_LENGTH):
            cut = max(block.rfind(start, -_LONGEST_CODE) for start in "&\x1b")
            if cut < 0:
                cut = len(block)
            yield block[:cut]
            block = block[cut:] + following
        yield block


def _if_allowed(reference: re.Match[str]) -> str:
    digits = reference[1]
    code = int(digits[1:], 16) if digits.startswith("x") else int(digits)
    if code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or code > 0xFFFF:
        return reference[0]
    return "" if code == 0x1B else reference[2] or ""


def _decimal_mark(text: str) -> str | None:
    """The mark that a time uses, if it shows one beyond doubt."""
    mark = max(".,", key=text.rfind)
    return mark if text.count(mark) == 1 and not _GROUPED.fullmatch(text.strip()) else None


def seconds_of(text: str, decimal_marks: set[str]) -> float | None:
    """A `time` attribute, which a runner writes in its machine's locale."""
    if _PLAIN.fullmatch(text):
        return float(text)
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
        value = float(number) / (1000 if match[2] == "ms" else 1)
    except ValueError:
        raise ValueError("is not a number of seconds.") from None
    if value > MAX_SECONDS:
        raise ValueError("is more than a year.")
    return value if value >= 0 else None  # gotestsum writes -1 for a test that never ended
