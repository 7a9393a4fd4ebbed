"""A scenario's forecast for the questions that take `--definition`."""

from pathlib import Path
from typing import TYPE_CHECKING

from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import Forecast
from explorer.questions import scenario_names
from explorer.questions.forecasts import forecast_of
from explorer.questions.workspace import Workspace

if TYPE_CHECKING:
    from explorer.definitions.definition import Definition


def forecast_under(
    space: Workspace, scenario: Scenario, definition: "Definition | str | Path | None"
) -> Forecast:
    """With today's pipeline as a definition's files have it, if one is given."""
    if definition is None:
        return forecast_of(space, scenario)
    from explorer.providers.reading import read  # the YAML readers are slow to import
    from explorer.questions.defined import defined_by
    from explorer.questions.definitions import with_history

    named = scenario_names.with_pipeline(space, scenario)
    written = read(definition) if isinstance(definition, str | Path) else definition
    found, _ = with_history(space, [written], named.pipeline)
    if not (defined := defined_by(space, named, found)):
        raise ExplorerError(f"The definition has none of the steps of pipeline {named.pipeline}.")
    return forecast_of(space, scenario, defined)
