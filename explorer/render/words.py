"""Figures in the words that every front end uses."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.number import Number, Range, Unit
from explorer.model.prices.prices import PriceBook

SYNTHETIC = "Synthetic demo data: generated, not measured."

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def money(usd: float | None) -> str:
    if usd is None:
        return Number("unpriced", None, "usd")
    size = abs(usd)
    digits = 2 if size >= 0.0995 else 3
    if size >= 100 or size < 0.0005:
        digits = 0
    return Number(f"{'−' if usd <= -0.0005 else ''}${size:,.{digits}f}", usd, "usd")


def cost(usd: float | None, unpriced_seconds: float) -> str:
    """`$12`, `unpriced`, or `$12 + unpriced`."""
    if usd is not None and unpriced_seconds > 0:
        return Number(f"{money(usd)} + unpriced", usd, "usd")
    return money(usd)


def left_out(unpriced_seconds: float) -> str:
    """To go under a cost."""
    return f"leaves out {format_duration(unpriced_seconds)} unpriced" if unpriced_seconds else ""


def more_or_less(difference: float, show: Callable[[float], str]) -> str:
    """`$3 more`, `5 min less`."""
    return f"{show(abs(difference))} {'more' if difference >= 0 else 'less'}"


def signed(difference: float, show: Callable[[float], str], unit: Unit) -> str:
    """`+$3`, `−5 min`; blank for what rounds to nothing."""
    size = show(abs(difference))
    if size == show(0):
        return ""
    return Number(f"{'+' if difference > 0 else '−'}{size}", difference, unit)


def arrow(old: str, new: str) -> str:
    return old if old == new else f"{old} → {new}"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def trigger_builds(trigger: str) -> str:
    """`pull requests`, `pushes`: the builds of one trigger."""
    usual = {
        "pull_request": "pull requests",
        "push": "pushes",
        "schedule": "scheduled builds",
        "default_branch": "the default branch",
        "other_branch": "other branches",
        **dict.fromkeys(("merge_queue", "merge_group"), "the merge queue"),
    }
    return usual.get(trigger, f"{trigger} builds")


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return Number(f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}", share, "share")


def change(before: float | None, after: float | None, same: str | None = None) -> str:
    """`+12%` or `−60%`, and `same` for what rounds to 0%; nothing where a side is unknown."""
    if before is None or after is None or not before:
        return ""
    points = round((after / before - 1) * 100)
    if same is None:
        same = "no change" if math.isclose(before, after, rel_tol=1e-6) else "about the same"
    text = f"{points:+,}%".replace("-", "−") if points else same
    return Number(text, after / before - 1, "share")


def span(estimate: Estimate) -> str:
    low, high = format_duration(estimate.low), format_duration(estimate.high)
    return Range(f"{low} to {high}", low, high)


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def days(first: datetime | None, last: datetime | None) -> str:
    """`, 5 Apr to 12 Apr 2026`, to follow a list of builds; nothing without dates."""
    if first is None or last is None:
        return ""
    if first.date() == last.date():
        return f", {day(last)}"
    return f", {day(first).removesuffix(f' {last.year}')} to {day(last)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = list(names) if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(names: Iterable[str], most: int = 5) -> str:
    """`"a, b" and "c"`: names set off from the sentence and from each other."""
    return listed([f'"{name}"' for name in names], most)


def command(*words: object) -> str:
    """A command of ours, fit to paste into a shell."""
    return shlex.join(["ci-explorer", *map(str, words)])


def flags(**given: object) -> list[str]:
    """For `command`. None gives no flag, and a tuple one for each item."""
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, values in given.items()
        for value in (values if isinstance(values, tuple) else [values])
        if value is not None
    ]


def shortened(text: str, most: int, tail: int = 0) -> str:
    """At most so many characters, the last `tail` of them from the text's end."""
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[len(text) - tail :]}"


def billing(queues: Iterable[str], book: PriceBook) -> list[str]:
    """A note on how these queues are billed, where that is not by the second."""
    prices = {queue: book.of(queue) for queue in queues}
    rounded = sorted(
        q for q, price in prices.items() if price.round_up_seconds and price.usd_per_hour
    )
    notes = [f"Each job on {listed(rounded, 3)} is billed rounded up."] if rounded else []
    if own := sorted(prices.keys() & (book.uncounted or ())):
        notes.append(f"To price {listed(own, 3)} by the month, give `agents` in the price book.")
    if not prices.keys().isdisjoint(book.standard_runners or ()):
        if book.public_repository:
            notes.append("GitHub's standard runners are free, since the repository is public.")
        elif book.public_repository is None:
            notes.append(
                "These are list prices: for a public repository, set public_repository = true."
            )
    return [" ".join(notes)] if notes else []


def one_line(text: str) -> str:
    """Users' text without line breaks, colour codes or other control characters."""
    return _CONTROL.sub(lambda found: " " if found[0].isspace() else "", text)
