"""The one error that users are meant to see."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class ExplorerError(Exception):
    """A mistake that the user can mend. The message says where, what, and what to do."""


def suggest(wanted: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, to end a "No such ..." message with."""
    names = {name.casefold(): name for name in sorted(known)}
    words = wanted.casefold().split()
    containing = sorted((name for name in names if all(w in name for w in words)), key=len)
    nearest = list(dict.fromkeys(containing + get_close_matches(wanted.casefold(), names)))[:3]
    if nearest:
        return "Did you mean " + " or ".join(f'"{names[name]}"' for name in nearest) + "?"
    if not names:
        return "There are none."
    shown = ", ".join(f'"{name}"' for name in list(names.values())[:8])
    return f"Known: {shown}" + (f" and {len(names) - 8} more." if len(names) > 8 else ".")


def one_of(wanted: str, known: Collection[str], noun: str, location: str = "") -> str:
    """The word of `known` that a user means, in any letter case and with _ for -."""
    word = str(wanted).strip().lower().replace("_", "-")
    if word not in known:
        start = f"{location}: no" if location else "No"
        raise ExplorerError(f'{start} {noun} "{wanted}". {suggest(word, known)}')
    return word
