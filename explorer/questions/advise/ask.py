"""The question `advise`, and its words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.core.estimate import Basis
from explorer.core.names import display
from explorer.core.number import Number
from explorer.core.scenario import Scenario
from explorer.questions import options
from explorer.questions.advise import ranking, where
from explorer.questions.advise.ranking import Noticed, Priced
from explorer.questions.advise.study import Study
from explorer.questions.findings import Finding
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import forecast_notes, marks, style, words
from explorer.render.forecasts import build_change
from explorer.render.result import Result
from explorer.render.rows import About, Internal, Row, Seconds, Usd
from explorer.render.style import Chart
from explorer.render.view import BarChart, Figure, Table
from explorer.render.words import change, command, listed, money, percent, plural
from explorer.store.waste import recent_seconds

if TYPE_CHECKING:
    from explorer.questions.advise.written import Written

MAX_TOP, MOST_PIPELINES = 50, 10
MOST_BARS = 10
_TEXT_WIDTH, _ROW_HEIGHT = 710, 78
_BAR_SHARE = 0.45  # of the width, for the longest; its figures stand beside it


class Advice(Finding):
    scenario: Annotated[Scenario, About("The edit, for `whatif` and `apply`.")]
    title: str
    monthly_saving_usd: Annotated[
        Usd | None,
        About("Negative if it costs more. `null` if it shifts unpriced time, or has no month."),
    ]
    monthly_machine_seconds: Annotated[Seconds | None, About("The machine time saved.")]
    monthly_unpriced_seconds: Annotated[Seconds | None, About("The unpriced part of that.")]
    build_saving_usd: Annotated[Usd | None, About("On a build of the commonest trigger.")]
    wall_change_seconds: Annotated[Seconds, About("Negative if that build gets shorter.")]
    loses_coverage: Annotated[
        bool, About("Whether a change could be merged without a check that may fail it today.")
    ]
    gives_up: Annotated[str, About("What is lost or risked.")]
    basis: Basis
    locations: Annotated[list[str], About("With `--definition`, each step's file and line.")]
    priced: Annotated[Priced, Internal]
    saving: Annotated[str, Internal]  # in words, as are the next two
    wall: Annotated[str, Internal]
    label: Annotated[str, Internal]  # the title, with its pipeline where there are several


class Advised(Row):
    goal: Annotated[str, About("What the rows are ranked by: `time`, where the bill is nil.")]
    pipelines: list[str]
    monthly_cost_usd: Annotated[Usd | None, About("Today's, on priced queues.")]
    rows: list[Advice]
    noticed: Annotated[list[Noticed], About("Steps that are `failing`, `flaky` or `slower`.")]
    scenario: Annotated[Scenario, Internal]  # all the rows of the first row's pipeline


@question("find")
def advise(
    space: Workspace,
    *,
    top: Annotated[int, Option("The most changes to list.", "N")] = 5,
    goal: Annotated[str, Option("What to rank them by.", "cost|time")] = "cost",
    pipeline: Annotated[str | None, Option("Default: the ten costliest.", "NAME")] = None,
    definition: options.Definition = None,
    out: Annotated[File | None, Option("Write the changes as one scenario.", "FILE")] = None,
) -> Result[Advised]:
    """The few changes to make first, and what each saves.

    Each row has its `scenario`, and the result's `scenario` has them all.
    """
    if not 1 <= top <= MAX_TOP:
        raise ExplorerError(f"Top must be a whole number from 1 to {MAX_TOP}; got {top}.")
    goal = one_of(goal, ("cost", "time"), "goal")
    space.require_data()
    only = None if pipeline is None else space.pipeline(pipeline)
    written: Mapping[str, Written] = {}
    if definition is not None:
        from explorer.questions.advise.written import by_pipeline  # YAML is slow to import

        written = by_pipeline(space, definition, only)
    known = [only] if only else list(written) or space.main_pipelines()
    studies, left_out = _studies(space, known, goal, written)
    ranked = ranking.best(studies, top)
    first = ranked[0].study if ranked else studies[0]
    own = [row for row in ranked if row.study is first]
    scenario = ranking.together(own).scenario(first.pipeline)
    data = Advised(
        goal=first.goal,
        pipelines=[study.pipeline for study in studies],
        monthly_cost_usd=_monthly_cost_usd(studies),
        rows=[_row(each, is_one_of_several=len(studies) > 1) for each in ranked],
        noticed=ranking.noticed(studies),
        scenario=scenario,
    )
    notes = list(_notes(studies, ranked, goal))
    if others := len(known) - len(studies):
        notes.append(f"Only --pipeline looks at the {plural(others, 'other pipeline')}.")
    # Next comes the first row's scenario or, with no row, the other goal.
    is_for_time = goal == "time" if ranked else goal == "cost"
    next_command = command(
        "advise",
        *(["--top", 1, "--out", "advice.toml"] if ranked else []),
        *(["--goal", "time"] if is_for_time else []),
        *(["--pipeline", only] if only else []),
        *(["--definition", definition] if definition else []),
    )
    if out:
        held = "" if own == ranked else f", with the rows of {scenario.pipeline}"
        notes.insert(0, f"Wrote {scenario.save(out)}{held}.")
        has_patch = definition and scenario.changes
        next_command = command("apply", out, definition) if has_patch else command("whatif", out)

    return Result(
        _headline(data),
        data,
        subject=f"Advice for {listed(data.pipelines, 3)}",
        figures=_figures([row for row in own if row.size]),
        tables=_tables(data),
        warnings=[*left_out, *_warnings(studies, ranked)],
        notes=notes,
        pipelines=data.pipelines,
        bar_chart=_bar_chart(data),
        draw=lambda: [_chart(data.rows, data.goal)] if ranked else [],
        files={".toml": scenario.toml},
        next_command=next_command,
    )


def _studies(
    space: Workspace, names: list[str], goal: str, written: Mapping[str, "Written"]
) -> tuple[list[Study], list[str]]:
    """Of the costliest pipelines, the costliest first, and a warning about those left out."""
    spend: dict[str, tuple[float, float]] = {}
    for name, queue, seconds in space.ask(recent_seconds) if len(names) > 1 else ():
        usd, total = spend.get(name, (0.0, 0.0))
        spend[name] = usd + space.prices().ranking_usd(queue, [seconds]), total + seconds
    recent = sorted(spend.keys() & names, key=lambda name: (spend[name], name), reverse=True)
    studies, errors = [], {}
    for name in (recent or names)[:MOST_PIPELINES]:
        try:
            studies.append(Study(space, name, goal, written.get(name)))
        except ExplorerError as error:
            errors[name] = error
    if not studies:
        raise next(iter(errors.values()))
    if not any(study.ranking_usd for study in studies):
        for study in studies:
            study.goal = "time"
    return studies, [f"{name} is left out. {error}" for name, error in errors.items()]


def _monthly_cost_usd(studies: Sequence[Study]) -> float | None:
    if any(study.today.monthly is None for study in studies):
        return None
    costs = [study.today.cost_per_month_usd for study in studies]
    return None if all(usd is None for usd in costs) else sum(usd or 0.0 for usd in costs)


def _row(priced: Priced, *, is_one_of_several: bool) -> Advice:
    study, proposal, wall = priced.study, priced.proposal, priced.wall_change_seconds
    has_month, build_usd = priced.period == "month", build_change(priced.before, priced.after).usd
    title, gives_up = f"{proposal.title}.", proposal.gives_up
    if wall >= ranking.LEAST_TIME_SHARE * priced.before.wall_seconds:
        gives_up = f"The build takes {format_duration(wall)} longer. {gives_up}"
    return Advice(
        kind=proposal.kind,
        pipeline=study.pipeline,
        steps=list(dict.fromkeys(proposal.steps)),
        evidence=proposal.evidence,
        scenario=priced.scenario,
        title=title,
        monthly_saving_usd=priced.saving_usd if has_month else None,
        monthly_machine_seconds=priced.saved.machine_seconds if has_month else None,
        monthly_unpriced_seconds=priced.saved.unpriced_seconds if has_month else None,
        build_saving_usd=None if build_usd is None else 0.0 - build_usd,
        wall_change_seconds=wall,
        loses_coverage=proposal.loses_coverage,
        gives_up=gives_up,
        basis=proposal.basis,
        locations=study.written.locations(proposal.steps) if study.written else [],
        priced=priced,
        saving=_saving(priced) if priced.has_price else money(None),
        wall=words.signed(wall if abs(wall) >= 1 else 0.0, format_duration, "seconds"),
        label=f"{study.pipeline}: {title}" if is_one_of_several else title,
    )


def _saving(priced: Priced) -> str:
    """`$30`, `costs $4`, `12 h unpriced`: with unpriced time, dollars alone would be a part."""
    usd, seconds = -priced.cost.priced_usd, -sum(priced.cost.unpriced.values())
    parts = []
    if money(abs(usd)) != money(0):
        parts.append(money(usd) if usd > 0 else f"costs {money(-usd)}")
    if priced.cost.unpriced:
        parts.append(f"{'' if seconds > 0 else 'adds '}{format_duration(abs(seconds))} unpriced")
    elif not parts and priced.saved.machine_seconds >= 60:
        parts.append(f"{format_duration(priced.saved.machine_seconds)} of machines")
    text = ", ".join(parts) + (" a build" if parts and priced.period == "build" else "")
    return Number(text, priced.saving_usd, "usd")


def _headline(data: Advised) -> str:
    if not data.rows:
        aim = "bill" if data.goal == "cost" else "wall time"
        return f"No edit was found that would cut the {aim} of {listed(data.pipelines, 3)} by much."
    row, priced = data.rows[0], data.rows[0].priced
    action = row.title[0].lower() + row.title[1:-1]
    where = f" in {row.pipeline}" if len(data.pipelines) > 1 else ""
    price = priced.cost.phrase(priced.period)
    if data.goal == "time" and priced.saves_time:
        old, new = priced.before.wall_seconds, priced.after.wall_seconds
        effect = f"the typical build goes from {format_duration(old)} to {format_duration(new)}"
        effect += f", {price}" if priced.has_price else ""
    elif priced.saving_usd:
        effect = f"that saves {money(priced.saving_usd)} a {priced.period}"
    elif priced.saved.priced_usd:
        effect = f"that is {price}"
    else:
        time = format_duration(priced.saved.machine_seconds)
        effect = f"that frees {time} of machine time a {priced.period}"
    catch = ", but loses coverage" if row.loses_coverage else ""
    return f"First{where}, {action}: {effect}{catch}."


def _figures(own: Sequence[Priced]) -> list[Figure]:
    """Of one pipeline's rows together."""
    if len(own) < 2:
        return []
    study = own[0].study
    priced = Priced(study, ranking.together(own))
    old, new = priced.before.wall_seconds, priced.after.wall_seconds
    detail = f"{len(own)} changes to {study.pipeline} together"
    if lossy := sum(row.proposal.loses_coverage for row in own):
        detail += f", {lossy} losing coverage"
    if study.goal == "time":
        was, now = format_duration(old), format_duration(new)
        return [Figure("Wall time", now, was, change(old, new), detail)]
    if (bill := study.today.cost_per_month_usd) and priced.saving_usd:
        detail = f"{percent(priced.saving_usd / bill)} of {money(bill)}; {detail}"
    return [Figure(f"Saved a {priced.period} in all", _saving(priced), detail=detail)]


def _tables(data: Advised) -> list[Table]:
    changes, reasons, seen = [], [], []
    for number, row in enumerate(data.rows, 1):
        label = f"{row.label} Loses coverage." if row.loses_coverage else row.label
        changes.append((str(number), label, row.saving, row.wall, row.basis))
        reasons += [(str(number), "Why", row.evidence), ("", "Gives up", row.gives_up)]
        if len(row.steps) > 2:
            reasons.append(("", "Steps", "; ".join(row.steps)))
        if row.locations:
            reasons.append(("", "Where", listed(row.locations, 3)))
    for each in data.noticed:
        where = f"{each.pipeline}: " if len(data.pipelines) > 1 else ""
        name = where + display(each.steps[0])
        seen.append((words.shortened(name, 40), each.brief, format_duration(each.machine_seconds)))
    header = ("#", "Change", "Saves a month", "Wall time", "Basis")
    return [
        Table(header, changes, (0, 1, 4), detail_columns=(4,)),
        Table(("#", "About", "Detail"), reasons, (0, 1, 2), "What each rests on", detail=True),
        Table(("Also noticed", "What", "A month"), seen, (0, 1)),
    ]


def _warnings(studies: Sequence[Study], ranked: Sequence[Priced]) -> Iterator[str]:
    for number, row in enumerate(ranked, 1):
        yield from (f"Row {number}: {words}" for words in row.overruns)
    if studies[0].goal == "cost" and any(row.cost.unpriced for row in ranked):
        price = money(studies[0].book.assumed_usd_per_hour or 0)
        yield f"Unpriced time is ranked at an assumed {price} an hour a device. Give it a price."
    for study in studies:
        if study.today.monthly is None:
            is_undated = all(map(math.isnan, study.month.builds.created))
            why = "have no dates" if is_undated else "span under a day"
            yield f"The builds of {study.pipeline} {why}, so its savings are a build's."


def _notes(studies: Sequence[Study], ranked: Sequence[Priced], asked: str) -> Iterator[str]:
    first = studies[0]
    if asked != first.goal:
        yield "Machine time adds nothing to the bill here, so the changes are ranked by time."
    if ranked:
        yield f"Row 1: {ranked[0].proposal.evidence}"
        yield f"The catch: {ranked[0].proposal.gives_up}"
    if first.goal == "time" and all(row.proposal.kind != "agents" for row in ranked):
        yield from _long_waits(first)
    book, queues = first.book, {queue for row in ranked for queue in row.study.today.bills}
    if book.public_repository is None and not queues.isdisjoint(book.standard_runners or ()):
        yield "Standard runners are at list price. If they are free, set public_repository = true."
    if len(ranked) > 1:
        yield (
            "Each row is priced alone. The largest come first, but guesses and lost coverage last."
        )
    for study in studies:
        builds = plural(len(study.month.builds), "build")
        yield f"From {builds} of {study.pipeline}, failures and retries included."
        if (share := study.history.stored_share) < 1:
            yield f"The store has {percent(share)} of its builds, and the month is scaled up."
        yield from forecast_notes.left_out(study.history)
        if changed := len(study.candidates) - len(study.steps):
            yield f"Left out: {plural(changed, 'step')} that the definition lacks, or has changed."


def _long_waits(study: Study) -> Iterator[str]:
    """Where builds wait for machines, but no number of them could be advised."""
    critical = study.today.critical().most_common(where.MOST_CRITICAL_STEPS)
    steps = [study.today.steps[step] for step, _ in critical]
    worst = max(steps, key=lambda step: step.wait_seconds, default=None)
    least = where.LEAST_WAIT_SHARE * study.today.wall_seconds
    if worst and worst.wait_seconds >= least and study.history.has_waits:
        yield (
            f"Builds of {study.pipeline} also wait {format_duration(worst.wait_seconds)} for "
            f'"{worst.queue}". `ci-explorer fleet` tells whether machines would help.'
        )


def _bar_chart(data: Advised) -> BarChart | None:
    # Markdown's chart has no way to set a bar apart, so it leaves out assumed prices.
    bars = [
        (f"{number}. {row.title}", row.priced.size)
        for number, row in enumerate(data.rows, 1)
        if data.goal == "time" or row.monthly_saving_usd is not None
    ]
    if len(bars) < 2:
        return None
    if data.goal == "time":
        return BarChart("Wall time saved", bars)
    return BarChart("Saved a month", bars, "usd")


def _chart(advice: Sequence[Advice], goal: str) -> Chart:
    """Each piece of advice as its sentence, a bar of what it saves, and what it gives up."""
    rows = [_chart_row(number, each, goal) for number, each in enumerate(advice[:MOST_BARS], 1)]
    across = {"domain": [0, (max(row["size"] for row in rows) or 1) / _BAR_SHARE], "nice": False}
    x = marks.number("x", "size", scale=across, axis=None)
    y = marks.number("y", "pixels", scale=None, axis=None)
    look = marks.category("color", "colour", scale=None) | marks.tooltip("Change", "Effect")
    return marks.chart(
        marks.layer("bar", rows, x, y, look, orient="horizontal", size=15, yOffset=26),
        marks.text(rows, "title", y, baseline="top", x=0, fontSize=13, fontWeight="bold"),
        marks.text(rows, "Effect", x, y, baseline="top", dx=6, dy=21, fontSize=12),
        marks.text(rows, "lines", y, baseline="top", x=0, dy=39, fontSize=11.5, opacity=0.75),
        height=_ROW_HEIGHT * len(rows) - 8,
    )


def _chart_row(number: int, row: Advice, goal: str) -> dict[str, Any]:
    saving = f"{row.saving} a month" if row.saving and row.priced.period == "month" else row.saving
    wall = row.wall and f"{row.wall} wall time"
    effects = [saving, wall] if goal == "cost" else [wall, saving]
    is_guess = row.basis == "assumed" or (goal == "cost" and row.priced.saving_usd is None)
    return {
        "pixels": (number - 1) * _ROW_HEIGHT,
        "size": row.priced.size,
        "title": style.fitted(f"{number}. {row.label}", 13, _TEXT_WIDTH, bold=True),
        "lines": style.wrapped(f"Gives up: {row.gives_up}", 11.5, _TEXT_WIDTH, 2),
        "colour": style.GREY if is_guess else style.BLUE,
        "Change": row.label,
        "Effect": " · ".join(filter(None, [*effects, row.basis])),
    }
