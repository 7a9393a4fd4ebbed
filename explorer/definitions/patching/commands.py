"""The flags that make a test command run one shard, or so many tests at once."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from explorer.core.errors import ExplorerError
from explorer.definitions.patching.yaml_text import Splice
from explorer.definitions.sharding import MAY_TEST, runner_of
from explorer.definitions.shell import MAX_COMMAND, TOKEN, Call, WorkingDir, calls
from explorer.definitions.trees import Tree


@dataclass(frozen=True)
class SplitTool:
    name: str
    flags: str  # with {index}, {total} and {plan}
    first_index: int = 1
    package: str = ""  # to install, where the runner cannot split by itself


PYTEST_SHARD = SplitTool(
    "pytest-shard", "--shard-id={index} --num-shards={total}", 0, "pytest-shard"
)
OUR_PLUGIN = SplitTool(
    "the CI Explorer plugin", "--ci-plan={plan} --ci-shard={index}/{total}", 1, "ci-explorer"
)
_PYTEST_SPLIT = SplitTool("pytest-split", "--splits={total} --group={index}", 1, "pytest-split")
_BY_FRACTION = SplitTool("--shard", "--shard={index}/{total}")
_NEXTEST = SplitTool("nextest", "--partition=hash:{index}/{total}")
# Each runner's tool for each splitter that it can follow. The first is for any other splitter.
_TOOLS = {
    "pytest": {
        "hash": PYTEST_SHARD,
        "optimal": OUR_PLUGIN,
        "chunks": _PYTEST_SPLIT,
        "longest-first": replace(
            _PYTEST_SPLIT, flags=f"{_PYTEST_SPLIT.flags} --splitting-algorithm=least_duration"
        ),
    },
    "jest": {"hash": _BY_FRACTION},
    "vitest": {"hash": _BY_FRACTION},
    "playwright": {"round-robin": _BY_FRACTION},
    "nextest": {
        "hash": _NEXTEST,
        "round-robin": replace(_NEXTEST, flags="--partition=count:{index}/{total}"),
    },
}
SHARD_FLAGS = (
    "--shard-id", "--num-shards", "--splits", "--group", "--splitting-algorithm", "--ci-plan",
    "--ci-shard", "--shard", "--partition",
)  # fmt: skip
# The first of each is the one to write.
_WORKER_FLAGS = {
    "pytest": ("-n", "--numprocesses"),
    "jest": ("--maxWorkers", "-w"),
    "vitest": ("--maxWorkers",),
    "playwright": ("--workers", "-j"),
    "nextest": ("--test-threads", "-j"),
}
_ONE_WORKER_FLAGS = ("--runInBand", "-i", "--no-file-parallelism")
_PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")


@dataclass(frozen=True)
class Flag:
    """Positions are in the script. `start` is the end of the word before it."""

    name: str
    value: str
    start: int
    value_start: int
    end: int


@dataclass(frozen=True)
class RunnerCall:
    """One call of a test runner in a script."""

    runner: str
    script: str
    words: Sequence[tuple[int, int]]  # the span of each of its own arguments, after the runner's
    folder: WorkingDir
    needs_dashes: bool = False  # npm keeps for itself the flags that come before a `--`

    @property
    def text(self) -> str:
        return self.script[self.words[0][0] : self.words[-1][1]]

    def flags(self, names: Sequence[str], *, with_value: bool = True) -> Iterator[Flag]:
        for index in range(1, len(self.words)):
            (start, end), before = self.words[index], self.words[index - 1][1]
            word = self.script[start:end]
            name = word[:2] if re.fullmatch(r"-[a-z](\d+|auto)", word) else word.partition("=")[0]
            if name not in names:
                continue
            if name != word:
                start += len(name) + (1 if word[len(name)] == "=" else 0)
            elif with_value and index + 1 < len(self.words):
                start, end = self.words[index + 1]
            yield Flag(name, self.script[start:end], before, start, end)

    def appended(self, flags: str) -> Splice:
        end = self.words[-1][1]
        return Splice(end, end, f" -- {flags}" if self.needs_dashes else f" {flags}")

    def without(self, names: Sequence[str], *, with_value: bool = True) -> list[Splice]:
        return [
            Splice(flag.start, flag.end, "") for flag in self.flags(names, with_value=with_value)
        ]

    def tool(self, splitter: str | None) -> SplitTool:
        tools = _TOOLS[self.runner]
        return tools.get(splitter or "", next(iter(tools.values())))

    def can_follow(self, splitter: str | None) -> bool:
        return splitter in _TOOLS[self.runner]

    def with_workers(self, count: int) -> list[Splice]:
        names = _WORKER_FLAGS[self.runner]
        if given := list(self.flags(names)):
            return [Splice(flag.value_start, flag.end, str(count)) for flag in given]
        if self.runner == "pytest":
            return [self.appended(f"-n {count}")] if count > 1 else []
        serial = self.without(_ONE_WORKER_FLAGS, with_value=False)
        return [*serial, self.appended(f"{names[0]}={count}")]


@dataclass(frozen=True)
class Script:
    """What one of a step's commands runs."""

    runner_calls: tuple[RunnerCall, ...]
    other_tests: tuple[str, ...]  # calls that may run tests, and take no flag known here


def scripts_of(commands: Sequence[str], folder: WorkingDir, tree: Tree) -> list[Script]:
    found = []
    for script, its_calls in zip(commands, calls(tuple(commands), folder), strict=True):
        runners, others = [], []
        folders = {call.words: call.folder for call in its_calls}
        for words in _simple_commands(script):
            text = script[words[0][0] : words[-1][1]]
            for call in calls((text,), folder)[0]:
                call = replace(call, folder=folders.get(call.words, folder))
                if runner_call := _runner_call(call, script, words, tree):
                    runners.append(runner_call)
                elif not call.only_prepares and MAY_TEST.search(" ".join(call.words)):
                    others.append(" ".join(call.words))
        others += [script for call in its_calls if not call.is_read and MAY_TEST.search(script)]
        found.append(Script(tuple(runners), tuple(dict.fromkeys(others))))
    return found


def workers_of(commands: Sequence[str]) -> int | None:
    """How many tests the commands run at once, where a flag gives that as a number."""
    for command in calls(tuple(commands), WorkingDir()):
        for call in command:
            runner = None if call.only_prepares else runner_of(call)
            names = _WORKER_FLAGS.get(runner or "", ())
            if runner in _PACKAGE_MANAGERS:
                names = ("--maxWorkers", "--workers")
            arguments = " ".join(call.pytest_arguments or call.words)
            for name in names:
                if given := re.search(rf"(?:^| ){name}[ =]?(\d{{1,4}})(?: |$)", arguments):
                    return int(given[1]) or 1
    return None


def _simple_commands(script: str) -> Iterator[list[tuple[int, int]]]:
    """The spans of each one's words. None at all where the script cannot be taken apart."""
    tokens = list(TOKEN.finditer(script[:MAX_COMMAND].replace("\\\n", "  ")))
    if len(script) > MAX_COMMAND or any(token["stray"] for token in tokens):
        return
    words: list[tuple[int, int]] = []
    for token in tokens:
        if token["word"]:
            words.append(token.span())
        elif token["operator"] and words:
            yield words
            words = []
    if words:
        yield words


def _runner_call(
    call: Call, script: str, words: Sequence[tuple[int, int]], tree: Tree
) -> RunnerCall | None:
    """None unless flags that are added to these words reach a runner that is known here."""
    runner = None if call.only_prepares or call.program == "xargs" else runner_of(call)
    texts = [script[start:end] for start, end in words]
    names = [posixpath.basename(text).partition("@")[0].removeprefix("cargo-") for text in texts]
    if runner in _PACKAGE_MANAGERS and runner in names:
        behind = _runner_of_package_script(call, tree)
        needs_dashes = runner == "npm" and "--" not in texts
        own = words[names.index(runner) :]
        return RunnerCall(behind, script, own, call.folder, needs_dashes) if behind else None
    names = ["pytest" if name == "py.test" else name for name in names]
    if runner not in _TOOLS or runner not in names:  # as when it is inside `bash -c "..."`
        return None
    if {"--collect-only", "--co", "--version", "--help", "--list", "--listTests"} & set(texts):
        return None
    first = names.index(runner)
    last = texts.index("--", first) if "--" in texts[first:] else len(texts)
    return RunnerCall(runner, script, words[first:last], call.folder)


def _runner_of_package_script(call: Call, tree: Tree) -> str | None:
    """The runner behind `npm test` or `yarn run e2e`, if the script ends with it."""
    arguments = [word for word in call.words[1:3] if word not in ("run", "run-script")]
    path = call.folder.resolve("package.json")
    if not arguments or path.startswith(("..", "/")) or not tree.has(path):
        return None
    try:
        script = json.loads(tree.read(path))["scripts"][arguments[0]]
    except (ExplorerError, ValueError, LookupError, TypeError, RecursionError):
        return None
    inner = calls((str(script),), call.folder)[0]
    runner = runner_of(inner[-1]) if inner else None
    return runner if runner in ("jest", "vitest", "playwright") else None
