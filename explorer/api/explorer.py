"""The one object that the notebook, the command line and the app ask."""

from explorer.api.accuracy import AccuracyQuestions
from explorer.api.builds import BuildQuestions
from explorer.api.data import DataQuestions
from explorer.api.failures import FailureQuestions
from explorer.api.pipelines import PipelineQuestions
from explorer.api.plans import PlanQuestions
from explorer.api.shards import ShardQuestions
from explorer.api.sync import SyncQuestions


class Explorer(
    DataQuestions,
    SyncQuestions,
    ShardQuestions,
    PlanQuestions,
    BuildQuestions,
    PipelineQuestions,
    FailureQuestions,
    AccuracyQuestions,
):
    """A store to ask questions of. Get one from `explorer.open()` or `explorer.demo()`."""

    def __repr__(self) -> str:
        return f"<Explorer on {self._space.name}>"
