"""One pipeline as every kind of advice sees it, and what each kind proposes."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from explorer.core.changes import Change
from explorer.core.durations import DAYS_A_MONTH
from explorer.core.estimate import Basis
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import forecast
from explorer.model.optimize.candidates import Option, Placed, Rules, candidates
from explorer.questions import waste
from explorer.questions.forecasts import history_of
from explorer.questions.workspace import Workspace
from explorer.render.words import plural, quoted

if TYPE_CHECKING:
    from explorer.questions.advise.written import Written

MOST_STEPS = 10  # in one proposal, so that its pull request can be reviewed
LEAST_PART = 0.05  # of the largest saving in a proposal, for another step to be in it
WAIT_WORTH = 2  # each 1% off the bill may make the build 2% longer


@dataclass(frozen=True)
class Proposal:
    """One pull request's worth."""

    kind: str
    title: str  # it names the guess, if the basis is `assumed`
    changes: Sequence[Change] = ()
    steps: Sequence[str] = ()  # none, if it is about whole builds
    _: KW_ONLY
    evidence: str
    gives_up: str
    basis: Basis = "measured"
    loses_coverage: bool = False
    agents: Mapping[str, int] = field(default_factory=dict)
    topic: Hashable = None  # of several with the same kind and topic, only the best is listed

    @property
    def own_steps(self) -> set[str]:
        """Those whose jobs it shapes, which no other proposal may. Some only say when jobs run."""
        return set() if self.kind in ("needs", "default_branch_only") else set(self.steps)

    def scenario(self, pipeline: str) -> Scenario:
        changes = tuple(self.changes)
        return Scenario(self.title, pipeline=pipeline, changes=changes, agent_limits=self.agents)


class Study:
    def __init__(
        self, space: Workspace, pipeline: str, goal: str, written: "Written | None"
    ) -> None:
        self.space, self.pipeline, self.goal, self.written = space, pipeline, goal, written
        self.defined = written.defined if written else None
        self.history = history_of(space, pipeline, defined=self.defined)
        self.month, self.book = self.history.today, self.history.today.book
        # In its trials, jobs wait as they do today.
        self.quick = replace(forecast(self.history, Scenario()), queueing=False)
        self.today = self.quick.before
        self.ranking_usd = self.today.ranking_usd(monthly=True)
        self.judged = waste.judged(space, pipeline, DAYS_A_MONTH)
        self.candidates = candidates(self.quick, Rules(guesses=True))
        self.candidates.sort(key=lambda placed: (placed.step, placed.queue))
        # Those to advise on: the definition has not changed them since they ran.
        self.steps = [each for each in self.candidates if not written or written.has(each)]
        self.free = self.steps  # those whose jobs no chosen proposal shapes
        self.needed = {need for each in self.candidates for need in self.month.needs[each.step]}
        dialect = written and written.definition.dialect
        self._noun = dialect.step_word if dialect else space.step_word([pipeline])

    def critical(self, among: Sequence[Placed], changes: Sequence[Change] = ()) -> list[Placed]:
        """Those that builds wait for, the longest first."""
        steps = self.quick.trial(changes).critical().most_common()
        return [placed for step, _ in steps for placed in among if placed.step == step]

    def named(self, *steps: str) -> str:
        """One or two by name, and more by their number."""
        names = list(dict.fromkeys(map(display, steps)))
        return quoted(names) if len(names) <= 2 else plural(len(names), self._noun)

    # The rest are hints for choosing among many steps. No figure that is shown comes from them.

    def share(self, placed: Placed) -> float:
        """Of the pipeline's bill."""
        return self._shares[placed.step, placed.queue]

    def share_saved(self, option: Option) -> float:
        old = option.placed.today.ranking_usd
        return self.share(option.placed) * (1 - option.ranking_usd / old) if old else 0.0

    @cached_property
    def _shares(self) -> dict[tuple[str, str], float]:
        usd: dict[tuple[str, str], float] = defaultdict(float)
        for times in self.today.schedule.every():
            usd[times.runs.step, times.runs.queue] += float(times.ranking_usd(self.book).sum())
        total = sum(usd.values()) or 1.0
        return {key: own / total for key, own in usd.items()}

    def is_worth_waiting(self, changes: Sequence[Change], share_saved: float) -> bool:
        added = self.quick.trial(changes).wall_seconds - self.today.wall_seconds
        return added <= WAIT_WORTH * share_saved * self.today.wall_seconds

    def batches(self, savings: Mapping[Placed, float]) -> Iterator[list[Placed]]:
        """Those that save most, for one pull request: of priced queues, and of unpriced ones.

        One unpriced step would leave the dollars of all the others unknown.
        """
        for is_priced in (True, False):
            own = [each for each in savings if self.book.is_priced(each.queue) == is_priced]
            ranked = sorted(own, key=lambda each: -savings[each])[:MOST_STEPS]
            if batch := [e for e in ranked if savings[e] >= LEAST_PART * savings[ranked[0]]]:
                yield batch


def examples(parts: Sequence[str]) -> str:
    """The first few of a list whose items may have commas of their own."""
    shown = list(parts) if len(parts) <= 3 else [*parts[:2], f"and {len(parts) - 2} more"]
    return "; ".join(shown)
