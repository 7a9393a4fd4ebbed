"""A store with its prices, and what has been learned from it. Every question starts here."""

import os
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import polars as pl

from explorer.core.errors import ExplorerError, suggest
from explorer.core.shapes import Batch
from explorer.predict.history import History
from explorer.predict.model import Model, learn
from explorer.render.result import Result, label_synthetic
from explorer.runners import price_book
from explorer.runners.prices import PriceBook
from explorer.store import catalog, merge, runs
from explorer.store.database import Connection, Store
from explorer.store.step_index import StepIndex
from explorer.store.step_names import step_index

DEFAULT_STORE = "ci-explorer.duckdb"
STORE_VARIABLE = "CI_EXPLORER_STORE"
MAX_REMEMBERED = 256

_PRICES_SETTING = "prices"

T = TypeVar("T")
R = TypeVar("R", bound=Result)
P = ParamSpec("P")


def store_path(given: str | Path | None) -> Path:
    return Path(given or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE).expanduser()


def falls_back_on_demo(given: str | Path | None) -> bool:
    """Whether no store was named, and the default one does not exist yet."""
    return not (given or os.environ.get(STORE_VARIABLE) or Path(DEFAULT_STORE).exists())


class Workspace:
    """Safe to share between threads. It never holds the file between two questions."""

    def __init__(self, path: Path, prices_file: str | Path | None = None) -> None:
        self.store = Store(path.absolute())
        self.name = str(path)
        self.file_prices = price_book.load(Path(prices_file)) if prices_file else PriceBook()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()
        self._revision: Hashable = None
        self._remembered: dict[Hashable, Any] = {}

    @classmethod
    def demo(cls, prices_file: str | Path | None = None) -> "Workspace":
        """The synthetic pipeline, in a store that lasts as long as the workspace."""
        from explorer.synthetic import write_demo

        folder = tempfile.TemporaryDirectory(prefix="ci-explorer-demo-")
        space = cls(Path(folder.name) / "demo.duckdb", prices_file)
        space._folder, space.name = folder, "the demo"
        write_demo(space.store.path)
        return space

    @property
    def is_demo(self) -> bool:
        return self._folder is not None

    def answer(
        self, question: Callable[Concatenate["Workspace", P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """The one way to ask a question."""
        result = question(self, *args, **kwargs)
        label_synthetic(result, self.pipelines().filter("synthetic")["pipeline"].to_list())
        return result

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept until the store changes. Never change what it gives."""
        revision = self.store.revision()
        with self._lock:
            if revision != self._revision or len(self._remembered) > MAX_REMEMBERED:
                self._revision, self._remembered = revision, {}
            remembered = self._remembered
        if key not in remembered:
            remembered[key] = compute()
        return cast(T, remembered[key])

    def ask(self, query: Callable[..., T], *args: Hashable) -> T:
        """`query(connection, *args)` from the store layer, remembered."""

        def compute() -> T:
            with self.store.read() as con:
                return query(con, *args)

        return self.remember((query, args), compute)

    def add(self, batches: Iterable[Batch]) -> merge.Added:
        added = merge.add(self.store, batches)
        self._revision = None  # a file's times may be too coarse to show two quick writes
        return added

    def prices(self) -> PriceBook:
        """The built-in book, under the edits saved in the store, under the user's file."""
        return self.remember(
            "prices", lambda: self.file_prices.over(self.saved_prices().over(price_book.built_in()))
        )

    def saved_prices(self) -> PriceBook:
        return price_book.parse(self.ask(_overview)[2] or "", f"The prices saved in {self.name}")

    def save_prices(self, book: PriceBook) -> None:
        text = price_book.dump(book)
        price_book.parse(text, "Prices")  # never store what could not be read back
        self.add([Batch(settings={_PRICES_SETTING: text})])

    def pipelines(self) -> pl.DataFrame:
        return self.ask(_overview)[0]

    def require_data(self) -> None:
        if self.pipelines().is_empty():
            state = "has no builds" if self.store.path.exists() else "does not exist"
            raise ExplorerError(
                f"The store {self.name} {state} yet. Fill it with `ci-explorer import PATH`, "
                "or try the demo with --demo."
            )

    def pipeline(self, wanted: str | None) -> str:
        """The pipeline that was named, or the only one."""
        self.require_data()
        if wanted is not None:
            return _one_of(wanted, self.pipelines()["pipeline"].to_list(), "pipeline")
        if len(known := self.main_pipelines()) > 1:
            raise ExplorerError(f"Name a pipeline with --pipeline: {', '.join(sorted(known))}.")
        return known[0]

    def main_pipelines(self) -> list[str]:
        """The busiest first. One that only holds stray test reports counts if it is alone."""
        known = self.pipelines().sort("builds", "pipeline", descending=[True, False])
        return known.filter("has_jobs")["pipeline"].to_list() or known["pipeline"].to_list()

    def is_synthetic(self, pipeline: str | None = None) -> bool:
        marked = self.pipelines().filter("synthetic")["pipeline"].to_list()
        return bool(marked) if pipeline is None else pipeline in marked

    def step_names(self, pipeline: str) -> dict[str, tuple[str, ...]]:
        """Each step that has had a job, with its keys and former labels."""
        return self.ask(_overview)[1].get(pipeline, {})

    def step_index(self) -> StepIndex:
        return self.ask(step_index)

    def step(self, wanted: str, pipeline: str | None) -> tuple[str, str]:
        """The pipeline and the step that a user's two arguments mean."""
        self.require_data()
        named = None if pipeline is None else self.pipeline(pipeline)
        found = self.step_index().require(wanted, named)
        return found.pipeline, found.step

    def build(self, wanted: str | int, pipeline: str | None) -> tuple[str, str]:
        """The pipeline and the build that a number, or `<pipeline>-<number>`, means."""
        self.require_data()
        found = self.ask(catalog.builds_named, str(wanted).removeprefix("#"))
        if pipeline is not None:
            found = found.filter(pl.col("pipeline") == self.pipeline(pipeline))
        elif found.height > 1:
            found = found.filter(pl.col("pipeline").is_in(self.main_pipelines()))
        if found.height > 1:
            names = " and ".join(found["pipeline"])
            raise ExplorerError(f"{names} each have a build {wanted}. Name one with --pipeline.")
        if found.is_empty():
            name = self.pipeline(pipeline or self.main_pipelines()[0])
            latest = ", ".join(self.ask(catalog.builds, name, 3)["build"])
            raise ExplorerError(f"No build {wanted} in the store. The latest of {name}: {latest}.")
        return found["pipeline"][0], found["build"][0]

    def queues(self) -> list[str]:
        """The queues that recent builds ran on."""
        return self.ask(catalog.queues)

    def queue(self, wanted: str) -> str:
        """The queue that a name means: one that has run jobs, or is in the price book."""
        return _one_of(wanted, [*self.queues(), *self.prices().queues], "queue")

    def history(self, pipeline: str) -> History:
        return self.ask(runs.history, pipeline)

    def model(self, pipeline: str, step: str | None = None) -> Model:
        """What recent builds teach. A `step` that is in none of them is looked for further back."""
        recent = self.remember(("model", pipeline), lambda: learn(self.history(pipeline)))
        if step is None or step in recent.profiles:
            return recent
        return self.remember(
            ("model", pipeline, step), lambda: learn(self.ask(runs.history, pipeline, step))
        )


def _overview(
    con: Connection,
) -> tuple[pl.DataFrame, dict[str, dict[str, tuple[str, ...]]], str | None]:
    """What nearly every question needs, in one visit to the file."""
    return catalog.pipelines(con), catalog.step_names(con), catalog.setting(con, _PRICES_SETTING)


def _one_of(wanted: str, known: list[str], noun: str) -> str:
    matches = [name for name in known if name.casefold() == wanted.casefold()]
    if not matches:
        raise ExplorerError(f'No {noun} "{wanted}". {suggest(wanted, known)}')
    return wanted if wanted in matches else matches[0]
