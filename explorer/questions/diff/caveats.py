"""What a reader must know before trusting a diff's figures."""

from collections.abc import Collection

from explorer.core.durations import format_duration
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.definition import Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.selection import select
from explorer.questions.diff.priced import Overrun, PricedDiff
from explorer.render import definition_words
from explorer.render.words import listed

MOST_TIMEOUTS = 3


def overrun(definition: Definition, each: Overrun) -> str:
    """`LoRA would pass its timeout of 30 min: a job takes 1 h 48 min`."""
    name = definition_words.step_name(definition, each.step.key)
    limit, taken = format_duration(each.step.timeout_seconds), format_duration(each.seconds)
    verb = "would" if each.is_expected else "may"
    return f"{name} {verb} pass its timeout of {limit}: a job takes {taken}"


def timeouts(priced: PricedDiff) -> list[str]:
    new, overruns = priced.comparison.new, priced.overruns
    said = [f"{overrun(new, each)}." for each in overruns[:MOST_TIMEOUTS]]
    if rest := [each.step.key for each in overruns[MOST_TIMEOUTS:]]:
        said.append(f"Also near or past their timeouts: {definition_words.names(new, rest)}.")
    return said


def uncertain(comparison: DefinitionDiff) -> list[str]:
    """About the steps that are new, or have a new condition."""
    changes = [c for c in comparison.changes if c.new and (not c.old or "triggers" in c.fields)]
    if not changes:
        return []
    verdicts = select(comparison.new, comparison.selections[0].trigger)
    own = {change.step.key: verdicts[change.step.key] for change in changes}
    return definition_words.uncertain(comparison.new, own)


def unpriced_changes(priced: PricedDiff) -> list[str]:
    """Edits whose effect on time the figures do not hold."""
    comparison, said = priced.comparison, []
    edited = [change for change in comparison.changes if change.other_fields]
    # A moved cell differs in whatever names its runner, and the move itself is priced.
    edited = [change for change in edited if "queue" not in change.fields]
    if edited:
        fields = listed(list(dict.fromkeys(n for c in edited for n in c.other_fields)), 3)
        names = definition_words.names(comparison.new, (c.step.key for c in edited), 2)
        said.append(f"The figures take the edit of {fields} to leave the time of {names} as it is.")
    guessed = []
    for change in comparison.changes:
        _, after = priced.predictions(change)
        is_moved = after and "queue" in change.fields and after.assumptions.speed
        if after and is_moved and after.basis == "assumed" and change.step.runner_axes:
            guessed.append(after.queue)
    if guessed:
        queues = listed(list(dict.fromkeys(guessed)), 3)
        said.append(f"Nothing like these steps has run on {queues}, so its speed is assumed.")
    return said


def new_steps(after: Forecast, running: Collection[str]) -> list[str]:
    jobs = after.definition.jobs
    new = [key for key in after.assumed if key in running and key in after.predictions]
    cells = [k for k in new if jobs[k].matrix_key and after.predictions[k].basis != "assumed"]
    said = []
    if cells:
        names = definition_words.names(after.definition, cells)
        said.append(f"New, and timed by the steps most like them: {names}.")
    if rest := [key for key in new if key not in cells and key not in after.work]:
        said.append(
            f"New, with no passed run: {definition_words.names(after.definition, rest)}. "
            "A mirror is timed by its step, a cell by its matrix, and any other by its queue's "
            "median step."
        )
    return said
