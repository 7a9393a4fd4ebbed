"""A step's commands as the programs that they call, each with its folder and variables."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

MAX_NESTING = 3
MAX_COMMAND = 20_000  # characters; a longer command is not read

Span = tuple[int, int]

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TOKEN = re.compile(
    r"""\#[^\n]*|(?P<operator>[;&|()\n]+)|(?P<redirect>\d*[<>]+&?[ \t]*[^\s;&|()]*)"""
    r"""|(?P<word>(?:\$\(\([^()]*\)\)|\$\([^()]*\)|\$\{\{[^{}]*\}\}"""
    r"""|[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")++)|(?P<stray>\S)""",
    re.DOTALL,
)
_PYTEST = ("pytest", "py.test")
_PREFIXES = frozenset(("if", "then", "else", "elif", "do", "{", "!", "time", "env", "sudo", "exec"))
_NO_TESTS = frozenset((
    "export", "unset", "set", "echo", "printf", "pip", "pip3", "apt", "apt-get", "mkdir", "rm",
    "cp", "mv", "ln", "ls", "cat", "chmod", "touch", "sleep", "true", "false", "exit", "grep",
    "tee", "git", "curl", "wget", "nvidia-smi", "fi", "done", "for", "}", "[", "[[", "test",
    "command", "source", ".", "pwd", "find", "sed", "buildkite-agent", ":",
))  # fmt: skip
_NESTED = re.compile(r"\b(?:pytest|torchrun|bash)\s")


@dataclass(frozen=True)
class WorkingDir:
    path: str = ""  # from the repository's top
    checkout: str = ""  # the absolute path of that top, where the dialect fixes it
    from_top: tuple[str, ...] = ()  # folders that mean the top's own, where `path` is only usual

    def resolve(self, typed: str) -> str:
        """A path that was typed here, as the repository has it. It may end in a test's id."""
        file, separator, test = typed.partition("::")
        start = "" if file.removeprefix("./").split("/")[0] in self.from_top else self.path
        top = self.checkout or "."
        joined = posixpath.normpath(posixpath.join(top, start, file))
        return f"{joined}/".removeprefix(f"{top}/").rstrip("/") + separator + test

    def enter(self, typed: str) -> "WorkingDir":
        return WorkingDir(self.resolve(typed), self.checkout)


@dataclass(frozen=True)
class Call:
    """One simple command, less what only sets the scene for it, such as `sudo` or `timeout 5m`."""

    words: tuple[str, ...]
    folder: WorkingDir
    variables: Mapping[str, str] = field(default_factory=dict)  # those that the step has set
    previous: tuple[str, ...] = ()  # the command before it, which may be piped into it
    spans: Sequence[Span] = ()  # of the words in its script, unless it is inside a wrapper's
    is_read: bool = True  # if not, `words` is a whole script that could not be taken apart

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def only_prepares(self) -> bool:
        """Whether it surely runs no test."""
        is_install = bool({"pip", "install"} & set(self.words[1:3]))
        return self.is_read and (self.program in _NO_TESTS or is_install)

    @property
    def pytest_arguments(self) -> tuple[str, ...] | None:
        """None if it does not run pytest."""
        for index, word in enumerate((self.program, *self.words[1:])):
            if word in _PYTEST:
                return self.words[index + 1 :]
        return None


@lru_cache(maxsize=8192)
def calls(commands: tuple[str, ...], folder: WorkingDir) -> tuple[tuple[Call, ...], ...]:
    """The calls of each command. A `cd` or an `export` lasts into the commands after it."""
    shell = _Shell(folder)
    return tuple(tuple(shell.run(command)) for command in commands)


class _Simple(NamedTuple):
    """One simple command, as it is written."""

    operator: str  # before it
    words: list[str]
    spans: list[Span]


def _split(script: str) -> list[_Simple] | None:
    """None if it cannot be read."""
    if len(script) > MAX_COMMAND:
        return None
    found = [_Simple("", [], [])]
    for token in _TOKEN.finditer(script.replace("\\\n", "  ")):
        if token["stray"]:
            return None
        if token["operator"]:
            found.append(_Simple(token[0], [], []))
        elif word := token["word"]:
            is_quoted = any(quote in word for quote in "'\"\\") and "$(" not in word
            try:
                found[-1].words.extend(shlex.split(word) if is_quoted else [word])
            except ValueError:  # a lone quote inside ${{ }}
                return None
            found[-1].spans.append(token.span())
    return found


def program_name(word: str) -> str:
    """Without its folder and its version."""
    name = posixpath.basename(word).partition("@")[0].removeprefix("cargo-")
    return "pytest" if name == "py.test" else name


def first_word(script: str) -> str:
    """After any variables that it sets."""
    found = _split(script)
    return next(dropwhile(_ASSIGNMENT.match, found[0].words), "") if found else ""


@dataclass
class _Shell:
    folder: WorkingDir
    variables: Mapping[str, str] = field(default_factory=dict)
    depth: int = 0
    saved: list[WorkingDir] = field(default_factory=list)  # by pushd, or by a subshell

    def run(self, script: str) -> Iterator[Call]:
        commands = _split(script)
        if commands is None:
            yield Call((script,), self.folder, is_read=False)
            return
        previous: tuple[str, ...] = ()
        for operator, written, spans in commands:
            self._operator(operator)
            start = _program_index(written)
            words = tuple(written[start:])
            if not words or words[0] == "export":
                self.variables = {**self.variables, **_assignments(written)}
                continue
            variables = {**self.variables, **_assignments(written[:start])}
            own = () if self.depth else spans
            yield from self._simple(Call(words, self.folder, variables, previous, own))
            previous = words

    def _operator(self, operator: str) -> None:
        for character in operator:
            if character == "(":
                self.saved.append(self.folder)
            elif character == ")" and self.saved:
                self.folder = self.saved.pop()

    def _simple(self, call: Call) -> Iterator[Call]:
        if call.program == "pushd":
            self.saved.append(self.folder)
        if call.program in ("cd", "pushd"):
            self.folder = self.folder.enter(call.words[-1])
        elif call.program == "popd" and self.saved:
            self.folder = self.saved.pop()
        elif scripts := self._wrapped(call):
            for script in scripts:
                inner = replace(self, variables=call.variables, depth=self.depth + 1, saved=[])
                yield from inner.run(script)
        else:
            yield call

    def _wrapped(self, call: Call) -> list[str]:
        """The scripts that a wrapper, such as `bash -c`, is given to run."""
        if self.depth >= MAX_NESTING or call.only_prepares or call.pytest_arguments is not None:
            return []
        return [word for word in call.words[1:] if _NESTED.search(word)]


def _assignments(words: list[str]) -> dict[str, str]:
    pairs = (word.partition("=") for word in words if _ASSIGNMENT.match(word))
    return {name: value for name, _, value in pairs}


def _program_index(words: list[str]) -> int:
    start = 0
    while start < len(words):
        if words[start] in _PREFIXES or _ASSIGNMENT.match(words[start]):
            start += 1
        elif words[start] == "timeout" or words[start : start + 2] == ["uv", "run"]:
            start += 2
        else:
            break
    return start
