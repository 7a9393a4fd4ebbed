"""Shard and worker flags in the commands of a step, the same for every dialect."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from explorer.core.changes import NO_SPLITTER
from explorer.core.names import slug
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_data import styled
from explorer.definitions.runner_calls import (
    FRACTION_FLAGS,
    OUR_PLUGIN,
    PYTEST_SHARD,
    SHARD_FLAGS,
    RunnerCall,
    SplitTool,
    runner_calls,
    text_of,
)
from explorer.definitions.sharding import MAY_TEST
from explorer.definitions.shell import WorkingDir, calls
from explorer.definitions.splices import Splice, spliced
from explorer.model.step.predictor import DEFAULT_SPLITTER

_REQUIREMENTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "uv.lock")
_SIGNS_OF_USE = {
    "pytest-shard": "pytest[-_]shard|--num-shards",
    "pytest-split": "pytest[-_]split|--splits",
    "pytest-xdist": r"pytest[-_]xdist|pytest.* (-n ?(\d|auto)|--numprocesses)",
    OUR_PLUGIN.package: "--ci-plan|--ci-record|install.*ci[-_]explorer",
}


class Numbering(NamedTuple):
    """How a job of this service learns which shard it is."""

    shard: Callable[[int], str]  # as it is written, for a tool that counts from 0 or 1
    total: str
    is_known_to_plugin: bool = False


class Slot(NamedTuple):
    """Where a script is written: `holder[key]`."""

    holder: Any
    key: str | int
    folder: WorkingDir


class Commands:
    """A step's scripts, and the test runners that they call."""

    def __init__(self, draft: Draft, slots: Sequence[Slot]) -> None:
        self._draft, self._slots, self._tree = draft, slots, draft.definition.tree
        self.calls = [call for slot in slots for call in self._calls_in(slot)]

    def new_tool(self) -> SplitTool | None:
        """The tool whose flags are to be written; None if the commands can keep their own."""
        edit = self._draft.edit
        if edit.splitter == NO_SPLITTER:
            return None
        if not self.calls:
            raise self._no_runner()
        call, sharding = self.calls[0], self._draft.step.sharding
        if any(each.part for each in self.calls) and sharding.kind != "none":
            is_other = edit.splitter != sharding.splitter and call.can_follow(edit.splitter)
            return call.tool(edit.splitter) if is_other else None
        splitter = edit.splitter or (DEFAULT_SPLITTER if edit.plan else None)
        tools = {call.tool(splitter) for call in self.calls}
        if len(tools) > 1:
            raise UnsafeEditError("it runs several test runners, which are better as several steps")
        return tools.pop()

    def split(self, tool: SplitTool | None, numbering: Numbering) -> None:
        if tool is None:
            self._recount()
            return
        home = self._draft.definition.dialect.home.split("/")[0]
        plan = f"{home}/plans/{slug(self._draft.step.name)}.json"
        template = tool.flags
        if tool is OUR_PLUGIN and numbering.is_known_to_plugin:
            template = template.split()[0]

        def changes(call: RunnerCall) -> list[Splice]:
            path = posixpath.relpath(f"/{plan}", f"/{call.call.folder.path}")
            index = numbering.shard(tool.first_index)
            flags = template.format(index=index, total=numbering.total, plan=path)
            return [*call.without(SHARD_FLAGS), call.appended(flags)]

        self._edit(changes)
        self._require(tool.package)
        if tool is OUR_PLUGIN:
            self._write_plan(plan)
        elif tool is PYTEST_SHARD and len(self.calls) > 1:
            reason = "check that each pytest command has a test for every shard, or it exits with 5"
            self._draft.leave(reason)
        elif tool.package == "pytest-split" and not self._has_durations():
            reason = "commit the timings that pytest-split balances by, or it splits by count"
            self._draft.leave(reason, "pytest --store-durations")

    def _recount(self) -> None:
        """Keep the flags, with the new number of shards where they spell it out."""

        def changes(call: RunnerCall) -> Iterator[Splice]:
            for flag in call.flags(("--num-shards", "--splits", *FRACTION_FLAGS)):
                before = "/" if flag.name in FRACTION_FLAGS else "^[\"']?"
                if total := re.search(rf"{before}(\d+)[\"']?$", flag.value):
                    start, end = (flag.value_start + offset for offset in total.span(1))
                    yield Splice(start, end, str(self._draft.edit.shards))

        self._edit(changes)
        for call in self.calls:
            for flag in call.flags(["--ci-plan"]):
                self._write_plan(call.call.folder.resolve(flag.value.strip("\"'")))

    def unsplit(self) -> None:
        self._edit(lambda call: call.without(SHARD_FLAGS))

    def set_workers(self) -> None:
        count = self._draft.edit.workers
        if not self.calls:
            raise self._no_runner()
        self._edit(lambda call: call.with_workers(count))
        if count > 1 and any(call.runner == "pytest" for call in self.calls):
            self._require("pytest-xdist")

    def _no_runner(self) -> UnsafeEditError:
        step = self._draft.step
        for call in (call for each in calls(step.commands, step.working_dir) for call in each):
            command = " ".join(" ".join(call.words).split())[:60]
            if not call.only_prepares and MAY_TEST.search(command.replace("check", "")):
                return UnsafeEditError(
                    f'its tests run through "{command}", which takes no known flag'
                )
        return UnsafeEditError("none of its own commands calls a known test runner")

    def _calls_in(self, slot: Slot) -> list[RunnerCall]:
        return runner_calls(slot.holder[slot.key], slot.folder, self._tree)

    def _edit(self, changes: Callable[[RunnerCall], Iterable[Splice]]) -> None:
        for slot in self._slots:
            script = slot.holder[slot.key]
            if splices := [each for call in self._calls_in(slot) for each in changes(call)]:
                slot.holder[slot.key] = styled(spliced(script, splices), script)

    def _write_plan(self, path: str) -> None:
        definition, edit = self._draft.definition, self._draft.edit
        file = definition.source.paths[self._draft.step.file]
        # Commands start at the repository's top, which the definition's folder may not be.
        is_at_top = file.startswith(definition.dialect.home) or definition.tree.has(".git/HEAD")
        if edit.plan and is_at_top and not re.search(r"^\.\.|^/|[$`*]", path):
            self._draft.documents.others[path] = edit.plan
            return
        name = self._draft.step.name.replace("'", "'\\''")
        command = f"ci-explorer plan '{name}' --shards {edit.shards} --out {path}"
        self._draft.leave("make its plan, from the step's test timings", command)

    def _has_durations(self) -> bool:
        return any(
            any(call.flags(["--durations-path"]))
            or self._tree.has(call.call.folder.resolve(".test_durations"))
            for call in self.calls
        )

    def _require(self, package: str) -> None:
        """Unless a list of requirements names it, or the definition used it before any edit."""
        if not package:
            return
        original = self._draft.documents.original
        tree, texts = original.tree, list(original.texts.values())
        listed = [path for path in tree.within("") if "requirements" in path]
        texts += [text_of(tree, p) for p in (*_REQUIREMENTS, *listed, *tree.below("requirements"))]
        if not any(re.search(_SIGNS_OF_USE[package], text) for text in texts):
            ours = "--no-deps PATH_OR_GIT_URL_OF_CI_EXPLORER"
            reason = f"install {package} where its tests run; nothing shows that it is there"
            snippet = f"pip install {ours if package == OUR_PLUGIN.package else package}"
            self._draft.leave(reason, snippet)
