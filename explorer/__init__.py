"""What a CI change will do to wall time, machine time and the bill.

`__all__` is the public API. Nothing heavy loads until it is used, since the pytest plugin and
`ci-explorer --help` import this package too.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.core.arguments import checked
from explorer.core.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.api import Explorer
    from explorer.core.scenario import Scenario
    from explorer.render.result import Result

__all__ = ["Explorer", "ExplorerError", "Result", "Scenario", "demo", "open"]

_HOMES = {
    "Explorer": "explorer.api",
    "Result": "explorer.render.result",
    "Scenario": "explorer.core.scenario",
}


@checked
def open(store: str | Path | None = None, *, prices: str | Path | None = None) -> "Explorer":
    """The store at `store`, else at $CI_EXPLORER_STORE, else ./ci-explorer.duckdb.

    The first import creates it. `prices` is a TOML file that overrides the price book.
    """
    from explorer.api import Explorer
    from explorer.questions.location import store_path
    from explorer.questions.workspace import Workspace

    return Explorer(Workspace(store_path(store), prices))


@checked
def demo(*, prices: str | Path | None = None) -> "Explorer":
    """Six weeks of a synthetic GPU pipeline, in a temporary store."""
    from explorer.api import Explorer
    from explorer.questions.workspace import Workspace

    return Explorer(Workspace.demo(prices))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
