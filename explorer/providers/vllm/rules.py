"""vLLM's rules: which steps its generator runs, and which its planner can shard by itself."""

import re
from collections.abc import Iterable, Iterator

from explorer.core import globs
from explorer.core.groups import grouped
from explorer.core.names import MIRROR_PREFIX
from explorer.definitions.definition import DefinedStep, Definition, clean
from explorer.definitions.dialect import Gating, SelectionRules, Verdict
from explorer.definitions.shell import first_word
from explorer.definitions.trigger import Trigger
from explorer.model.splitting.vllm import BUDGET_SECONDS
from explorer.providers.vllm.devices import is_amd_gpu

ROCM_BASE = "docker/Dockerfile.rocm_base"
AMD_RUNNER = ".buildkite/scripts/hardware_ci/run-amd-test.sh"
RUN_ALL, RUN_ALL_EXCEPT = "run_all_patterns", "run_all_exclude_patterns"
ELIGIBILITY = "Only plain pytest steps can be enrolled."
PLANNER_AIM = (
    f"vLLM's planner aims at {BUDGET_SECONDS // 60} min a job, and does not see shared fixtures "
    "such as model loads."
)

_SHELL_SYNTAX = re.compile(r"&&|\|\||[;|<>`$\n]")
_SHARD_FLAG = re.compile(r"--(?:num-shards|shard-id)\b")
_ALWAYS = ("ensure-ci-base-amd", "refresh-rocm-base-amd")
_UNTOUCHED = Verdict(False, "blocked: none of its source files changed", True)
_OWN_FILES = Verdict(
    False,
    "blocked: it lists its own source files, though some versions of vLLM's generator add its "
    "step's",
    True,
)


class VllmRules(SelectionRules):
    def __init__(self, definition: Definition) -> None:
        self._steps = definition.steps
        self._run_all = [re.compile(each) for each in definition.settings[RUN_ALL]]
        self._run_all_except = [re.compile(each) for each in definition.settings[RUN_ALL_EXCEPT]]
        has_mirrors = any(step.mirror_of for step in self._steps.values())
        self.mirror_paths = [ROCM_BASE] if has_mirrors else []
        steps = definition.jobs.items()
        paths = [(path, key) for key, s in steps for path in (*s.paths, s.own_file) if path]
        self._wanting = grouped((clean(path), key) for path, key in paths if path[0] != "!")
        self._excluding = grouped((clean(path[1:]), key) for path, key in paths if path[0] == "!")

    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        """The first rule that applies decides."""
        changed, run_all_reason = trigger.changed, self._run_all_reason(trigger)
        if changed and not (trigger.nightly or run_all_reason) and all(map(_is_docs, changed)):
            return dict.fromkeys(self._steps, Verdict(False, "only docs changed, so CI is skipped"))
        matched, is_rocm_changed = self._matched(changed), ROCM_BASE in changed

        def verdict(key: str, step: DefinedStep) -> Verdict:
            if _always_runs(key):
                return Verdict(True, "always runs")
            if trigger.nightly:
                return Verdict(True, "nightly runs every step")
            if is_rocm_changed and step.mirror_of:
                return Verdict(True, f"{ROCM_BASE} sets off every mirror")
            if step.optional:
                return Verdict(False, "optional: behind a manual block", True)
            if AMD_RUNNER in changed and _runs_natively_on_amd(step):
                return Verdict(True, f"{AMD_RUNNER} runs it, and changed")
            if run_all_reason:
                return Verdict(True, run_all_reason)
            if key in matched:
                return Verdict(True, f"{matched[key]} changed")
            return _OWN_FILES if step.mirror_of in matched else _UNTOUCHED

        return {key: verdict(key, step) for key, step in self._steps.items()}

    def gating(self, key: str, trigger: Trigger) -> Gating:
        if trigger.nightly or _always_runs(key):
            return Gating()
        step = self._steps[key]
        patterns = [*map(_as_glob, self._run_all)]
        patterns += [glob and f"!{glob}" for glob in map(_as_glob, self._run_all_except)]
        paths = [*step.paths, step.own_file, *([ROCM_BASE] if step.mirror_of else [])]
        for path in sorted(filter(None, paths), key=lambda path: path[0] == "!"):
            sign = "!" if path[0] == "!" else ""
            patterns.append(sign + globs.at_or_below(clean(path.removeprefix("!"))))
        return Gating(paths=tuple(patterns) if patterns and all(patterns) else None)

    def runs_all(self, file: str) -> bool:
        if any(pattern.match(file) for pattern in self._run_all_except):
            return False
        return any(pattern.match(file) for pattern in self._run_all)

    def run_all_paths(self) -> Iterator[str]:
        """A path for each pattern that is plain enough to give one."""
        for pattern in (*self._run_all, *self._run_all_except):
            path = re.sub(r"\.[*+]", "x", pattern.pattern.strip("^$")).replace("\\", "")
            if pattern.match(path):
                yield path

    def _run_all_reason(self, trigger: Trigger) -> str | None:
        for file in trigger.changed:
            if self.runs_all(file):
                return f"{file} sets off every step"
        return "a run-all build" if trigger.run_all else None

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


def is_open(step: DefinedStep) -> bool:
    """Whether it is yet to be enrolled. A mirror is enrolled along with its step."""
    return not (step.mirror_of or step.automatic_shard)


def obstacle(step: DefinedStep) -> str | None:
    """Why the step cannot be enrolled. Commands before the first pytest are setup, and may stay."""
    programs = [first_word(command) for command in step.commands]
    if any(map(_SHARD_FLAG.search, step.commands)):
        return "it has shard flags of its own"
    if step.shards > 1:
        return "it sets parallelism itself"
    if (step.nodes or 1) > 1:
        return "it runs on several nodes"
    if "torchrun" in programs:
        return "it uses torchrun"
    if "pytest" not in programs:
        is_hidden = any("pytest" in command for command in step.commands)
        return "it runs pytest through a shell or script" if is_hidden else "it runs no pytest"
    first = programs.index("pytest")
    for program, command in zip(programs[first:], step.commands[first:], strict=True):
        if syntax := _SHELL_SYNTAX.search(command):
            return f"it uses shell syntax: {syntax[0].strip() or 'several lines'}"
        if program != "pytest":
            return f"it runs {program or 'another command'} after pytest"
    return None


def mirror_names(label: str, keys: Iterable[str]) -> list[str]:
    """What a step's AMD mirror may be called. One with a label of its own is known by its key."""
    return [MIRROR_PREFIX + label, *(f"amd-{key}" for key in keys)]


def _always_runs(key: str) -> bool:
    return key.startswith("image-build") or key in _ALWAYS


def _as_glob(pattern: re.Pattern[str]) -> str:
    """A run-all pattern, which need only fit a path's start. Blank if no glob can say it."""
    text = pattern.pattern.removeprefix("^").replace("\\.", ".")
    text = text.removesuffix("$") if text.endswith("$") else text.removesuffix(".*") + ".*"
    parts = text.split(".*")
    return "**".join(parts) if all(re.fullmatch(r"[\w./-]*", part) for part in parts) else ""


def _runs_natively_on_amd(step: DefinedStep) -> bool:
    """The generator's default is Docker in Docker, which it does not tie to the script."""
    return is_amd_gpu(step.queue) and step.other_fields.get("dind") is False


def _is_docs(file: str) -> bool:
    return file.startswith("docs/") or file.endswith(".md") or file == "mkdocs.yaml"
