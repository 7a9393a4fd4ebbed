"""Arguments as people pass them in Python, held against the annotations of the public API."""

import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import cache, wraps
from itertools import islice
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ParamSpec, TypeVar, Union, get_args, get_origin

from explorer.core.errors import ExplorerError

MAX_ITEMS = 100_000

T = TypeVar("T")
P = ParamSpec("P")

_NOUNS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    Path: "a path",
    date: "a date",
    timedelta: "a timedelta",
    NoneType: "None",
    Callable: "a function",
}


def flattened(given: Iterable[Any]) -> list[Any]:
    """The items of `*args`, where a list or a tuple stands for its own."""
    items: list[Any] = []
    for each in given:
        items += each if isinstance(each, list | tuple) else [each]
    return items


def alternatives(kind: Any) -> list[Any]:
    """The types that an annotation allows."""
    if get_origin(kind) is Annotated:
        return alternatives(kind.__origin__)
    if get_origin(kind) in (Union, UnionType):
        return [each for part in get_args(kind) for each in alternatives(part)]
    return [kind]


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse an argument that its annotation does not allow, with an ExplorerError."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> T:
        from pydantic import ValidationError  # the pytest plugin imports this package too

        bound = inspect.signature(function).bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if name in function.__annotations__:
                bound.arguments[name] = _plain(value, f"{function.__name__}(): {name}")
        try:
            _validator(function)(*bound.args, **bound.kwargs)
        except ValidationError as error:
            raise _refusal(function, bound, error.errors()[0]["loc"][0]) from None
        return function(*bound.args, **bound.kwargs)

    return call


@cache
def _validator(function: Callable[..., Any]) -> Callable[..., None]:
    """It only checks, so that an error within the function is not taken for the caller's."""
    from pydantic import ConfigDict, validate_call

    def check(*args: Any, **kwargs: Any) -> None: ...

    vars(check)["__signature__"] = inspect.signature(function)
    check.__annotations__ = {**function.__annotations__, "return": None}
    return validate_call(config=ConfigDict(strict=True, arbitrary_types_allowed=True))(check)


def _plain(value: Any, name: str, depth: int = 3) -> Any:
    """Python's numbers for NumPy's, a Path for anything path-like, and a list for any iterable."""
    if getattr(value, "ndim", None) == 0:
        return value.item()
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    is_whole = isinstance(value, str | bytes) or hasattr(value, "columns")  # a frame has those
    if is_whole or not depth or not isinstance(value, Iterable):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(each, name, depth - 1) for key, each in value.items()}
    items = list(islice(value, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise ExplorerError(f"{name} is too large (a list may have {MAX_ITEMS:,} items).")
    return [_plain(each, name, depth - 1) for each in items]


def _refusal(
    function: Callable[..., Any], bound: inspect.BoundArguments, place: str | int
) -> ExplorerError:
    """`place` is a keyword, or a position."""
    parameters = bound.signature.parameters.values()
    positional = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    if isinstance(place, int):
        name, value = positional[min(place, len(positional) - 1)], bound.args[place]
    else:
        name, value = place, bound.kwargs[place]
    allowed = _allowed(function.__annotations__[name])
    got = f"a {type(value).__name__}" if hasattr(value, "columns") else reprlib.repr(value)
    return ExplorerError(f"{function.__name__}(): {name} must be {allowed}; got {got}.")


def _allowed(annotation: Any) -> str:
    *others, last = dict.fromkeys(map(_noun, alternatives(annotation)))
    return f"{', '.join(others)} or {last}" if others else last


def _noun(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Mapping:
        return f"a dict (each key {_allowed(parts[0])}, each value {_allowed(parts[1])})"
    if origin is Sequence:
        return f"a list (each item {_allowed(parts[0])})"
    return _NOUNS.get(origin or kind) or f"a {kind.__name__}"
