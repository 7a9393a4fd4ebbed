"""A recorded prediction as it is stored.

Later releases must read it, so it holds only text and numbers, and none of the model's classes.
A new key needs a default. Only a key that changes its meaning needs a new version.
"""

import json
from datetime import datetime
from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, Field, model_validator

from explorer.core.errors import ExplorerError
from explorer.core.estimate import Estimate
from explorer.core.validation import validated
from explorer.questions.workspace import Workspace
from explorer.store import records

VERSION: Final = 1

Seconds = Annotated[float, Field(ge=0, lt=1e12)]
Range = tuple[Seconds, Seconds, Seconds]  # expected, and the ends of the 80% range
Total = Literal["wall_seconds", "machine_seconds_per_day", "builds_per_day"]


class RecordedSide(BaseModel):
    """A step before or after its change."""

    queue: str
    job_seconds: tuple[Seconds, ...] = Field(min_length=1)
    setup_seconds: Seconds
    wall_seconds: Range
    machine_seconds: Range
    basis: str

    @property
    def shards(self) -> int:
        return len(self.job_seconds)

    @property
    def way(self) -> records.Way:
        return self.queue, self.shards

    @property
    def wall(self) -> Estimate:
        return Estimate(*self.wall_seconds)

    @property
    def machine(self) -> Estimate:
        return Estimate(*self.machine_seconds)


class RecordedChange(BaseModel):
    """A new step has no `before`, and a removed one no `after`."""

    step: str
    before: RecordedSide | None
    after: RecordedSide | None
    trunk: bool | None = None  # for the default branch only, or for the others only
    any_shards: bool = False  # the pipeline chooses the count at each run
    assumptions: dict[str, str] = {}  # in words, by the part that each is about

    @property
    def wall(self) -> Estimate:
        return self.after.wall if self.after else Estimate(0.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.before is None and self.after is None:
            raise ValueError("it has neither a before nor an after.")
        return self


class Figure(BaseModel):
    before: Seconds
    after: Range


class RecordedTotals(BaseModel):
    """What the forecast said of the whole pipeline, and of the changes that retime no step."""

    trigger: str | None  # of the builds that the wall time is about
    branch: str | None = None  # if the forecast was of one branch's builds
    figures: dict[Total, Figure]
    levers: tuple[str, ...] = ()  # those changes, in words
    skipping: str | None = None  # as a scenario: those that decide which jobs run, or stop them
    reordered: tuple[str, ...] = ()  # the steps that they let start at another time


class Record(BaseModel):
    name: str = Field(exclude=True)  # these two are columns of their own
    recorded_at: datetime = Field(exclude=True)
    version: Literal[1]
    pipeline: str
    latest_created_at: datetime | None  # these three tell the builds that the store had
    latest_number: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None
    unordered_builds: tuple[str, ...] = ()
    changes: tuple[RecordedChange, ...]
    totals: RecordedTotals | None = None

    @property
    def cutoff(self) -> records.Cutoff:
        return records.Cutoff(self.latest_created_at, self.latest_number, self.unordered_builds)


def readable(space: Workspace, pipeline: str | None) -> tuple[list[Record], list[str]]:
    """The records of one pipeline or of all, the latest first, and why any could not be read."""
    found, problems = [], []
    for each in space.ask(records.saved):
        try:
            found.append(read(each))
        except ExplorerError as error:
            problems.append(str(error))
    return [record for record in found if pipeline in (None, record.pipeline)], problems


def read(saved: records.SavedPrediction) -> Record:
    source = f'The recorded prediction "{saved.name}"'
    try:
        content = {**json.loads(saved.content), **saved._asdict()}
    except (ValueError, TypeError, RecursionError):
        raise ExplorerError(f"{source} is not readable. Record it again, with --replace.") from None
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ExplorerError(f"{source} is from a newer version of CI Explorer. Upgrade to read it.")
    return validated(Record, content, source, mapping="an object")
