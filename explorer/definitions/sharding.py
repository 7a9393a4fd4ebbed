"""How a step's commands divide its tests among its parallel jobs, as far as their text says."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

from explorer.definitions.shell import Call, WorkingDir, calls, program_name

_RUNNERS = ("jest", "vitest", "mocha", "rspec", "unittest", "ctest")
# These run tests only when they are given the word beside them.
_SUBCOMMANDS = ("nextest run", "playwright test", "go test", "cargo test", "dotnet test")
PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_PYTEST_LAUNCHERS = ("pytest", "python", "python3", "xargs", "torchrun")
# Options whose value, even a computed one, chooses no tests: reports, workers and limits.
_CHOOSES_NOTHING = re.compile(
    r"(--(junit-?xml|html|cov-report|report-log|alluredir|coverageDirectory|ci-record|basetemp"
    r"|log-file|output(File|-junit)?|numprocesses|workers|maxWorkers|timeout)|-n|-coverprofile)\b"
)
MAY_TEST = re.compile(r"(?<![a-z])(?:(?:py|unit|run)?test|specs?\b|e2e|check\b|[tn]ox\b)", re.I)


@dataclass(frozen=True)
class Sharding:
    """`none`: each job runs all the tests. `unknown`: a script may divide them, or may not."""

    kind: Literal["split", "none", "unknown"]
    tool: str | None = None
    splitter: str | None = None  # ours that does what the tool does
    unit: str | None = None
    is_exact: bool = True  # if not, ours is as uneven as the tool but picks other tests
    total: int | None = None  # the number of shards, where the command spells it out
    command: str = ""  # the one that does not split, or that may not


_PYTEST_SHARD = Sharding("split", "pytest-shard", "hash", "test")
_OUR_PLUGIN = Sharding("split", "a CI Explorer plan", "optimal", "test")
_PYTEST_SPLIT = {"duration_based_chunks": "chunks", "least_duration": "longest-first"}
# Jest and Vitest sort files by a hash of their paths, and give each shard as many.
_BY_FILE_HASH = Sharding("split", "--shard", "hash", "file", is_exact=False)
# Playwright keeps files whole by default, and its order of tests may not be the report's.
_PLAYWRIGHT = Sharding("split", "Playwright", "contiguous", "file", is_exact=False)
# nextest hashes with another function than pytest-shard, and `count` starts anew in each binary.
_NEXTEST = {
    "hash": Sharding("split", "nextest", "hash", "test", is_exact=False),
    "count": Sharding("split", "nextest", "round-robin", "test", is_exact=False),
    "slice": Sharding("split", "nextest", "round-robin", "test"),
}


def sharding_of(
    commands: tuple[str, ...], folder: WorkingDir, env: Mapping[str, Any], shard_variable: str
) -> Sharding:
    """`shard_variable` is what tells a job its number. A split step's `command` is one that
    every job repeats."""
    found: dict[str, list[Sharding]] = {"split": [], "none": [], "unknown": []}
    is_steered = False  # something that is not understood here reads the job's number
    for call in chain(*calls(commands, folder)):
        variables = {name: str(value) for name, value in {**env, **call.variables}.items()}
        reads_number = _reads(call, variables, shard_variable)
        if call.only_prepares:
            is_steered |= reads_number
            continue
        sharding = _of_call(call, variables.get("PYTEST_ADDOPTS", ""), reads_number=reads_number)
        found[sharding.kind].append(sharding)
        is_steered |= reads_number and sharding.kind == "unknown"
    split, plain, unknown = found.values()
    if split:
        return replace(split[0], command=plain[0].command) if plain and not is_steered else split[0]
    may_test = [each for each in unknown if MAY_TEST.search(each.command)]
    if plain and not may_test and not is_steered:
        return plain[0]
    suspects = may_test or unknown or plain
    return Sharding("unknown", command=suspects[0].command if suspects else "")


def suite_runner(call: Call) -> str | None:
    """The runner, pytest apart, if the call surely runs tests: `cargo test`, `npm test`."""
    runner = runner_of(call)
    if runner in PACKAGE_MANAGERS:
        scripts = [word for word in call.words[1:] if word[:1] != "-" and word != "run"]
        return runner if scripts and re.fullmatch(r"test([:_-].+)?", scripts[0]) else None
    return None if runner == "pytest" or "--no-run" in call.words else runner


def runs_tests(call: Call) -> bool:
    """Whether it surely does."""
    is_wrapped = re.match(r"(tox|nox|make \S*test\b)", " ".join(call.words)) is not None
    is_pytest = call.pytest_arguments is not None and call.program in _PYTEST_LAUNCHERS
    return not call.only_prepares and (is_wrapped or is_pytest or bool(suite_runner(call)))


def _of_call(call: Call, pytest_options: str, *, reads_number: bool) -> Sharding:
    text, arguments, runner = " ".join(call.words), list(call.words), runner_of(call)
    if runner == "pytest":
        arguments = [*pytest_options.split(), *arguments]
    if flagged := by_flags(runner, arguments):
        sharding, index, total = flagged
        count = int(total) if re.fullmatch(r"\d{1,9}", total) else None
        if index is not None and index.isdigit():  # every job would run that one shard
            return Sharding("none", total=count, command=text)
        return replace(sharding, total=count)
    is_open = call.program == "xargs" or any(map(_is_computed, choosing(arguments)))
    if runner in (None, *PACKAGE_MANAGERS) or is_open or reads_number:
        return Sharding("unknown", command=text)
    return Sharding("none", command=text)


def runner_of(call: Call) -> str | None:
    """The test runner that is called, or the package manager that runs a script."""
    if not call.is_read or call.only_prepares:
        return None
    if call.pytest_arguments is not None:
        return "pytest"
    if call.program in ("make", "just"):  # a target may be named after a runner
        return None
    names = [program_name(word) for word in call.words if word[:1] != "+"]  # cargo +nightly test
    if names[:2] == ["npm", "run"]:  # as may a script
        return "npm"
    for index, (name, following) in enumerate(zip(names, [*names[1:], ""], strict=False)):
        is_program = index < 4 or names[index - 1] in ("npx", "bunx")  # as in a container
        if is_program and (name in _RUNNERS or f"{name} {following}" in _SUBCOMMANDS):
            return name
    return call.program if call.program in PACKAGE_MANAGERS else None


def by_flags(runner: str | None, words: Sequence[str]) -> tuple[Sharding, str | None, str] | None:
    """The tool that the flags belong to, with the shard's number and the total as written."""
    if runner == "pytest":
        return _by_pytest_flags(words)
    if runner == "nextest" and (partition := _value(words, "--partition")):
        kind, _, fraction = partition.partition(":")
        index, _, total = fraction.rpartition("/")
        return (_NEXTEST[kind], index, total) if kind in _NEXTEST else None
    if not (shard := _value(words, "--shard")):
        return None
    index, _, total = shard.rpartition("/")
    if runner == "playwright":
        unit = "test" if "--fully-parallel" in words else "file"
        return replace(_PLAYWRIGHT, unit=unit), index, total
    if runner in ("jest", "vitest"):
        return replace(_BY_FILE_HASH, tool=runner.capitalize()), index, total
    return (_BY_FILE_HASH, index, total) if runner in PACKAGE_MANAGERS else None


def _by_pytest_flags(words: Sequence[str]) -> tuple[Sharding, str | None, str] | None:
    if _value(words, "--ci-plan"):
        shard = _value(words, "--ci-shard")  # without it the plugin asks the CI service
        index, _, total = (shard or "").partition("/")
        return _OUR_PLUGIN, index or None, total
    if shards := _value(words, "--num-shards"):
        return _PYTEST_SHARD, _value(words, "--shard-id") or "0", shards
    if splits := _value(words, "--splits"):
        algorithm = _value(words, "--splitting-algorithm") or "duration_based_chunks"
        if algorithm in _PYTEST_SPLIT:
            sharding = Sharding("split", "pytest-split", _PYTEST_SPLIT[algorithm], "test")
            return sharding, _value(words, "--group") or "1", splits
    return None


def _value(words: Sequence[str], flag: str) -> str | None:
    """The last that is given, as `--flag value` or `--flag=value`."""
    value = None
    for word, following in zip(words, [*words[1:], None], strict=True):
        if word == flag:
            value = following
        elif word.startswith(f"{flag}="):
            value = word.removeprefix(f"{flag}=")
    return value.strip("\"'") if value else None


def choosing(words: Sequence[str]) -> Iterator[str]:
    """The words that may choose tests."""
    for before, word in zip(["", *words], words, strict=False):
        is_value = _CHOOSES_NOTHING.fullmatch(before)
        if not is_value and not _CHOOSES_NOTHING.match(word):
            yield word


def _is_computed(word: str) -> bool:
    return "$" in word.replace("$(nproc)", "").rstrip("$") or "`" in word or word.startswith("@")


def _reads(call: Call, variables: Mapping[str, str], shard_variable: str) -> bool:
    """Whether the job's number reaches the call, as an argument or in a variable of the step."""
    if call.program in ("echo", "printf", "buildkite-agent", "mv", "cp", "mkdir", "tee"):
        return False
    words = [*choosing(call.words), *variables.values()]
    return bool(shard_variable) and any(shard_variable in word for word in words)
