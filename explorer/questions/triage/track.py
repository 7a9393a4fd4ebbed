"""How one job or test fared around the build in question."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import takewhile

from explorer.questions.triage.causes import same_message
from explorer.questions.triage.observations import Mark
from explorer.questions.triage.records import NearbyBuild

LATELY = timedelta(days=7)
LATELY_BUILDS = 20  # where builds have no times
RECENT_RUNS = 20


@dataclass(frozen=True)
class Track:
    build: NearbyBuild
    marks: Sequence[Mark]  # of every other build that tells, oldest first
    message: str | None = None  # of the failure in question

    @cached_property
    def before(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.build.trunk and mark.build.place < 0]

    @cached_property
    def after(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.build.trunk and mark.build.place > 0]

    @property
    def recent(self) -> list[Mark]:
        return self.before[-RECENT_RUNS:]

    @property
    def last(self) -> Mark | None:
        """Main's result just before, if it is fresh enough to go by."""
        return self.before[-1] if self.before and self._is_near(self.before[-1].build) else None

    @property
    def next(self) -> Mark | None:
        """Main's first result since, if it came soon enough to go by."""
        return self.after[0] if self.after and self._is_near(self.after[0].build) else None

    @cached_property
    def streak(self) -> list[Mark]:
        """Main's unbroken failures up to this build, oldest first."""
        return list(takewhile(lambda mark: mark.failed, reversed(self.before)))[::-1]

    @property
    def passes(self) -> int:
        """How many of main's runs in a row passed at once, up to this build."""
        return len(list(takewhile(lambda mark: mark.outcome == "passed", reversed(self.before))))

    @property
    def last_good(self) -> Mark | None:
        return next((mark for mark in reversed(self.before) if not mark.failed), None)

    @property
    def mended(self) -> Mark | None:
        return next((mark for mark in self.after if not mark.failed), None)

    @cached_property
    def flakes(self) -> list[Mark]:
        """Main's recent runs that passed on a retry, or failed alone between two passes."""
        runs = self.recent
        return [
            mark
            for i, mark in enumerate(runs)
            if self.is_alike(mark)
            and (
                mark.outcome == "flaky"
                or (0 < i < len(runs) - 1 and not runs[i - 1].failed and not runs[i + 1].failed)
            )
        ]

    @cached_property
    def others(self) -> list[Mark]:
        """Other changes' results of about this time."""
        return [
            mark
            for mark in self.marks
            if not mark.build.trunk
            and mark.build.change != self.build.change
            and self._is_near(mark.build)
        ]

    @cached_property
    def neighbours(self) -> list[Mark]:
        """Each other change's result between main's last run and its next, nearest first."""
        start = self.before[-1].build.place if self.before else float("-inf")
        end = self.after[0].build.place if self.after else float("inf")
        nearest: dict[str, Mark] = {}
        for mark in sorted(self.others, key=lambda mark: abs(mark.build.place)):
            if start < mark.build.place < end:
                nearest.setdefault(mark.build.change, mark)
        return list(nearest.values())

    @property
    def same_commit_pass(self) -> Mark | None:
        """Another build of this very branch and commit, in which it passed."""
        ours = (self.build.change, self.build.commit)
        passes = (mark for mark in self.marks if not mark.failed and mark.ran and mark.build.commit)
        # A scheduled Buildkite build may keep "HEAD" as its commit.
        same = (m for m in passes if (m.build.change, m.build.commit) == ours and ours[1] != "HEAD")
        return next(same, None)

    def is_alike(self, mark: Mark) -> bool:
        """Whether it went wrong there too, and not in another way as far as is known."""
        return mark.outcome != "passed" and same_message(self.message, mark.message) is not False

    def hit_by_neighbours(self, count: int) -> bool:
        nearest = self.neighbours[:count]
        return len(nearest) == count and all(m.failed and self.is_alike(m) for m in nearest)

    def _is_near(self, other: NearbyBuild) -> bool:
        if other.trunk and other.commit not in (None, "HEAD") and other.commit == self.build.commit:
            return True
        if other.created_at and self.build.created_at:
            return abs(self.build.created_at - other.created_at) <= LATELY
        return not other.trunk or other.trunk_distance <= LATELY_BUILDS
