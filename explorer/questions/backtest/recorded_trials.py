"""The recorded predictions that have a verdict, as cases for the model's own record."""

from explorer.questions.backtest.trials import Trial
from explorer.questions.workspace import Workspace
from explorer.store import records


def recorded_trials(space: Workspace, pipeline: str) -> list[Trial]:
    """A new or a removed step has no time before or after to be a case."""
    if not space.ask(records.saved):
        return []
    from explorer.questions.verify import outcomes  # needs pydantic, which is slow to import

    trials = []
    for record in outcomes.of_store(space, pipeline)[0]:
        for outcome in record.steps:
            before, after = outcome.change.before, outcome.change.after
            if before and after and (actual := outcome.actual_seconds):
                step, build = outcome.change.step, outcome.runs[0].build
                baseline = before.machine.expected / after.shards
                trials.append(
                    Trial("recorded", step, after.queue, build, after.wall, baseline, actual)
                )
    return trials
