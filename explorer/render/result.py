"""What every answer can do, so that the front ends cannot disagree."""

import base64
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self

from typing_extensions import TypeVar

from explorer.core.arguments import checked
from explorer.core.errors import ExplorerError
from explorer.core.files import write_file
from explorer.core.names import UNPRINTABLE
from explorer.render import markdown, marks
from explorer.render.rows import Column, Row, frame_of, keys_of, plain, table_of
from explorer.render.style import Chart
from explorer.render.view import View

if TYPE_CHECKING:  # These are slow to import, and many answers do not need them.
    import altair as alt
    import polars as pl

_UNPRINTABLE = re.compile(UNPRINTABLE)

Data = TypeVar("Data", bound=Row, covariant=True, default=Any)


@dataclass(frozen=True, repr=False, eq=False)
class Result(View, Generic[Data]):
    """An answer: a table, a chart, Markdown, JSON, and a card for the pull request.

    The fields of `data` are the JSON's keys, and attributes of the result too.
    """

    data: Data
    _: KW_ONLY
    draw: Callable[[], Sequence[Chart]] = list  # the main one, and at most one beside it
    own_frame: Callable[[], "pl.DataFrame"] | None = None  # if not the data's first list of rows
    files: Mapping[str, Callable[[], str]] = field(default_factory=dict)  # for `save`, by suffix
    output: str | None = None  # to be piped: standard output holds this alone
    unabridged: bool = False  # whether the terminal shows it whole, without --explain
    exit_code: int = 0  # 1 when a check that the user asked for fails
    pending: Callable[[], "Result"] | None = None  # does what this result only announces

    def __getattr__(self, name: str) -> Any:
        if name == "data" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.data, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(key.field for key in keys_of(type(self.data)))]

    @cached_property
    def view(self) -> View:
        """What is shown: the tables that the data declares come before any others."""
        declared = [
            table_of(key.row_type, getattr(self.data, key.field) or (), at.title, detail=at.detail)
            for key in keys_of(type(self.data))
            for at in key.marked(Column)
            if key.row_type
        ]
        tables = [*declared, *self.tables]
        return replace(self, tables=[t.of_jobs() if self.step_word == "job" else t for t in tables])

    @property
    def names_steps(self) -> bool:
        """Whether `step_word` matters to a table, told without laying any out."""
        rows = filter(None, (key.row_type for key in keys_of(type(self.data))))
        declared = (at.title for row in rows for key in keys_of(row) for at in key.marked(Column))
        return "Step" in chain(declared, *(table.header for table in self.tables))

    def noting(self, note: str) -> Self:
        """A copy that says one thing more, before its other notes."""
        return replace(self, notes=[note, *self.notes])

    def confirm(self) -> "Result":
        """Do what `undo` or `forget` announced. It is refused if something else would go now."""
        return self.pending() if self.pending else self

    def frame(self) -> "pl.DataFrame":
        """The main table, with times in seconds."""
        if self.own_frame:
            return self.own_frame()
        for key in keys_of(type(self.data)):
            if key.row_type:
                return frame_of(key.row_type, getattr(self.data, key.field) or ())
        return frame_of(type(self.data), [self.data])

    def chart(self) -> "alt.Chart | alt.LayerChart":
        """The main chart, for Altair. It composes with others by `&` and `|`."""
        if not (charts := specs_of(self)):
            raise ExplorerError("This result has no chart. Use its frame().")
        return marks.as_altair(charts[0])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        said: dict[str, Any] = {"warnings": list(self.warnings), "notes": list(self.notes)}
        if self.track_record:
            said["track_record"] = self.track_record
        return {**plain(self.data), "headline": self.headline, **said, "synthetic": self.synthetic}

    def json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False, default=_iso)

    def markdown(self) -> str:
        """The card's twin, for the text of a pull request."""
        return markdown.render(self.view)

    def png(self) -> bytes:
        """The card, 1,600 px wide."""
        from explorer.render import card

        return card.png(self.view, specs_of(self))

    @checked
    def save(self, path: str | Path) -> Path:
        """Write the card (.png), its Markdown (.md), the JSON (.json) or the table (.csv)."""
        path = Path(path)
        suffix = path.suffix.lower()
        texts = {".md": self.markdown, ".json": self.json, **self.files}
        texts[".csv"] = lambda: spreadsheet(self.frame())
        if suffix != ".png" and suffix not in texts:
            raise ExplorerError(f"{path}: the name must end in .png, {', '.join(texts)}.")
        return write_file(path, self.png() if suffix == ".png" else texts[suffix]().encode())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        # One Markdown output with the picture inside: a notebook shows only one kind of a bundle.
        shown = self.markdown()
        if self.draw():
            card = base64.b64encode(self.png()).decode()
            tables = [markdown.table(table) for table in self.view.tables if table.rows]
            image = f"![{markdown.escape(self.headline)}](data:image/png;base64,{card})"
            shown = "\n\n".join([image, *tables])
        return {"text/markdown": shown, "text/plain": self.headline}

    def __repr__(self) -> str:
        return f"<{self.headline}>"


def specs_of(result: Result) -> list[Chart]:
    """Copies of the result's charts, for a front end to change."""
    return list(map(_printable, result.draw()))


def _printable(part: Any) -> Any:
    """A control character in any text of a chart would crash the renderer."""
    if isinstance(part, dict):
        return {key: _printable(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [_printable(each) for each in part]
    return _UNPRINTABLE.sub("", part) if isinstance(part, str) else part


def spreadsheet(frame: "pl.DataFrame") -> str:
    """CSV in which no text can be taken for a formula."""
    import polars as pl

    nested = pl.selectors.list(pl.selectors.struct())
    frame = frame.with_columns(nested.list.eval(pl.element().struct.json_encode()))
    lists = pl.selectors.list().list.eval(pl.element().cast(pl.String)).list.join("|")
    flat = frame.with_columns(lists, pl.selectors.struct().struct.json_encode())
    header = pl.DataFrame([flat.columns], orient="row")
    guarded = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    return "".join(p.with_columns(guarded).write_csv(include_header=False) for p in (header, flat))


def _iso(value: Any) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
