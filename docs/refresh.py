"""Reruns the manual's examples on the demo and rewrites their output. Run: python docs/refresh.py

An example is a line `$ ci-explorer ... --demo` in a `console` block. It keeps as many lines of
output as it had, and `...` stands for the rest. To show more, add lines of any text and run this.
"""

import contextlib
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

import explorer
from explorer.cli import app

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PLAIN_TEXT = {"FORCE_COLOR": None, "TTY_COMPATIBLE": None}  # these turn styles on even in a pipe

CONSOLE_BLOCK = re.compile(r"^```console\n.*?^```", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(
    r"^\$ ci-explorer (?P<arguments>.*--demo.*)\n(?P<output>(?:(?!\$ |```).*\n)*)", re.MULTILINE
)


@contextlib.contextmanager
def example_folder(demo: explorer.Explorer) -> Iterator[None]:
    """Work in a scratch folder that has `data/`, with one demo in place of a new one a command."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(explorer, "demo", return_value=demo),
    ):
        shutil.copytree(ROOT / "data", "data")
        yield


def refreshed(text: str) -> str:
    """A page with the output that its examples give today."""
    return CONSOLE_BLOCK.sub(lambda block: EXAMPLE.sub(_rerun, block[0]), text)


def _rerun(example: re.Match[str]) -> str:
    command = f"$ ci-explorer {example['arguments']}"
    arguments = shlex.split(example["arguments"])
    ran = CliRunner().invoke(app, arguments, env=PLAIN_TEXT, catch_exceptions=False)
    if ran.exit_code != 0:
        raise RuntimeError(f"{command} exits with {ran.exit_code}: {ran.output}")
    count = len(example["output"].removesuffix("...\n").splitlines())
    lines = [line.rstrip() for line in ran.stdout.rstrip().splitlines()]
    if len(lines) > count:
        lines = [*lines[:count], "..."]
    return "\n".join([command, *lines, ""])


def main() -> None:
    pages = [Path(name).resolve() for name in sys.argv[1:]] or PAGES
    demo = explorer.demo()
    for page in pages:
        old = page.read_text(encoding="utf-8")
        with example_folder(demo):
            new = refreshed(old)
        if new != old:
            page.write_text(new, encoding="utf-8")
            print(f"Rewrote {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
