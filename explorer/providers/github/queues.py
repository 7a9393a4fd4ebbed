"""The queue of a GitHub job, from the labels that it asked for."""

import re
from collections.abc import Iterable

_HOSTED = ("ubuntu-", "windows-", "macos-")
_SMALLEST_SURE_NUMBER = 100  # a smaller one in a label is more likely the machine's size
_NAMES_A_RUN = re.compile(r"(?<![a-z])(?:run|build|job)(?:[_-]?(?:id|number))?(?![a-z])")
# The run's number and attempt often follow its id.
_COUNTERS = re.compile(r"\*(?:[-_.](?:\*|\d+(?![a-z\d])))+")
_ONLY_AN_ID = re.compile(r"(?:job|run)?[_-]?id[=:][^/,=]*\*[^/,=]*")


def queue_of(labels: Iterable[str], group: str | None = None) -> str:
    """Labels have neither order nor letter case. A `*` in one stands for a value of the run."""
    names = {_COUNTERS.sub("*", label.lower()) for label in labels}
    of_machine = {name for name in names if not _ONLY_AN_ID.fullmatch(name)}
    return ",".join(sorted(of_machine or names)) or (group or "").lower()


def without_run(label: str, run_id: str | None, number: str | None, commit: str | None) -> str:
    """Autoscalers ask for a label that is new on each run. This has `*` where it varies."""
    label = label.lower()
    for value in (commit, run_id):
        if value and len(value) > 6:
            label = label.replace(value, "*")
    if not number or number not in label or label.startswith(_HOSTED):
        return label
    is_large = number.isdecimal() and float(number) >= _SMALLEST_SURE_NUMBER
    if is_large or _NAMES_A_RUN.search(label):
        return re.sub(rf"(?<![a-z\d.]){re.escape(number)}(?![a-z\d.])", "*", label)
    return label
