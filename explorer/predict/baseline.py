"""A step as it runs today: where every prediction starts."""

from dataclasses import dataclass

from explorer.predict import setups
from explorer.predict.fit import Fit
from explorer.predict.model import Model
from explorer.predict.profile import Profile


@dataclass(frozen=True, eq=False)
class Baseline:
    """It is known by its jobs, its tests or both."""

    model: Model
    profile: Profile
    fit: Fit | None = None  # its test timings
    given_setup_seconds: float | None = None

    @property
    def setup(self) -> setups.Setup:
        """What each job pays first on today's queue."""
        if self.given_setup_seconds is not None:
            return setups.given(self.given_setup_seconds)
        if self.fit and self.fit.stands_for_step:
            return self.fit.setup
        return self.profile.setup
