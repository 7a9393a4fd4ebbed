"""Arguments and flags: a question's own parameters, and the store and prices to use."""

import inspect
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import typer

import explorer
from explorer import ExplorerError
from explorer.core.arguments import alternatives
from explorer.questions.options import Option

Store = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Default: $CI_EXPLORER_STORE, else ./ci-explorer.duckdb."),
]
Prices = Annotated[
    Path | None, typer.Option(metavar="FILE", help="TOML that overrides the price book.")
]
Demo = Annotated[bool, typer.Option("--demo", help="Use the synthetic demo, not a store.")]


def typed_parameters(signature: inspect.Signature) -> list["Typed"]:
    parameters = signature.parameters.values()
    return [Typed(each, option) for each in parameters if (option := _option(each))]


def _option(parameter: inspect.Parameter) -> Option | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((each for each in reversed(marks) if isinstance(each, Option)), None)


class Typed:
    """A parameter as it is typed on the command line."""

    def __init__(self, parameter: inspect.Parameter, option: Option) -> None:
        self.parameter, self._option = parameter, option
        self._kinds = [kind for kind in alternatives(parameter.annotation) if kind is not NoneType]
        self._mapping = next((k for k in self._kinds if get_origin(k) is Mapping), None)
        self._is_starred = parameter.kind is parameter.VAR_POSITIONAL
        is_list = self._is_starred or any(get_origin(k) in (Sequence, Mapping) for k in self._kinds)
        self._repeats = is_list if option.repeats is None else option.repeats
        self._flags = (option.flag or "--" + parameter.name.strip("_").replace("_", "-")).split()
        if parameter.default is True:
            self._flags[0] += f"/--no-{self._flags[0][2:]}"
        has_default = parameter.default is not parameter.empty
        self._is_optional = has_default or (self._is_starred and not option.required)
        self._is_flag = parameter.kind is parameter.KEYWORD_ONLY or bool(option.flag)
        self.help = option.help + (" May be repeated." if self._repeats and self._is_flag else "")

    @property
    def usage(self) -> str:
        if not self._is_flag:
            return self._option.metavar or self.parameter.name.upper()
        return f"{self._flags[0]} {self._option.metavar or ''}".strip()

    def for_typer(self) -> inspect.Parameter:
        default, metavar = self.parameter.default, self._option.metavar
        kind: Any = self._kinds[0] if self._kinds in ([bool], [int], [float]) else str
        if self._repeats:
            kind = list[str]
            if self._is_optional:
                default = None
        if self._is_flag:
            how = typer.Option(*self._flags, help=self.help, metavar=metavar)
        else:
            how = typer.Argument(help=self.help, metavar=metavar)
        annotation = Annotated[kind | None if default is None else kind, how]  # type: ignore[valid-type]
        return inspect.Parameter(
            self.parameter.name, self.parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )

    def value(self, given: Any) -> Any:
        if given is None or given == []:
            return () if self._is_starred else self.parameter.default
        return self._pairs(given) if self._mapping else given

    def _pairs(self, given: list[str]) -> Any:
        """From KEY=VALUE. Where the type allows one value for all keys, it may stand alone."""
        kinds = alternatives(get_args(self._mapping)[1])
        convert: Callable[[str], Any] = str if str in kinds else kinds[0]
        try:
            pairs = {k.strip(): convert(v) for k, _, v in (text.rpartition("=") for text in given)}
        except ValueError:
            pairs = {}
        if list(pairs) == [""] and len(self._kinds) > 1:
            return pairs[""]
        if not pairs or "" in pairs:
            form = self._option.metavar
            raise ExplorerError(f'{self._flags[0]} must be like {form}; got "{" ".join(given)}".')
        return pairs


@dataclass(frozen=True)
class Where:
    """The store and prices that the user chose, before the command's name or after it."""

    store: Path | None
    prices: Path | None
    demo: bool

    @classmethod
    def of(
        cls, context: typer.Context, store: Path | None, prices: Path | None, demo: bool
    ) -> "Where":
        before = context.find_root().params
        where = cls(store or before["store"], prices or before["prices"], demo or before["demo"])
        if where.demo and where.store:
            raise ExplorerError("Give --demo or --store, not both.")
        return where

    def for_same_store(self, command: str) -> str:
        """One of our commands, asking this store unless it names another."""
        if not command.startswith("ci-explorer ") or "--store" in shlex.split(command):
            return command
        flags = ["--demo"] if self.demo else []
        for flag, path in (("--store", self.store), ("--prices", self.prices)):
            if path:
                flags += [flag, str(path)]
        return f"{command} {shlex.join(flags)}".strip()

    def open(self, *, writes: bool) -> "explorer.Explorer":
        if writes and self.demo:
            raise ExplorerError("The demo keeps nothing. Leave out --demo to write to a store.")
        if self.demo:
            return explorer.demo(prices=self.prices)
        return explorer.open(self.store, prices=self.prices)
