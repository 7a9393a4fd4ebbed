"""A store with its prices, and what has been learned from it. Every question starts here."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from explorer.core.errors import ExplorerError, suggest
from explorer.predict.history import History
from explorer.predict.model import Model
from explorer.questions.cache import Cache
from explorer.render.result import Result, label_synthetic
from explorer.runners import price_book
from explorer.runners.prices import PriceBook
from explorer.store import catalog, runs
from explorer.store.database import Store
from explorer.store.step_index import StepIndex
from explorer.store.step_names import step_index

if TYPE_CHECKING:  # these need Polars, which is slow to import, and many questions do not
    import polars as pl

    from explorer.core.shapes import Batch
    from explorer.store.merge import Added

_PRICES_SETTING = "prices"

T = TypeVar("T")
R = TypeVar("R", bound=Result)
P = ParamSpec("P")


class Workspace:
    """Safe to share between threads. It never holds the file between two questions."""

    def __init__(self, path: Path, prices_file: str | Path | None = None) -> None:
        self.store = Store(path.absolute())
        self.name = str(path)
        self.file_prices = price_book.load(Path(prices_file)) if prices_file else PriceBook()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._cache = Cache(self.store.revision)

    @classmethod
    def demo(cls, prices_file: str | Path | None = None) -> Workspace:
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
        self, question: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """The one way to ask a question. All of its reads share a connection."""
        with self.store.one_connection():
            result = question(self, *args, **kwargs)
            label_synthetic(result, self._synthetic_pipelines())
        return result

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept until the store changes. Never change what it gives."""
        return self._cache.get(key, compute)

    def ask(self, query: Callable[..., T], *args: Hashable) -> T:
        """`query(connection, *args)` from the store layer, remembered."""

        def compute() -> T:
            with self.store.read() as con:
                return query(con, *args)

        return self.remember((query, args), compute)

    def add(self, batches: Iterable[Batch]) -> Added:
        from explorer.store import merge

        added = merge.add(self.store, batches)
        self._cache.clear()  # a file's times may be too coarse to show two quick writes
        return added

    def prices(self) -> PriceBook:
        """The built-in book, under the edits saved in the store, under the user's file."""
        return self.remember(
            "prices", lambda: price_book.over_built_in(self.file_prices.over(self.saved_prices()))
        )

    def saved_prices(self) -> PriceBook:
        saved = self.ask(catalog.setting, _PRICES_SETTING)
        if not saved:
            return PriceBook()
        return price_book.parse(saved, f"The prices saved in {self.name}")

    def save_prices(self, book: PriceBook) -> None:
        from explorer.core.shapes import Batch

        text = price_book.dump(book)
        price_book.parse(text, "Prices")  # never store what could not be read back
        self.add([Batch(settings={_PRICES_SETTING: text})])

    def pipelines(self) -> pl.DataFrame:
        """A row a pipeline, the one with the latest build first."""
        import polars as pl

        columns = list(catalog.PipelineSummary._fields)
        return pl.DataFrame(self.ask(catalog.pipelines), columns, orient="row")

    def pipeline_names(self) -> list[str]:
        """The one with the latest build first."""
        return [each.pipeline for each in self.ask(catalog.pipelines)]

    def require_data(self) -> None:
        if not self.pipeline_names():
            state = "has no builds" if self.store.path.exists() else "does not exist"
            raise ExplorerError(
                f"The store {self.name} {state} yet. Fill it with `ci-explorer import PATH`, "
                "or try the demo with --demo."
            )

    def pipeline(self, wanted: str | None) -> str:
        """The pipeline that was named, or the only one."""
        self.require_data()
        if wanted is not None:
            return _one_of(wanted, self.pipeline_names(), "pipeline")
        if len(known := self.main_pipelines()) > 1:
            raise ExplorerError(f"Name a pipeline with --pipeline: {', '.join(sorted(known))}.")
        return known[0]

    def main_pipelines(self) -> list[str]:
        """The busiest first. One that only holds stray test reports counts if it is alone."""
        known = sorted(self.ask(catalog.pipelines), key=lambda each: (-each.builds, each.pipeline))
        with_jobs = [each for each in known if each.has_jobs]
        return [each.pipeline for each in with_jobs or known]

    def is_synthetic(self, pipeline: str | None = None) -> bool:
        synthetic = self._synthetic_pipelines()
        return bool(synthetic) if pipeline is None else pipeline in synthetic

    def _synthetic_pipelines(self) -> list[str]:
        return [each.pipeline for each in self.ask(catalog.pipelines) if each.synthetic]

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
            found = found.filter(pipeline=self.pipeline(pipeline))
        elif found.height > 1:
            found = found.filter(found["pipeline"].is_in(self.main_pipelines()))
        if found.height > 1:
            names = " and ".join(found["pipeline"])
            raise ExplorerError(f"{names} each have a build {wanted}. Name one with --pipeline.")
        if found.is_empty():
            name = self.pipeline(pipeline or self.main_pipelines()[0])
            latest = ", ".join(self.ask(catalog.latest_builds, name, 3))
            raise ExplorerError(f"No build {wanted} in the store. The latest of {name}: {latest}.")
        return found["pipeline"][0], found["build"][0]

    def queues(self) -> list[str]:
        """The queues that recent builds ran on."""
        return self.ask(catalog.queues)

    def queue(self, wanted: str) -> str:
        """The queue that a name means: one that has run jobs, or is in the price book."""
        try:
            return _one_of(wanted, [*self.queues(), *self.prices().queues], "queue")
        except ExplorerError as error:
            raise ExplorerError(f"{error} {price_book.how_to_add(wanted)}") from None

    def history(self, pipeline: str) -> History:
        return self.ask(runs.history, pipeline)

    def model(self, pipeline: str, step: str | None = None) -> Model:
        """What recent builds teach. A `step` that is in none of them is looked for further back."""
        recent = self.remember(("model", pipeline), lambda: Model(self.history(pipeline)))
        if step is None or step in recent.profiles:
            return recent
        return self.remember(
            ("model", pipeline, step), lambda: Model(self.ask(runs.history, pipeline, step))
        )


def _one_of(wanted: str, known: list[str], noun: str) -> str:
    matches = [name for name in known if name.casefold() == wanted.casefold()]
    if not matches:
        raise ExplorerError(f'No {noun} "{wanted}". {suggest(wanted, known)}')
    return wanted if wanted in matches else matches[0]
