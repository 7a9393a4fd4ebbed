"""Shard and worker flags in the commands of a step, the same for every dialect."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from explorer.core.changes import NO_SPLITTER
from explorer.core.errors import ExplorerError
from explorer.core.names import slug
from explorer.definitions.patching.commands import (
    OUR_PLUGIN,
    PYTEST_SHARD,
    SHARD_FLAGS,
    RunnerCall,
    SplitTool,
    scripts_of,
)
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import SetShards, UnsafeEditError
from explorer.definitions.patching.yaml_text import Splice, spliced
from explorer.definitions.shell import WorkingDir
from explorer.definitions.yaml_nodes import Node

_REQUIREMENTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "uv.lock")
_TOTAL_FLAGS = ("--num-shards", "--splits")
_FRACTION_FLAGS = ("--shard", "--ci-shard", "--partition")


@dataclass(frozen=True)
class Numbering:
    """How a job of this service learns which shard it is."""

    index: Callable[[int], str]  # as it is written, for a tool that counts from 0 or 1
    total: str
    follows_count: re.Pattern[str]  # a total that needs no edit when the count changes
    is_known_to_plugin: bool = False


class Commands:
    """The scalars that hold a step's commands, and the test runners that they call."""

    def __init__(
        self, draft: Draft, scripts: Sequence[Sequence[Node]], folders: Sequence[WorkingDir]
    ) -> None:
        """The commands of one of `scripts` share a shell, which starts in its folder."""
        self._draft = draft
        self.calls: list[tuple[Node, RunnerCall]] = []
        self.other_tests: list[str] = []
        for nodes, folder in zip(scripts, folders, strict=True):
            found = scripts_of([node.data for node in nodes], folder, draft.definition.tree)
            for node, script in zip(nodes, found, strict=True):
                self.calls += [(node, call) for call in script.runner_calls]
                self.other_tests += script.other_tests

    @property
    def has_shard_flags(self) -> bool:
        return any(any(call.flags(SHARD_FLAGS)) for _, call in self.calls)

    def new_tool(self, edit: SetShards) -> SplitTool | None:
        """The tool whose flags are to be written; None if the commands can keep their own."""
        if not self.calls or edit.splitter == NO_SPLITTER:
            return None
        call, sharding = self.calls[0][1], self._draft.step.sharding
        if self.has_shard_flags and sharding.kind == "split":
            is_other = edit.splitter != sharding.splitter and call.can_follow(edit.splitter)
            return call.tool(edit.splitter) if is_other else None
        return call.tool(edit.splitter or edit.assumed_splitter)

    def split(self, edit: SetShards, tool: SplitTool, numbering: Numbering) -> None:
        if len({call.runner for _, call in self.calls}) > 1:
            raise UnsafeEditError("it runs several test runners, which are better as several steps")
        home = self._draft.definition.dialect.home.split("/")[0]
        plan = f"{home}/plans/{slug(self._draft.step.name)}.json"
        template = tool.flags
        if tool is OUR_PLUGIN and numbering.is_known_to_plugin:
            template = template.split()[0]

        def changes(call: RunnerCall) -> list[Splice]:
            path = posixpath.relpath(f"/{plan}", f"/{call.folder.path}")
            index = numbering.index(tool.first_index)
            flags = template.format(index=index, total=numbering.total, plan=path)
            return [*call.without(SHARD_FLAGS), call.appended(flags)]

        self._edit(changes)
        self._require(tool.package)
        if tool is OUR_PLUGIN:
            self._write_plan(plan, edit)
        elif tool is PYTEST_SHARD and len(self.calls) > 1:
            reason = (
                "check that each pytest command has tests enough for every shard, since one that "
                "gets none exits with 5. If not, allow that"
            )
            self._draft.follow_ups.append(
                (reason, "pytest ... || test $? -eq 5  # $$? on Buildkite")
            )
        elif tool.package == "pytest-split" and not self._has_durations():
            reason = "commit the timings that pytest-split balances by, or it splits by count"
            self._draft.follow_ups.append((reason, "pytest --store-durations"))
        if any(any(call.flags(["--cov-fail-under"])) for _, call in self.calls):
            reason = "no shard covers all the code, so check the coverage once they are combined"
            self._draft.follow_ups.append((reason, "coverage combine && coverage report"))
        for command in self.other_tests:
            reason = "every shard would repeat this command. Split it, or give it a step of its own"
            self._draft.follow_ups.append((reason, command))

    def recount(self, edit: SetShards, numbering: Numbering) -> None:
        """Keep the flags, with the new number of shards."""

        def changes(call: RunnerCall) -> Iterator[Splice]:
            for flag in call.flags((*_TOTAL_FLAGS, *_FRACTION_FLAGS)):
                if flag.name in _FRACTION_FLAGS and "/" not in flag.value:
                    continue
                total = flag.value.rpartition("/")[2].strip("\"'")
                if not numbering.follows_count.search(total):
                    start = flag.value_start + flag.value.rindex(total)
                    yield Splice(start, start + len(total), str(edit.count))

        self._edit(lambda call: list(changes(call)))
        for _, call in self.calls:
            for flag in call.flags(["--ci-plan"]):
                self._write_plan(call.folder.resolve(flag.value.strip("\"'")), edit)

    def unsplit(self) -> None:
        self._edit(lambda call: call.without(SHARD_FLAGS))

    def set_workers(self, count: int) -> None:
        if not self.calls:
            raise self.no_runner(f"pytest -n {count}  # or your runner's flag for workers")
        self._edit(lambda call: call.with_workers(count))
        is_new = not any(any(call.flags(["-n", "--numprocesses"])) for _, call in self.calls)
        if count > 1 and is_new and any(call.runner == "pytest" for _, call in self.calls):
            self._require("pytest-xdist")

    def no_runner(self, snippet: str) -> UnsafeEditError:
        if not self.other_tests:
            return UnsafeEditError("none of its own commands calls a known test runner", snippet)
        command = " ".join(self.other_tests[0].split())[:60]
        return UnsafeEditError(
            f'its tests run through "{command}", which takes no known flag', snippet
        )

    def _edit(self, changes: Callable[[RunnerCall], list[Splice]]) -> None:
        by_node: dict[Node, list[Splice]] = {}
        for node, call in self.calls:
            by_node.setdefault(node, []).extend(changes(call))
        edited = {node.data: spliced(node.data, splices) for node, splices in by_node.items()}
        self._draft.scripts.update(edited)
        try:
            for node, splices in by_node.items():
                self._draft.splices += self._draft.yaml.edit_text(node, splices)
        except UnsafeEditError as error:
            raise UnsafeEditError(
                error.reason, "\n".join(map(str.strip, edited.values()))
            ) from None

    def _write_plan(self, path: str, edit: SetShards) -> None:
        if edit.plan and self._sees_repository and not re.search(r"^\.\.|^/|[$`*]", path):
            self._draft.files[path] = edit.plan
            return
        name = self._draft.step.name.replace("'", "'\\''")
        command = f"ci-explorer plan '{name}' --shards {edit.count} --out {path}"
        self._draft.follow_ups.append(("make its plan, from the step's test timings", command))

    @property
    def _sees_repository(self) -> bool:
        """Whether the definition's folder is the repository's top, where commands start."""
        definition = self._draft.definition
        is_at_home = definition.source.paths[self._draft.step.file].startswith(
            definition.dialect.home
        )
        return is_at_home or any(map(definition.tree.has, (".git", ".git/HEAD")))

    def _has_durations(self) -> bool:
        tree = self._draft.definition.tree
        return any(
            any(call.flags(["--durations-path"]))
            or tree.has(call.folder.resolve(".test_durations"))
            for _, call in self.calls
        )

    def _require(self, package: str) -> None:
        if package and not self._is_installed(package):
            snippet = f"pip install {package}"
            if package == OUR_PLUGIN.package:
                snippet = "pip install --no-deps PATH_OR_GIT_URL_OF_CI_EXPLORER"
            reason = f"install {package} where its tests run; nothing shows that it is there"
            self._draft.follow_ups.append((reason, snippet))

    def _is_installed(self, package: str) -> bool:
        """Whether a list of requirements names it, or the definition did before any edit."""
        tree, signs = self._draft.original.tree, [package.replace("-", "[-_]")]
        signs += {
            "pytest-shard": ["--num-shards"],
            "pytest-split": ["--splits"],
            "pytest-xdist": [r"pytest.* (-n ?(\d|auto)|--numprocesses)"],
        }.get(package, [])
        if package == OUR_PLUGIN.package:
            signs = ["--ci-plan", "--ci-record", "install.*ci[-_]explorer"]
        texts = list(self._draft.original.texts.values())
        listed = [path for path in tree.within("") if "requirements" in path]
        for path in (*_REQUIREMENTS, *listed, *tree.below("requirements")):
            try:
                texts += [tree.read(path)] if tree.has(path) else []
            except ExplorerError:
                continue
        return any(re.search("|".join(signs), text) for text in texts)
