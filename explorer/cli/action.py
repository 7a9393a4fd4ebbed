"""The script of action.yml: sync, and on a pull request diff, comment and check the limits.

It exits with 1 where a limit is broken, and with 2 for a mistake.
"""

import json
import math
import os
import sys
from pathlib import Path

import explorer
from explorer import Explorer, ExplorerError, Result
from explorer.questions.comment.limits import DiffLimits
from explorer.questions.comment.revisions import MergeCommit
from explorer.render.markdown import escape
from explorer.render.words import one_line


def main() -> int:
    try:
        return _run()
    except ExplorerError as error:
        _annotate("error", str(error))
        return 2


def _run() -> int:
    limits = DiffLimits(
        _flag("fail-on-lost-tests"),
        _number("max-increase-per-month"),
        _number("max-increase-per-build"),
    )
    key, path = _input("key"), _input("path")
    repository = os.environ["GITHUB_REPOSITORY"]
    folder = Path(os.environ["RUNNER_TEMP"], "ci-explorer", key)
    store = folder / "store" / "ci-explorer.duckdb"
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if "pull_request" not in event:
        _sync(explorer.open(store), repository)
        return 0

    number = event["pull_request"]["number"]
    url = f"{os.environ['GITHUB_SERVER_URL']}/{repository}"
    merge = MergeCommit.fetch(url, number, os.environ["GITHUB_TOKEN"], folder / "repository")
    if not merge.changes(path):
        headline = f"This pull request changes nothing in {path}."
        print(headline)
        _output("headline", headline)
        _comment(explorer.open(store), repository, number, escape(headline), update_only=True)
        return 0

    ci = explorer.open(store, prices=_prices(merge, folder))
    try:
        caveats = _sync(ci, repository)
    except ExplorerError as error:
        caveats = [f"The history is not up to date. {error}"]
        _annotate("warning", caveats[0])
    diff = ci.diff(
        f"{merge.old}:{path}",
        f"{merge.new}:{path}",
        repository=merge.repository,
        pipeline=_input("pipeline") or None,
    )
    broken = limits.broken_by(diff.to_dict())
    _output("headline", diff.headline)
    _output("json", diff.save(folder / "diff.json"))
    _output("card", diff.save(folder / "card.png"))
    _comment(ci, repository, number, _body(diff, broken, caveats))
    for cause in broken:
        _annotate("error", cause)
    return 1 if broken else 0


def _sync(ci: Explorer, repository: str) -> list[str]:
    """Gives what a reader of the comment should know of the history."""
    most = _number("max-builds")
    _output("store-changed", "true")  # first, since a sync that fails keeps what it has fetched
    synced = ci.sync(
        _input("service"),
        _input("target") or repository,
        since=_input("since") or None,
        max_builds=None if most is None else int(most),
    )
    print(one_line(synced.headline))
    told = synced.to_dict()
    if not told["builds"]:
        _output("store-changed", "false")
    for warning in told["warnings"]:
        _annotate("warning", warning)
    return [f"From the sync: {warning}" for warning in told["warnings"]]


def _prices(merge: MergeCommit, folder: Path) -> Path | None:
    """The base branch's, so that a pull request cannot set the prices that it is held to."""
    if not (path := _input("prices")):
        return None
    copy = folder / "prices.toml"
    copy.write_bytes(merge.base_file(path))
    return copy


def _body(diff: Result, broken: list[str], caveats: list[str]) -> str:
    headline, _, rest = diff.markdown().partition("\n\n")
    failures = [f"> **This fails the check.** {escape(cause)}" for cause in broken]
    warnings = [f"> **Warning:** {escape(caveat)}" for caveat in caveats]
    return "\n\n".join([headline, *failures, *warnings, rest])


def _comment(
    ci: Explorer, repository: str, number: int, body: str, *, update_only: bool = False
) -> None:
    posted = ci.comment(
        "github", repository, pr=number, body=body, key=_input("key"), update_only=update_only
    )
    print(one_line(posted.headline))
    told = posted.to_dict()
    _output("comment-url", told["url"] or "")
    for warning in told["warnings"]:
        _annotate("warning", warning)


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _flag(name: str) -> bool:
    if _input(name).lower() not in ("true", "false", ""):
        raise ExplorerError(f'The input {name} must be true or false; got "{_input(name)}".')
    return _input(name).lower() == "true"


def _number(name: str) -> float | None:
    if not (text := _input(name)):
        return None
    try:
        number = float(text.removeprefix("$"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ExplorerError(f'The input {name} must be a number; got "{text}".')
    return number


def _output(name: str, value: object) -> None:
    """On one line, so that a name in it cannot set another output."""
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.write(f"{name}={one_line(str(value))}\n")


def _annotate(level: str, message: str) -> None:
    print(f"::{level} title=CI Explorer::{one_line(message).replace('%', '%25')}")


if __name__ == "__main__":
    sys.exit(main())
