"""What sets a build off."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

TRUNKS = ("main", "master")
PULL_REQUEST = "pull_request"
MERGE_QUEUE = "merge_group"
TAGS = "refs/tags/"  # starts a `branch` that is a tag
OTHER_BRANCH = "a-change"  # stands for any branch that a definition does not name
OF_A_CHANGE = frozenset((PULL_REQUEST, "default_branch", "other_branch"))  # as occasions


@dataclass(frozen=True)
class Trigger:
    """With no `event`: a nightly build, a push to `branch`, or else a pull request."""

    changed: tuple[str, ...] = ()
    nightly: bool = False
    only: tuple[str, ...] = ()
    run_all: bool = False
    branch: str | None = None  # None is the default branch, but for a pull request
    event: str = ""  # pull_request, push, schedule, or another of the service's own
    activity: str = ""  # of the event, such as a pull request's `labeled`
    default_branch: str | None = None  # where a history tells it
    draft: bool = False  # of a pull request
    is_stored: bool = False  # a past pull request: `branch` is its own, and its base is unknown

    @property
    def kind(self) -> str:
        """Its event, given or implied."""
        if self.event:
            return self.event
        if self.nightly:
            return "schedule"
        return "push" if self.branch else PULL_REQUEST

    @property
    def occasion(self) -> str:
        """As a scenario's `on` names it."""
        if self.kind == "push":
            return "default_branch" if self.on_trunk else "other_branch"
        return {"schedule": "nightly", MERGE_QUEUE: "merge_queue"}.get(self.kind, self.kind)

    @property
    def event_name(self) -> str:
        """`a draft pull request`, `a push to main`."""
        branch = "another branch" if self.branch == OTHER_BRANCH else self.branch
        if self.kind == PULL_REQUEST:
            name = "a draft pull request" if self.draft else "a pull request"
            name += f" into {branch}" if branch else ""
            return f"{name} that is {self.activity}" if self.activity else name
        if self.kind == "push" and branch and branch.startswith(TAGS):
            return f"a push of the tag {branch.removeprefix(TAGS)}"
        if self.kind == "push":
            return f"a push to {branch or self.default_branch or 'the default branch'}"
        usual = {"schedule": "a scheduled build", MERGE_QUEUE: "a build in the merge queue"}
        name = usual.get(self.kind, f"a build on {self.kind}")
        return f"{name} for {branch}" if branch and not self.on_trunk else name

    def rank(self) -> tuple[bool, int]:
        """To sort by: a pull request, a push to the default branch, a schedule, and the rest."""
        usual = (PULL_REQUEST, "push", "schedule")
        order = usual.index(self.kind) if self.kind in usual else len(usual)
        return bool(self.branch or self.activity), order

    @property
    def on_trunk(self) -> bool:
        if self.kind in (PULL_REQUEST, MERGE_QUEUE):
            return False
        trunks = (self.default_branch,) if self.default_branch else TRUNKS
        return not self.branch or self.branch in trunks


USUAL = (
    Trigger(event=PULL_REQUEST),
    Trigger(event="push"),
    Trigger(event="push", branch=OTHER_BRANCH),
    Trigger(event=MERGE_QUEUE),
    Trigger(event="schedule", nightly=True),
)


def with_default_branch(triggers: Iterable[Trigger], branch: str | None) -> list[Trigger]:
    """Less those that name it, since one with no branch stands for them."""
    trunks = (branch,) if branch else TRUNKS
    unnamed = (trigger for trigger in dict.fromkeys(triggers) if trigger.branch not in trunks)
    return [replace(trigger, default_branch=branch) for trigger in unnamed]
