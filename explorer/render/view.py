"""A result as plain text, which each front end lays out and escapes in its own way."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

MAX_NOTES = 3  # warnings and notes together, in the terminal and on the card


@dataclass(frozen=True)
class Figure:
    """A headline number: `value`, or `before` and after."""

    label: str
    value: str
    before: str = ""
    change: str = ""  # as words.change gives it; less is better
    detail: str = ""
    in_headline: bool = False  # the terminal then repeats it only with --explain

    @property
    def lead_in(self) -> str:
        """`41 min → `, to stand before the value; nothing if there is no before, or no figure."""
        is_word = self.before == self.value and not any(map(str.isdigit, self.value))
        return f"{self.before} → " if self.before and not is_word else ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: tuple[int, ...] = (0,)  # set left; the others hold figures and are set right
    title: str = ""
    detail_columns: tuple[int, ...] = ()  # the terminal shows these only with --explain
    detail: bool = False  # likewise the whole table

    def of_jobs(self) -> "Table":
        """For those who call a step a job, and so a job a run of it."""
        words = {"Step": "Job", "Steps": "Jobs"}
        if "Step" in self.header:
            words["Jobs"] = "Job runs"
        header = [words.get(name, name) for name in self.header]
        return replace(self, header=header, title=re.sub(r"^Steps\b", "Jobs", self.title))


@dataclass(frozen=True)
class ChangeLine:
    """One thing that changes, for a reviewer who has not seen the scenario or the diff."""

    name: str  # the step or the queue
    what: str  # "1 → 4 shards, to h200"
    effect: str = ""  # "41 min → 14 min, +$0.90"


@dataclass(frozen=True)
class BarChart:
    """The main chart's figures, for Markdown, which can hold no picture."""

    title: str
    bars: Sequence[tuple[str, float]]  # each label, and its length in `unit`
    unit: Literal["seconds", "usd"] = "seconds"


@dataclass(frozen=True, eq=False)
class View:
    headline: str  # the answer, in one sentence
    _: KW_ONLY
    subject: str = ""  # what it is about: the pipeline, the step, the build
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()  # what could change the decision, the weightiest first
    notes: Sequence[str] = ()  # the builds, dates and assumptions behind it
    pipelines: Sequence[str] = ()  # those whose history it rests on
    synthetic: bool = False  # whether one of them is generated; the workspace fills it in
    step_word: str = ""  # "job" where its service calls a step so; likewise, if it is not given
    changes: Sequence[ChangeLine] = ()  # the largest first; the card shows these, not the tables
    track_record: str = ""  # how this kind of prediction has fared
    bar_chart: BarChart | None = None
    diff: str = ""  # a patch, which Markdown shows as code
    next_command: str = ""  # what a user would run next, as words.command gives it
