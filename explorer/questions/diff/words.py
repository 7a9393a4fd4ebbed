"""The headline of a comparison of two definitions, and what could mislead its reader."""

from collections.abc import Iterator, Sequence

from explorer.core.changes import Change, Gate
from explorer.core.durations import format_duration
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.trigger import PULL_REQUEST
from explorer.model.forecast.forecast import Forecast
from explorer.questions.definition_forecasts import Priced
from explorer.questions.diff.rows import Diff, described
from explorer.render import definition_words, forecast_notes, forecasts
from explorer.render.definition_rows import totals_of
from explorer.render.definition_words import about
from explorer.render.totals import price_phrase
from explorer.render.words import listed, money, more_or_less, plural, quoted

MOST_TIMEOUTS = 3

_PLACEMENT = {"queue", "shards"}  # the fields of a step that its runs show


def headline(comparison: DefinitionDiff, diff: Diff, builds: Sequence[Forecast]) -> str:
    noun = "job" if comparison.new.pipelines else "step"
    kinds = {"adds": diff.added, "removes": diff.removed, "changes": diff.changed}
    counts = [(verb, len(keys)) for verb, keys in kinds.items() if keys]
    if not counts and not comparison.settings:
        return f"No {noun} changes{f' for {diff.trigger}' if comparison.elsewhere else ''}."
    done = [f"{verb} {plural(count, noun)}" for verb, count in counts[:1]]
    done += [f"{verb} {count:,}" for verb, count in counts[1:]]
    moves = [change.step.queue for change in comparison.changes if "queue" in change.fields]
    if len(set(moves)) == 1:
        done[-1] += f" ({len(moves):,} moved to {moves[0]})"
    done = done or ["changes the run-all patterns"]
    if diff.lost_tests:
        done.append(f"loses {plural(len(diff.lost_tests), 'test target')}")
    # What a build that cannot pass would cost is no answer.
    if overruns := [each for each in diff.timeouts if each.is_expected]:
        return f"This {listed(done)}, but {overruns[0].words}."
    if not builds:
        return f"This {listed(done)}."
    effect = forecasts.effect(builds[0]) if len(builds) == 1 else _effect_of_several(diff)
    return f"This {listed(done)}: {diff.trigger} {effect}."


def _effect_of_several(diff: Diff) -> str:
    before, after = diff.before, diff.after
    was, now = (format_duration(side.wall_seconds) for side in (before, after))
    parts = [f"stays at {now}" if was == now else f"goes from {was} to {now}"]
    prices = [price_phrase(totals_of(before), totals_of(after), "build")]
    if before.cost_per_month_usd is not None and after.cost_per_month_usd is not None:
        extra = after.cost_per_month_usd - before.cost_per_month_usd
        if money(abs(extra)) != money(0):
            month = f"{more_or_less(extra, money)} a month"
            prices = [f"for {month}" if "same" in prices[0] else f"{prices[0]} and {month}"]
    if not diff.not_priced:
        return ", ".join(parts + prices)
    parts += [each for each in prices if "same" not in each]
    count = len({each.edit for each in diff.not_priced})
    return f"{', '.join(parts)}; {plural(count, 'edit')} {'is' if count == 1 else 'are'} not priced"


def warnings(comparison: DefinitionDiff, priced: Priced, diff: Diff) -> Iterator[str]:
    new = comparison.new
    if lost := diff.lost_tests:
        yield f"No job runs {quoted(map(definition_words.short, lost), 3)} any more."
    yield from (f"{each.words}." for each in diff.timeouts[:MOST_TIMEOUTS])
    rest = [each.key for each in diff.timeouts[MOST_TIMEOUTS:]]
    yield from about("Also near or past their timeouts", new, rest)
    yield from (each.words for each in diff.split_problems)
    if unsure := diff.cannot_tell:
        yield f"Cannot tell if {plural(len(unsure), 'test target')} will still run in full."
    for each in priced.forecasts.values():
        yield from forecast_notes.warnings(each)
    if records := priced.records:
        placed = (c for c in comparison.changes if not c.old or c.fields.keys() & _PLACEMENT)
        done = [change.step.key for change in placed if records.runs_as_defined(change.step)]
        text = "Recent builds have this change already, so it saves nothing for"
        yield from about(text, new, done, 3)
        yield from definition_words.too_fast(new, records, diff.added + diff.changed)
    elif any(map(_filters_pull_requests, priced.edits.scenarios[""].changes)):
        yield forecast_notes.REQUIRED_CHECK
    if diff.added:
        verdicts = new.select(comparison.selections[0].trigger)
        yield from definition_words.uncertain(new, {key: verdicts[key] for key in diff.added})
    alone = [new.jobs[key] for key in comparison.standalone]
    for path in comparison.old.rules.mirror_paths:
        if keys := [step.key for step in alone if step.optional or path not in step.paths]:
            yield f"{path} sets off every mirror, but no longer {quoted(keys, 3)}."
    yield from new.warnings


def _filters_pull_requests(change: Change) -> bool:
    if not isinstance(change, Gate) or change.step or change.on not in (None, PULL_REQUEST):
        return False
    return bool(change.paths or change.paths_ignore)


def notes(comparison: DefinitionDiff, priced: Priced, diff: Diff) -> Iterator[str]:
    new = comparison.new
    if comparison.settings:
        yield f"Settings: {described(comparison.settings)}."
    if alone := comparison.standalone:
        told = [f"{key} ({described(fields)})" if fields else key for key, fields in alone.items()]
        yield f"Standalone now, and otherwise the same: {listed(told)}."
    if diff.not_triggered:
        yield f"Also different, but not run by this trigger: {quoted(diff.not_triggered)}."
    if not priced.pipeline:
        yield definition_words.NO_STORE
        return
    if len(priced.forecasts) > 1:
        for name, found in priced.forecasts.items():
            yield f'In "{name}", {forecasts.subject(found)} {forecasts.effect(found)}.'
    guessed = [row.key for row in diff.rows if row.after and row.after.basis == "assumed"]
    yield from about("No run shows what these will take, so it is assumed", new, guessed)
    split_anew = (new.jobs[row.key].sharding for row in diff.rows if row.split_by and row.after)
    for each in dict.fromkeys(sharding for sharding in split_anew if not sharding.is_exact):
        yield (
            f"The shards of {each.tool} are predicted with the nearest splitter, "
            f"{each.splitter} by {each.unit}, which may give a job other tests."
        )
    yield from definition_words.from_history(new, diff.added + diff.changed)
    yield from forecast_notes.notes(priced.forecasts[priced.pipeline])
