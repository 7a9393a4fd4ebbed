"""Which steps a trigger runs, and why."""

from collections.abc import Iterable
from typing import NamedTuple

from explorer.definitions.conditions import Trigger
from explorer.definitions.definition import DefinedStep, Definition

ROCM_BASE = "docker/Dockerfile.rocm_base"

_ALWAYS = ("ensure-ci-base-amd", "refresh-rocm-base-amd")


class Verdict(NamedTuple):
    runs: bool
    reason: str
    holds_others: bool = False  # a blocked step does; a skipped one counts as passed


_UNTOUCHED = Verdict(False, "blocked: none of its source files changed", True)


class Selector:
    """Answers for many triggers on one definition."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._wanting: dict[str, list[str]] = {}  # by path: the keys that it sets off
        self._excluding: dict[str, set[str]] = {}
        for key, step in definition.jobs.items():
            for path in filter(None, (*step.paths, step.own_file)):
                if path[0] == "!":
                    self._excluding.setdefault(clean(path[1:]), set()).add(key)
                else:
                    self._wanting.setdefault(clean(path), []).append(key)

    def select(self, trigger: Trigger) -> dict[str, Verdict]:
        """A verdict for each step that runs on a machine, in the order written."""
        definition = self.definition
        if trigger.only:
            own = self._only(trigger)
        elif definition.dialect == "vllm":
            own = self._by_paths(trigger)
        else:
            own = {key: _by_conditions(step, trigger) for key, step in definition.steps.items()}
        held: dict[str, DefinedStep] = {}  # by what
        for key in definition.order:
            step, verdict = definition.steps[key], own[key]
            if verdict.holds_others:
                held[key] = step
            elif holder := next(filter(None, map(held.get, step.needs)), None):
                held[key] = holder
                if verdict.runs:
                    own[key] = Verdict(False, _held_by(holder))
        return {key: own[key] for key in definition.jobs}

    def running(self, trigger: Trigger) -> set[str]:
        return {key for key, verdict in self.select(trigger).items() if verdict.runs}

    def runs_all(self, file: str) -> bool:
        return any(pattern.match(file) for pattern in self.definition.run_all) and not any(
            pattern.match(file) for pattern in self.definition.run_all_except
        )

    def _only(self, trigger: Trigger) -> dict[str, Verdict]:
        steps = self.definition.steps
        reasons = {key: "asked for" for key in trigger.only if key in steps}
        pending = list(reasons)
        while pending:
            step = steps[pending.pop()]
            reason = f"needed by {step.key}" if step.kind == "job" else reasons[step.key]
            for key in step.needs:
                if key not in reasons:
                    reasons[key] = reason
                    pending.append(key)
        verdicts = dict.fromkeys(steps, Verdict(False, "not among the keys asked for"))
        for key, reason in reasons.items():
            own = _by_conditions(steps[key], trigger)
            verdicts[key] = Verdict(True, reason) if own.runs else own
        return verdicts

    def _by_paths(self, trigger: Trigger) -> dict[str, Verdict]:
        steps, changed = self.definition.steps, trigger.changed
        cause = next((f"{file} sets off every step" for file in changed if self.runs_all(file)), "")
        cause = cause or "a run-all build" * trigger.run_all
        if changed and not (trigger.nightly or cause) and all(map(_is_docs, changed)):
            return dict.fromkeys(steps, Verdict(False, "only docs changed, so CI is skipped"))
        matched, rocm = self._matched(changed), ROCM_BASE in changed

        def verdict(key: str, step: DefinedStep) -> Verdict:
            if key.startswith("image-build") or key in _ALWAYS:
                return Verdict(True, "always runs")
            if trigger.nightly:
                return Verdict(True, "nightly runs every step")
            if rocm and step.mirror_of:
                return Verdict(True, f"{ROCM_BASE} sets off every mirror")
            if step.optional:
                return Verdict(False, "optional: behind a manual block", True)
            if cause:
                return Verdict(True, cause)
            if key in matched:
                return Verdict(True, f"{matched[key]} changed")
            if step.mirror_of in matched:
                doubt = "though some versions of vLLM's generator add its step's"
                return Verdict(False, f"blocked: it lists its own source files, {doubt}", True)
            return _UNTOUCHED

        return {key: verdict(key, step) for key, step in steps.items()}

    def _matched(self, changed: Iterable[str]) -> dict[str, str]:
        """For each step that a file sets off, the first such file."""
        matched: dict[str, str] = {}
        for file in changed:
            parts = file.rstrip("/").split("/")
            prefixes = ["/".join(parts[: end + 1]) for end in range(len(parts))]
            excluded = {key for prefix in prefixes for key in self._excluding.get(prefix, ())}
            for prefix in prefixes:
                for key in self._wanting.get(prefix, ()):
                    if key not in excluded:
                        matched.setdefault(key, file)
        return matched


def clean(path: str) -> str:
    return path.removeprefix("./").rstrip("/")


def _is_docs(file: str) -> bool:
    return file.startswith("docs/") or file.endswith(".md") or file == "mkdocs.yaml"


def _held_by(holder: DefinedStep) -> str:
    if holder.kind == "block":
        return f'behind the manual block "{holder.label}"'
    return f"waits for {holder.key}, which is blocked"


def _by_conditions(step: DefinedStep, trigger: Trigger) -> Verdict:
    reason = "always runs"
    for condition in step.conditions:
        holds = condition.holds(trigger)
        if holds is False:
            return Verdict(False, f"skipped by {condition}")
        if holds is None:
            reason = f"taken to run; cannot tell from {condition}"
        elif reason == "always runs":
            reason = f"allowed by {condition}"
    return Verdict(step.kind != "block", reason, step.kind == "block")
