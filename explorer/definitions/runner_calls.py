"""The calls of test runners in a script, and their flags for shards and workers."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile

from explorer.core.errors import ExplorerError
from explorer.definitions.sharding import PACKAGE_MANAGERS, by_flags, runner_of, suite_runner
from explorer.definitions.shell import Call, Span, WorkingDir, calls, program_name
from explorer.definitions.splices import Splice, spliced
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
    "playwright": {"contiguous": _BY_FRACTION},
    "nextest": {
        "hash": _NEXTEST,
        "round-robin": replace(_NEXTEST, flags="--partition=count:{index}/{total}"),
    },
}
SHARD_FLAGS = (
    "--shard-id", "--num-shards", "--splits", "--group", "--splitting-algorithm", "--ci-plan",
    "--ci-shard", "--shard", "--partition",
)  # fmt: skip
FRACTION_FLAGS = ("--shard", "--ci-shard", "--partition")
# The first of each is the one to write.
_WORKER_FLAGS = {
    "pytest": ("-n", "--numprocesses"),
    "jest": ("--maxWorkers", "-w"),
    "vitest": ("--maxWorkers",),
    "playwright": ("--workers", "-j"),
    "nextest": ("--test-threads", "-j"),
}
_ONE_WORKER_FLAGS = ("--runInBand", "-i", "--no-file-parallelism")
# What may stand before a runner's name and still hand it the words that follow.
_LAUNCHES = re.compile(r"(?:^| )(run|exec|-m|npx|bunx|uvx|cargo|yarn|pnpm|\S*xvfb-run)(?: |$)")
_TAKES_ITS_NAME = re.compile(r"(?:^| )(add|i|tox|nox|make|npm exec)(?: |$)")
_SCRIPT = re.compile(r"\S+\.(sh|py|rb)")
_RUNS_NO_TEST = {"--collect-only", "--co", "--version", "--help", "--list", "--listTests"}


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
    words: Sequence[Span]  # of its own arguments, after the runner's
    call: Call
    needs_dashes: bool = False  # npm keeps for itself the flags that come before a `--`

    @property
    def text(self) -> str:
        return self.script[self.words[0][0] : self.words[-1][1]]

    @property
    def part(self) -> tuple[int, int] | None:
        """Which shard it runs, from 1, and of how many; (0, 0) where only a run can tell."""
        if not (flagged := by_flags(self.runner, [self.script[a:b] for a, b in self.words])):
            return None
        sharding, index, total = flagged
        if not re.fullmatch(r"\d{1,6}/\d{1,6}", f"{index}/{total}"):
            return 0, 0
        return int(index or 0) + 1 - self.tool(sharding.splitter).first_index, int(total)

    @property
    def unsplit(self) -> str:
        return self._text_without(SHARD_FLAGS)

    @property
    def serial(self) -> str:
        return self._text_without((*_ONE_WORKER_FLAGS, *_WORKER_FLAGS[self.runner]))

    def _text_without(self, flags: Sequence[str]) -> str:
        text = spliced(self.script[: self.words[-1][1]], self.without(flags))[self.words[0][0] :]
        return " ".join(word for word in text.split() if word not in ("--", "\\"))

    def flags(self, names: Sequence[str]) -> Iterator[Flag]:
        for index in range(1, len(self.words)):
            (start, end), before = self.words[index], self.words[index - 1][1]
            word = self.script[start:end]
            name = word[:2] if re.fullmatch(r"-[a-z](\d+|auto)", word) else word.partition("=")[0]
            if name not in names:
                continue
            if name != word:
                start += len(name) + (1 if word[len(name)] == "=" else 0)
            elif name not in _ONE_WORKER_FLAGS and index + 1 < len(self.words):
                start, end = self.words[index + 1]
            yield Flag(name, self.script[start:end], before, start, end)

    def appended(self, flags: str) -> Splice:
        end = self.words[-1][1]
        return Splice(end, end, f" -- {flags}" if self.needs_dashes else f" {flags}")

    def without(self, names: Sequence[str]) -> list[Splice]:
        return [Splice(flag.start, flag.end, "") for flag in self.flags(names)]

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
        return [*self.without(_ONE_WORKER_FLAGS), self.appended(f"{names[0]}={count}")]


def runner_calls(script: str, folder: WorkingDir, tree: Tree) -> list[RunnerCall]:
    found = (_runner_call(call, script, tree) for call in calls((script,), folder)[0])
    return list(filter(None, found))


def workers_of(commands: Sequence[str]) -> int | None:
    """How many tests the commands run at once, where a flag gives that as a number."""
    for call in chain(*calls(tuple(commands), WorkingDir())):
        runner, arguments = runner_of(call), " ".join(call.pytest_arguments or call.words)
        names = _WORKER_FLAGS.get(runner or "", ())
        for name in ("--maxWorkers", "--workers") if runner in PACKAGE_MANAGERS else names:
            if given := re.search(rf"(?:^| ){name}[ =]?(\d{{1,4}})(?: |$)", arguments):
                return int(given[1]) or 1
    return None


def _runner_call(call: Call, script: str, tree: Tree) -> RunnerCall | None:
    """None unless flags that are added to its words reach a runner that is known here."""
    runner, texts = runner_of(call), [script[start:end] for start, end in call.spans]
    names = list(map(program_name, texts))
    if runner not in names or call.program == "xargs" or _RUNS_NO_TEST & set(texts):
        return None
    first = names.index(runner)
    last = texts.index("--", first) if "--" in texts[first:] else len(texts)
    if runner in PACKAGE_MANAGERS:
        behind = _runner_of_package_script(call, tree)
        # npm and Yarn 1 swallow a `--`. pnpm hands it on, and a runner reads no flag after it.
        own = call.spans[first:] if runner in ("npm", "yarn") else call.spans[first:last]
        needs_dashes = runner == "npm" and last == len(texts)
        return RunnerCall(behind, script, own, call, needs_dashes) if behind else None
    launcher = " ".join(takewhile(lambda word: program_name(word) != runner, call.words))
    if launcher and (_TAKES_ITS_NAME.search(launcher) or not _LAUNCHES.search(launcher)):
        return None
    return RunnerCall(runner, script, call.spans[first:last], call) if runner in _TOOLS else None


def scripts_of(call: Call, tree: Tree) -> list[str]:
    """What the repository says that it runs: a package's scripts, or the files that it names."""
    if call.program in PACKAGE_MANAGERS:
        return [each for hook in ("pre", "", "post") if (each := _package_script(call, tree, hook))]
    files = () if call.only_prepares else filter(_SCRIPT.fullmatch, call.words)
    return list(filter(None, (text_of(tree, call.folder.resolve(file)) for file in files)))


def text_of(tree: Tree, path: str) -> str:
    """Blank for a file that the repository lacks, or that cannot be read."""
    try:
        return tree.read(path) if not path.startswith(("..", "/")) and tree.has(path) else ""
    except ExplorerError:
        return ""


def _package_script(call: Call, tree: Tree, hook: str = "") -> str:
    """That of `npm test` or `yarn run e2e`."""
    names = [word for word in call.words[1:3] if word not in ("run", "run-script")]
    if re.search(r" (-ws?|--workspaces?|--prefix|--filter|--cwd)\b", " ".join(call.words)):
        return ""
    try:
        package = json.loads(text_of(tree, call.folder.resolve("package.json")))
        return str(package["scripts"][hook + names[0]])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def _runner_of_package_script(call: Call, tree: Tree) -> str | None:
    """If the script's only runner ends it."""
    if any(word.partition("=")[0] == "--shard" for word in call.words):
        return "jest"  # or another that takes the same flag
    inner = calls((_package_script(call, tree),), call.folder)[0]
    if not inner or any(map(suite_runner, inner[:-1])):
        return None
    runner = runner_of(inner[-1])
    takes_flags = "--" not in inner[-1].words and not by_flags(runner, inner[-1].words)
    return runner if takes_flags and runner in ("jest", "vitest", "playwright") else None
