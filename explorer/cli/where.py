"""Which store and prices a command uses."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import explorer
from explorer import ExplorerError

if TYPE_CHECKING:
    from explorer import Explorer

Store = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Default: $CI_EXPLORER_STORE, else ./ci-explorer.duckdb."),
]
Prices = Annotated[
    Path | None, typer.Option(metavar="FILE", help="TOML that overrides the price book.")
]
Demo = Annotated[bool, typer.Option("--demo", help="Use the synthetic demo, not a store.")]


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

    def open(self, *, writes: bool) -> "Explorer":
        if writes and self.demo:
            raise ExplorerError("The demo keeps nothing. Leave out --demo to write to a store.")
        if self.demo:
            return explorer.demo(prices=self.prices)
        return explorer.open(self.store, prices=self.prices)
