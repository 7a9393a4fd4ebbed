"""What a step's commands test, as far as their text says."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

WORKSPACE = "/vllm-workspace"  # where vLLM's image keeps the repository
DEFAULT_DIR = "tests"  # and where its steps start
MAX_NESTING = 3
MAX_COMMAND = 20_000  # characters; a longer command is not read

Parts = tuple[str, ...]

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TOKEN = re.compile(
    r"""\#[^\n]*|(?P<operator>[;&|()\n]+)|(?P<redirect>\d*[<>]+&?[ \t]*[^\s;&|()]*)"""
    r"""|(?P<word>(?:\$\([^()]*\)|[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")++)|(?P<stray>\S)""",
    re.DOTALL,
)
_PYTEST = ("pytest", "py.test")
_PYTHON = re.compile(r"python[\d.]*|torchrun|coverage")
_PREFIXES = frozenset(("if", "then", "else", "elif", "do", "{", "!", "time", "env", "sudo", "exec"))
_NO_TESTS = frozenset((
    "export", "unset", "set", "echo", "printf", "pip", "pip3", "apt", "apt-get", "mkdir", "rm",
    "cp", "mv", "ln", "ls", "cat", "chmod", "touch", "sleep", "true", "false", "exit", "grep",
    "tee", "git", "curl", "wget", "nvidia-smi", "fi", "done", "for", "}", "[", "[[", "test",
    "command", "source", ".", "pwd", "find", "sed", "buildkite-agent", ":",
))  # fmt: skip
_NESTED = re.compile(r"\b(?:pytest|torchrun|bash)\s")
_SHELL_TEST = re.compile(r"(?=.*test)\S*\.sh")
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
    """A folder, file or test that pytest runs; a script; or a command that is not understood."""

    kind: Literal["pytest", "script", "opaque"]
    path: str  # from the repository's top, with any node id; or the opaque command
    ignored: tuple[str, ...] = ()  # below `path`
    ignored_globs: tuple[str, ...] = ()
    keywords: str = ""  # -k
    marks: str = ""  # -m
    options: tuple[str, ...] = ()  # the project's own, which may choose tests too

    @cached_property
    def parts(self) -> Parts:
        return parts_of(self.path)

    def __str__(self) -> str:
        filters = (("-m", self.marks), ("-k", self.keywords))
        chosen = [f"{flag} {shlex.quote(text)}" for flag, text in filters if text]
        return " ".join([self.path or ".", *chosen, *self.options])


@lru_cache(maxsize=65_536)
def parts_of(path: str) -> Parts:
    """Folders, file, class, function, parameters: one is inside another if it starts with it."""
    file, _, node = path.partition("::")
    name, bracket, parameters = node.partition("[")
    inner = [f"::{part}" for part in name.split("::") if part]
    return tuple(filter(None, (*file.split("/"), *inner, bracket and f"::[{parameters}")))


def from_top(folder: str | None, path: str) -> str:
    """`path`, typed in `folder`, as the repository has it."""
    file, separator, node = path.partition("::")
    if folder is None:  # a step that names no folder may well start at the top
        first = file.removeprefix("./").split("/")[0]
        folder = "" if first in (DEFAULT_DIR, ".buildkite") else DEFAULT_DIR
    joined = posixpath.normpath(posixpath.join(WORKSPACE, folder, file))
    return f"{joined}/".removeprefix(f"{WORKSPACE}/").rstrip("/") + separator + node


@lru_cache(maxsize=8192)
def targets(commands: tuple[str, ...], folder: str | None) -> tuple[tuple[Target, ...], ...]:
    """The targets of each command. A `cd` lasts into the commands after it."""
    shell = _Shell(folder)
    return tuple(tuple(shell.run(command)) for command in commands)


def split(script: str) -> list[list[str] | str] | None:
    """The words of each simple command, and the operators between; None if it cannot be read."""
    if len(script) > MAX_COMMAND:
        return None
    pieces: list[list[str] | str] = [[]]
    for token in _TOKEN.finditer(script.replace("\\\n", " ")):
        if token["stray"]:
            return None
        if token["operator"]:
            pieces += [token[0], []]
        elif word := token["word"]:
            is_quoted = any(mark in word for mark in "'\"\\") and "$(" not in word
            pieces[-1] += shlex.split(word) if is_quoted else [word]  # type: ignore[operator]
    return pieces


class _Shell:
    def __init__(self, folder: str | None, depth: int = 0) -> None:
        self.folder, self.depth = folder, depth
        self.saved: list[str | None] = []  # by pushd, or by a subshell

    def run(self, script: str) -> Iterator[Target]:
        pieces = split(script)
        if pieces is None:
            yield _opaque([script])
        piped: list[str] = []
        for piece in pieces or ():
            if isinstance(piece, str):
                for mark in piece:
                    if mark == "(":
                        self.saved.append(self.folder)
                    elif mark == ")" and self.saved:
                        self.folder = self.saved.pop()
            elif words := _program(piece):
                yield from self._simple(words, piped)
                piped = words

    def _simple(self, words: list[str], piped: list[str]) -> Iterator[Target]:
        program = posixpath.basename(words[0])
        if program in ("cd", "pushd"):
            self.saved += [self.folder] * (program == "pushd")
            self.folder = from_top(self.folder, words[-1])
        elif program == "popd" and self.saved:
            self.folder = self.saved.pop()
        elif program in _NO_TESTS or {"pip", "install"} & set(words[1:3]):
            return
        elif starts := [i for i, word in enumerate([program, *words[1:]]) if word in _PYTEST]:
            arguments = words[starts[0] + 1 :]
            if program == "xargs":
                yield from self._found(piped, [a for a in arguments if a != "{}"], words)
            else:
                yield from self._pytest(arguments, words)
        elif self.depth < MAX_NESTING and (inner := [w for w in words[1:] if _NESTED.search(w)]):
            for script in inner:  # a wrapper that runs the commands given to it
                yield from _Shell(self.folder, self.depth + 1).run(script)
        else:
            yield self._script(program, words)

    def _script(self, program: str, words: list[str]) -> Target:
        if _PYTHON.fullmatch(program):
            file = next((word for word in words[1:] if word.endswith(".py")), "")
        else:
            files = words[1:] if program in ("bash", "sh") else words
            file = next((word for word in files if not word.startswith("-")), "")
            is_test = _SHELL_TEST.fullmatch(file) and "install" not in file
            file = file if is_test else ""
        path = from_top(self.folder, file)
        return Target("script", path) if file and "$" not in path else _opaque(words)

    def _found(self, find: list[str], arguments: list[str], words: list[str]) -> Iterator[Target]:
        """`find FOLDER -name 'test_*.py' | xargs pytest`."""
        rest, name = " ".join(find[2:]), r"(?:-not|!) -name (\S+)"
        if find[:1] != ["find"] or not re.fullmatch(
            rf"(-maxdepth 1 )?(-type f )?-name test_\*\.py( {name})*( -print0)?", rest
        ):
            yield _opaque([*find, "|", *words])
            return
        path = posixpath.join(find[1], "test_*.py") if "-maxdepth" in find else find[1]
        left_out = [f"--ignore-glob=*/{file}" for file in re.findall(name, rest)]
        yield from self._pytest([path, *left_out, *arguments], words)

    def _pytest(self, arguments: list[str], words: list[str]) -> Iterator[Target]:
        paths, given, options = _arguments(arguments)
        chosen = [
            *paths,
            self.folder or "",
            *(value for values in given.values() for value in values),
        ]
        if any(re.search(r"[$`{]|^@", text) for text in chosen):
            yield _opaque(words)
            return
        if {"--collect-only", "--co", "--help", "--version"} & set(options):
            return
        # A node id to deselect starts at pytest's root, which may be this folder or the top.
        ignored = {from_top(self.folder, path) for path in given["--ignore"] + given["--deselect"]}
        ignored.update(given["--deselect"])
        globs = (g if g[:1] == "*" else from_top(self.folder, g) for g in given["--ignore-glob"])
        base = Target(
            "pytest",
            "",
            ignored_globs=tuple(sorted(globs)),
            keywords="".join(given["-k"][-1:]),
            marks="".join(given["-m"][-1:]),
            options=tuple(sorted(options)),
        )
        for path in paths or ["."]:
            path = from_top(self.folder, path)
            own = parts_of(path)
            below = [i for i in ignored if i != path and parts_of(i)[: len(own)] == own]
            yield replace(base, path=path, ignored=tuple(sorted(below)))


def _program(words: list[str]) -> list[str]:
    """The command, less what only sets the scene for it."""
    start = 0
    while start < len(words):
        if words[start] in _PREFIXES or ASSIGNMENT.match(words[start]):
            start += 1
        elif words[start] == "timeout" or words[start : start + 2] == ["uv", "run"]:
            start += 2
        else:
            break
    return words[start:]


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
