"""A workflow's `on`, to be edited, and the conditions that tell its triggers apart."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from explorer.definitions.patching.conditions import all_of
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError, is_on, occasion_of
from explorer.definitions.patching.proof.reading import named_branches, with_default_branch
from explorer.definitions.patching.yaml_data import in_quotes
from explorer.definitions.trigger import TRUNKS, Trigger
from explorer.definitions.yaml_models import as_list
from explorer.providers.github.workflows.behaviour import shards_of
from explorer.providers.github.workflows.patching.written import quoted
from explorer.providers.github.workflows.rules import job_condition

ON_DEFAULT = "github.ref_name == github.event.repository.default_branch"
ON_OTHER_BRANCH = f"github.ref_type == 'branch' && {ON_DEFAULT.replace('==', '!=')}"

_PUSHES = {
    "default_branch": ON_DEFAULT,
    "other_branch": ON_OTHER_BRANCH,
    None: "github.ref_type == 'tag'",
}


class Events:
    """Of the workflow that starts a draft's steps."""

    def __init__(self, draft: Draft) -> None:
        runs = job_condition(draft.step).runs
        self._draft, self._guess = draft, runs.default_branch
        self._known = draft.documents.default_branch
        self.read = runs.workflow.events
        self.top = draft.documents.top(shards_of(draft.step)[0][0].job.node.location.file)
        # An example of each kind that starts it.
        self.triggers = with_default_branch(
            self.read.triggers(self._known or self._guess), self._known
        )

    def on(self, trigger: str | None) -> list[Trigger]:
        return [each for each in self.triggers if is_on(each, trigger)]

    def names(self, triggers: Sequence[Trigger]) -> list[str]:
        kinds = {trigger.kind for trigger in triggers}
        return [name for name in self.read.by_name if name.removesuffix("_target") in kinds]

    def unless(self, triggers: Sequence[Trigger]) -> list[str]:
        """Conditions that fail on these kinds of trigger, and on no other of the workflow's."""
        stopped = {occasion_of(each) for each in triggers if each.kind == "push"}
        kept = set(map(occasion_of, self.on("push"))) - stopped
        clauses = [clause for each, clause in _PUSHES.items() if each in kept]
        if "other_branch" in kept and len(stopped) == 1:
            clauses = [negated([_PUSHES[stopped.pop()]])]
        pushes = "".join(f" || {clause}" for clause in clauses)
        return [
            f"github.event_name != {quoted(name)}{pushes if name == 'push' else ''}"
            for name in self.names(triggers)
        ]

    def only(self, trigger: str) -> str:
        """A condition that holds on that trigger alone."""
        if not self.on(trigger):
            raise UnsafeEditError(f"no {trigger} starts its workflow")
        return negated(self.unless(self.on(trigger)))

    @contextmanager
    def edited(self) -> Iterator[dict[str, Any]]:
        """`on` as a mapping of mappings. A list stays one, unless an event now has a filter."""
        old = self.top["on"]
        written = old if isinstance(old, dict) else dict.fromkeys(as_list(old))
        on = {name: filters or {} for name, filters in written.items()}
        yield on
        if not on:
            raise UnsafeEditError("nothing would start the workflow")
        new = {
            name: filters or (None if written.get(name) is None else {})
            for name, filters in on.items()
        }
        if new != written:
            self.top["on"] = new if isinstance(old, dict) or any(new.values()) else list(new)

    def default_branches(self) -> list[str]:
        """Where nothing tells which it is, each that it may be."""
        if self._known:
            return [self._known]
        filters = (event.filters.get("branches", ()) for event in self.read.by_name.values())
        named = {*named_branches(self._draft.definition)}.union(*filters)
        if likely := [name for name in TRUNKS if name in named]:
            return likely
        likely = list(TRUNKS) if self._guess in TRUNKS else [self._guess]
        self._draft.leave(f"check that the default branch is {' or '.join(likely)}")
        return likely

    def set_branches(self, branches: Sequence[str]) -> None:
        """Of pushes. Tags start it as before, though a filter of branches alone shuts them out."""
        has_tags = None in map(occasion_of, self.on("push"))
        with self.edited() as on:
            push = on.setdefault("push", {})
            push.pop("branches-ignore", None)
            push["branches"] = list(dict.fromkeys(branches))
            if has_tags and not {"tags", "tags-ignore"} & push.keys():
                push["tags"] = [in_quotes("**")]
            if not branches:
                del push["branches"]
            if not branches and not has_tags:
                del on["push"]


def negated(conditions: Sequence[str]) -> str:
    """Of conditions that are made of comparisons."""
    if any("&&" in each for each in conditions):
        return f"!({all_of(conditions)})"
    opposite = {"==": "!=", "!=": "==", "||": "&&"}
    return " || ".join(" ".join(opposite.get(w, w) for w in each.split()) for each in conditions)
