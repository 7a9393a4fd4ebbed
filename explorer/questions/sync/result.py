"""What a sync brought."""

from dataclasses import dataclass, replace

from explorer.render.plain import Moved
from explorer.render.view import View


@dataclass(frozen=True, repr=False, eq=False)
class Synced(Moved):
    _if_nothing: str = ""  # the headline of a sync that brought nothing
    _cautions: tuple[str, ...] = ()

    def _describe(self) -> View:
        view = replace(super()._describe(), warnings=self._cautions)
        return view if any(self._counts.values()) else replace(view, headline=self._if_nothing)
