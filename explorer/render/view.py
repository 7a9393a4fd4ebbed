"""A result as plain text, which each front end lays out and escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A headline number: `value`, or `before` and after."""

    label: str
    value: str
    before: str = ""
    change: str = ""  # as words.change gives it; less is better
    detail: str = ""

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


@dataclass(frozen=True)
class View:
    headline: str  # the answer, in one sentence
    subject: str = ""  # what it is about: the pipeline, the step, the build
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()  # the builds, dates and assumptions behind it
    pipelines: Sequence[str] = ()  # those whose history it rests on
    synthetic: bool = False  # whether one of them is generated; `Result` fills it in
