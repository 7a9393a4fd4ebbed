"""A store with its prices, and what has been learned from it. Every question starts here."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from explorer.core.errors import ExplorerError, suggest
from explorer.model.prices import price_book
from explorer.model.prices.prices import PriceBook
from explorer.model.step.history import History
from explorer.model.step.model import Model
from explorer.questions.cache import Cache
from explorer.render.result import Result
from explorer.store import catalog, journal, runs, settings
from explorer.store.database import Connection, Store
from explorer.store.step_index import StepIndex
from explorer.store.step_names import step_index

if TYPE_CHECKING:  # these need Polars, which is slow to import, and many questions do not
    import polars as pl

    from explorer.core.shapes import Batch
    from explorer.store.merge import Added
    from explorer.store.spend import Selection

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class _Importing(threading.local):
    origin: journal.Origin | None = None


class Workspace:
    """Safe to share between threads. It never holds the file between two questions."""

    def __init__(self, path: Path, prices_file: str | Path | None = None) -> None:
        self.store = Store(path.absolute())
        self.name = str(path)
        self.file_prices = price_book.load(Path(prices_file)) if prices_file else PriceBook()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._cache = Cache(self.store.revision)
        self._importing = _Importing()
        self.whole = self  # of which `within` makes parts
        self._chosen: Selection | None = None

    @classmethod
    def demo(cls, prices_file: str | Path | None = None) -> Workspace:
        """The synthetic pipeline, in a store that lasts as long as the workspace."""
        from explorer.synthetic.builds import write_demo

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
            if isinstance(result, Result):
                about = result.pipelines or [getattr(result.data, "pipeline", "")]
                is_synthetic = any(name in self._synthetic_pipelines() for name in about)
                word = result.step_word or (self.step_word(about) if result.names_steps else "")
                return replace(result, synthetic=is_synthetic, step_word=word)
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
        """One transaction. It can be undone if it is made within `one_import`."""
        from explorer.store import merge

        added = merge.add(self.store, batches, self._importing.origin)
        self._cache.clear()  # a file's times may be too coarse to show two quick writes
        return added

    @contextmanager
    def one_import(self, description: str, *, of_files: bool = False) -> Iterator[None]:
        """All that this thread adds within it is one step for `undo`, if it changes anything."""
        self._importing.origin = journal.Origin(description, of_files)
        try:
            yield
        finally:
            self._importing.origin = None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, after which nothing that was remembered is used again."""
        with self.store.write() as con:
            yield con
        self._cache.clear()

    def prices(self) -> PriceBook:
        """The built-in book, under the edits saved in the store, under the user's file."""
        return self.remember("prices", self._prices)

    def _prices(self) -> PriceBook:
        given = self.file_prices.over(self.saved_prices())
        monthly = tuple(q for q, price in given.queues.items() if price.usd_per_month is not None)
        book = price_book.over_built_in(given.over(self.ask(settings.implied_prices, monthly)))
        if unstated := [q for q in monthly if book.of(q).usd_per_month and not book.of(q).agents]:
            from explorer.model.fleet.learning import learn  # NumPy is slow to import
            from explorer.store import demand

            counted = learn(self.ask(demand.latest, None, None), book).limited
            return book.with_uncounted(frozenset(unstated).intersection(self.queues()) - counted)
        return book

    def saved_prices(self) -> PriceBook:
        return self.ask(settings.saved_prices, self.name)

    def edit_prices(self, edit: Callable[[PriceBook], PriceBook]) -> list[str]:
        """Save what `edit` makes of the saved prices as they are at that moment.

        Gives a warning for each queue whose edit has no effect, since --prices overrides it.
        """
        with self.write() as con:
            before = settings.saved_prices(con, self.name)
            after = edit(before)
            settings.save_prices(con, after)
        in_use = self.file_prices.over(after)
        overridden = [
            queue
            for queue, price in after.queues.items()
            for name, value in asdict(price).items()
            if value not in (None, getattr(before.queues.get(queue), name, None))
            and value != getattr(in_use.queues[queue], name)
        ]
        if after.assumed_usd_per_hour not in (
            None,
            before.assumed_usd_per_hour,
            in_use.assumed_usd_per_hour,
        ):
            overridden.append("unpriced queues")
        return [
            f"What you saved for {name} is kept but not used, since --prices overrides it."
            for name in dict.fromkeys(overridden)
        ]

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
                f"The store {self.name} {state} yet. Fill it with `ci-explorer sync` or "
                "`ci-explorer import PATH`, or try the demo with --demo."
            )

    def pipeline(self, wanted: str | None) -> str:
        """The pipeline that was named, or the only one."""
        self.require_data()
        if wanted is not None:
            return _one_of(wanted, self.pipeline_names(), "pipeline")
        known = self.main_pipelines()
        # The demo's smaller pipeline is an extra, which has to be named.
        if len(known) > 1 and not all(map(self.is_synthetic, known)):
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

    def step_word(self, pipelines: Sequence[str]) -> str:
        """What most of these call a step. A table names no service, but its runners may tell."""
        of_jobs = {
            pipeline
            for pipeline, service, queue in self.ask(catalog.queues)
            if {service, self.prices().of(queue).service} & {"github", "gitlab"}
        }
        return "job" if 2 * len(of_jobs.intersection(pipelines)) > len(pipelines) else "step"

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
        return sorted({queue for _, _, queue in self.ask(catalog.queues)})

    def all_queues(self) -> list[str]:
        """Every queue that has ever had a job."""
        return self.ask(catalog.all_queues)

    def queue(self, wanted: str) -> str:
        """The queue that a name means: one that has run jobs, or is in the price book."""
        known = [*self.queues(), *self.prices().queues]
        try:
            return _one_of(wanted, known if wanted in known else known + self.all_queues(), "queue")
        except ExplorerError as error:
            raise ExplorerError(f"{error} {price_book.how_to_add(wanted)}") from None

    def within(self, chosen: Selection) -> Workspace:
        """The same store, in which steps are learned from these builds alone."""

        def narrowed() -> Workspace:
            part = copy(self)
            part._cache, part._chosen = Cache(self.store.revision), chosen
            return part

        return self.remember(("within", chosen), narrowed)

    def history(self, pipeline: str) -> History:
        return self.ask(runs.history, pipeline, None, self._chosen)

    def model(self, pipeline: str, step: str | None = None) -> Model:
        """What recent builds teach. A `step` that is in none of them is looked for further back."""
        recent = self.remember(("model", pipeline), lambda: Model(self.history(pipeline)))
        if step is None or step in recent.profiles:
            return recent
        return self.remember(
            ("model", pipeline, step),
            lambda: Model(self.ask(runs.history, pipeline, step, self._chosen)),
        )


def _one_of(wanted: str, known: list[str], noun: str) -> str:
    matches = [name for name in known if name.casefold() == wanted.casefold()]
    if not matches:
        raise ExplorerError(f'No {noun} "{wanted}". {suggest(wanted, known)}')
    return wanted if wanted in matches else matches[0]
