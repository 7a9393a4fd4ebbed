import pytest

from explorer.core.errors import ExplorerError
from explorer.predict.history import History, Run
from explorer.predict.model import learn
from explorer.replay.outcome import Workload, outcome
from explorer.replay.planned import Planned, planned_build
from explorer.runners.prices import Price, PriceBook

TIMES = {"image": 300, "unit": 700, "e2e": 1300}
FLEET = learn(
    History("p", tuple(Run(s, "q", "1", 1, None, True, (t,), 100) for s, t in TIMES.items()))
)


def test_a_planned_build_follows_its_dependencies_through_a_barrier():
    planned = [
        Planned("e", "e2e", "q", depends_on=("wait",), work=0.5),
        Planned("wait", "", "q", shards=0, depends_on=("i",)),
        Planned("i", "image", "q"),
    ]
    build = planned_build(planned, FLEET, {"q": 10})
    found = outcome(Workload([build], PriceBook({"q": Price(3.6)})))
    assert found.wall.expected == 10 + 300 + 10 + 100 + 600
    assert found.cost.expected == pytest.approx(1.0)
    assert found.wall.low < found.wall.expected < found.wall.high


def test_a_new_step_is_assumed_to_be_its_queues_median():
    [step] = planned_build([Planned("n", "new", "q")], FLEET, {}).steps
    assert (step.job_seconds, step.basis) == ([700], "assumed")


def test_a_planned_cycle_is_named():
    loop = [Planned("a", "unit", "q", depends_on=("b",)), Planned("b", "e2e", "q", 1, ("a",))]
    with pytest.raises(ExplorerError, match='"unit" needs "e2e"'):
        planned_build(loop, FLEET, {})
