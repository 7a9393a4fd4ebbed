"""What sets a build off."""

from dataclasses import dataclass

TRUNKS = ("main", "master")


@dataclass(frozen=True)
class Trigger:
    """A nightly build of the main branch, or else a pull request."""

    changed: tuple[str, ...] = ()
    nightly: bool = False
    only: tuple[str, ...] = ()
    run_all: bool = False
    branch: str | None = None

    @property
    def on_trunk(self) -> bool:
        return self.branch in TRUNKS if self.branch else self.nightly
