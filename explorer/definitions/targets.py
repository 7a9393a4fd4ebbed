"""What a step's commands test, as far as their text says."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal

from explorer.definitions.sharding import suite_runner
from explorer.definitions.shell import Call, WorkingDir, calls

Parts = tuple[str, ...]

_PYTHON = re.compile(r"python[\d.]*|torchrun|coverage")
_SHELL_TEST = re.compile(r"(?=.*test)\S*\.sh")
_SHARD_FLAG = re.compile(r" --(?:shard|partition)[= ](?:\$\{\{[^{}]*\}\}|\S)+")
_SELECTING = ("-k", "-m", "--ignore", "--ignore-glob", "--deselect")
_HARMLESS_VALUES = frozenset((
    "-c", "-n", "-o", "-p", "-r", "-W", "--basetemp", "--capture", "--color", "--cov",
    "--cov-report", "--dist", "--durations", "--import-mode", "--junit-xml", "--junitxml",
    "--log-level", "--log-cli-level", "--maxfail", "--numprocesses", "--reruns", "--rootdir",
    "--tb", "--timeout", "--timeout-method", "--shard-id", "--num-shards", "--splits", "--group",
    "--ci-plan", "--ci-shard", "--ci-record", "--durations-path", "--splitting-algorithm",
))  # fmt: skip
_HARMLESS_FLAGS = re.compile(
    r"-[vsxql]+|-[nrpW]\S+|--(verbose|quiet|exitfirst|forked|showlocals|disable-warnings"
    r"|strict-markers|no-header|full-trace|cache-clear)"
)


@dataclass(frozen=True)
class Target:
    """A folder, file or test that pytest runs; a script; another runner's `suite`; or a command
    that is not understood."""

    kind: Literal["pytest", "script", "suite", "opaque"]
    path: str  # from the repository's top, with any node id; or else the command
    ignored: tuple[str, ...] = ()  # below `path`
    ignored_globs: tuple[str, ...] = ()
    keywords: str = ""  # -k
    markers: str = ""  # -m
    options: tuple[str, ...] = ()  # the project's own, which may choose tests too
    arguments: tuple[str, ...] = ()  # a script's, but for those that only a run can tell
    runner: str = ""  # a suite's, with the folder that it runs in

    @cached_property
    def parts(self) -> Parts:
        return parts_of(self.path)

    def __str__(self) -> str:
        filters = (("-m", self.markers), ("-k", self.keywords))
        chosen = [f"{flag} {shlex.quote(text)}" for flag, text in filters if text]
        return " ".join([self.path or ".", *chosen, *self.options])


@lru_cache(maxsize=65_536)
def parts_of(path: str) -> Parts:
    """Folders, file, class, function, parameters: one is inside another if it starts with it."""
    file, _, node = path.partition("::")
    name, bracket, parameters = node.partition("[")
    inner = [f"::{part}" for part in name.split("::") if part]
    if bracket:
        inner.append(f"::[{parameters}")
    return (*filter(None, file.split("/")), *inner)


def inside(path: str, others: Iterable[str]) -> tuple[str, ...]:
    """Those that are a part of it, in order."""
    own = parts_of(path)
    return tuple(sorted({each for each in others if parts_of(each)[: len(own)] == own} - {path}))


@lru_cache(maxsize=8192)
def targets(commands: tuple[str, ...], folder: WorkingDir) -> tuple[tuple[Target, ...], ...]:
    """The targets of each command."""
    return tuple(tuple(chain(*map(_of_call, each))) for each in calls(commands, folder))


def _of_call(call: Call) -> Iterable[Target]:
    arguments = call.pytest_arguments
    if call.only_prepares:
        return []
    if not call.is_read:
        return [_opaque(call.words)]
    if runner := suite_runner(call):
        return [_suite(call, runner)]
    if arguments is None:
        return [_script(call)]
    return _found(call, arguments) if call.program == "xargs" else _pytest(call, arguments)


def _suite(call: Call, runner: str) -> Target:
    """Which shard it runs makes no difference to what all the shards do."""
    command = _SHARD_FLAG.sub("", " ".join(call.words)).removesuffix(" --")
    where = f" in {call.folder.path}" if call.folder.path not in ("", ".") else ""
    return Target("suite", command + where, runner=runner + where)


def _script(call: Call) -> Target:
    program, words = call.program, call.words
    if _PYTHON.fullmatch(program):
        file = next((word for word in words[1:] if word.endswith(".py")), "")
    else:
        files = words[1:] if program in ("bash", "sh") else words
        file = next((word for word in files if not word.startswith("-")), "")
        is_test = _SHELL_TEST.fullmatch(file) and "install" not in file
        file = file if is_test else ""
    path = call.folder.resolve(file)
    if not file or "$" in path:
        return _opaque(words)
    given = _SHARD_FLAG.sub("", " " + shlex.join(words[words.index(file) + 1 :]))
    return Target("script", path, arguments=() if "$" in given else tuple(given.split()))


def _found(call: Call, arguments: Sequence[str]) -> Iterable[Target]:
    """`find FOLDER -name 'test_*.py' | xargs pytest`."""
    find, words = call.previous, call.words
    rest, name = " ".join(find[2:]), r"(?:-not|!) -name (\S+)"
    if find[:1] != ("find",) or not re.fullmatch(
        rf"(-maxdepth 1 )?(-type f )?-name test_\*\.py( {name})*( -print0)?", rest
    ):
        return [_opaque([*find, "|", *words])]
    path = posixpath.join(find[1], "test_*.py") if "-maxdepth" in find else find[1]
    left_out = [f"--ignore-glob=*/{file}" for file in re.findall(name, rest)]
    return _pytest(call, [path, *left_out, *(word for word in arguments if word != "{}")])


def _pytest(call: Call, arguments: Sequence[str]) -> Iterator[Target]:
    paths, given, options = _arguments(arguments)
    chosen = [*paths, call.folder.path, *chain(*given.values())]
    if any(re.search(r"[$`{]|^@", text) for text in chosen):
        yield _opaque(call.words)
        return
    if {"--collect-only", "--co", "--help", "--version"} & set(options):
        return
    # A node id to deselect starts at pytest's root, which may be this folder or the top.
    ignored = {call.folder.resolve(path) for path in given["--ignore"] + given["--deselect"]}
    ignored.update(given["--deselect"])
    globs = (g if g[:1] == "*" else call.folder.resolve(g) for g in given["--ignore-glob"])
    ignored_globs, own = tuple(sorted(globs)), tuple(sorted(options))
    keywords, markers = ("".join(given[flag][-1:]) for flag in ("-k", "-m"))  # the last counts
    for path in map(call.folder.resolve, paths or ["."]):
        yield Target("pytest", path, inside(path, ignored), ignored_globs, keywords, markers, own)


def _arguments(arguments: Sequence[str]) -> tuple[list[str], dict[str, list[str]], list[str]]:
    """pytest's paths, the values of its options that select tests, and options unknown here."""
    paths, options = list[str](), list[str]()
    given: dict[str, list[str]] = {name: [] for name in _SELECTING}
    pending = list(reversed(arguments))
    while pending:
        word = pending.pop()
        name, equals, value = word.partition("=")
        if word[:2] in ("-k", "-m") and len(word) > 2:
            name, equals, value = word[:2], "=", word[2:].removeprefix("=")
        elif re.fullmatch("-[vsxq]+[km]", word):
            name = f"-{word[-1]}"
        if not word.startswith("-"):
            paths.append(word)
        elif name in given or name in _HARMLESS_VALUES:
            if not equals and pending and not pending[-1].startswith("-"):
                value = pending.pop()
            given.get(name, []).append(value)
        elif word != "--" and not _HARMLESS_FLAGS.fullmatch(word):
            # Only its look can say whether the next word is this option's value or a path.
            following = pending[-1] if pending and not equals else "-"
            is_path = ".py" in following or (not paths and (len(pending) == 1 or "/" in following))
            options.append(word if following[:1] == "-" or is_path else f"{word}={pending.pop()}")
    return paths, given, options


def _opaque(words: Sequence[str]) -> Target:
    return Target("opaque", " ".join(" ".join(words).split()))
