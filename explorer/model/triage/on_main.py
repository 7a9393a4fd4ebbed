"""How a test has fared on the default branch, with no build in question."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.model.flaky import FLAKY_BUILDS, is_flaky
from explorer.model.triage.records import NearbyBuild, StepRun
from explorer.model.triage.track import Observation, Track, counterparts

VERDICTS = ("broken_on_main", "flaky", "unknown", "passes_on_main")


@dataclass(frozen=True)
class MainRecord:
    test: str
    step: str
    track: Track  # as seen from just after the latest build
    unreported: int  # main's later failures of its job that name no tests

    @property
    def verdict(self) -> str:
        track = self.track
        if not track.before or not track.before[-1].ran:
            return "unknown"
        # That this very test has passed on a retry is proof enough.
        retried = any(seen.outcome == "flaky" for seen in track.flakes)
        flakes = is_flaky(FLAKY_BUILDS if retried else len(track.flakes), track.passes)
        if track.streak:
            return "flaky" if flakes and len(track.streak) == 1 else "broken_on_main"
        if self.unreported:
            return "unknown"
        return "flaky" if flakes else "passes_on_main"

    @property
    def failures(self) -> list[Observation]:
        return [seen for seen in self.track.before if seen.failed]


def main_record(test: str, runs: Sequence[StepRun]) -> MainRecord | None:
    """From the runs of the test's step, oldest first. None if none of them lists it."""
    listing = [run for run in runs if any(test in report.results for report in run.reports)]
    if not listing:
        return None
    own = ([run for run in listing if run.build.trunk] or listing)[-1]
    observations, unreported = [], 0
    for other in counterparts(own.owner_of(test, ""), own, runs):
        if seen := other.observe(test):
            observations.append(seen)
        if other.run.build.trunk:
            unreported = 0 if seen else unreported + other.observation.failed
    times = [run.build.created_at for run in runs if run.build.created_at]
    now = NearbyBuild("", 0, trunk=True, created_at=max(times, default=None))
    return MainRecord(test, own.step, Track(now, observations), unreported)


def best_matches(tests: set[str], wanted: str) -> set[str]:
    """The test of that very id, else those of that function, else all that contain the text."""

    def is_its_function(test: str) -> bool:
        return f"::{test.partition('[')[0]}".endswith(f"::{wanted}")

    containing = {test for test in tests if wanted.lower() in test.lower()}
    return tests & {wanted} or set(filter(is_its_function, tests)) or containing
