"""The script of action.yml: sync, and on a pull request diff, comment and check the limits.

It exits with 1 where a limit is broken, and with 2 for a mistake.
"""

import base64
import json
import math
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import explorer
from explorer import Explorer, ExplorerError, Result
from explorer.core.programs import output_of
from explorer.questions.comment import summary_instead
from explorer.questions.sync import PartlySyncedError
from explorer.render import markdown
from explorer.render.markdown import escape
from explorer.render.words import listed, money, one_line, plural

# GitHub's token has 1,000 requests an hour for all of a repository's workflows.
BUILDS_PER_RUN = 300
BUILDS_PER_PUSH = 50  # to a pull request, once there is a store
WARNINGS_IN_SIGHT = 3


@dataclass(frozen=True)
class DiffLimits:
    fail_on_lost_tests: bool = False
    increase_per_month_usd: float | None = None
    increase_per_build_usd: float | None = None

    def broken_by(self, diff: dict[str, Any], *, has_gaps: bool = False) -> list[str]:
        """A sentence for each limit that the diff's JSON breaks, or cannot be held against.

        With `has_gaps`, the history lacks builds that nothing has counted, so its month is low.
        """
        broken = []
        if self.fail_on_lost_tests and (lost := diff["lost_tests"]):
            broken.append(f"{plural(len(lost), 'test target')} would not run: {listed(lost)}.")
        limits = (
            ("cost_per_month_usd", "a month", self.increase_per_month_usd),
            ("cost_usd", "a build", self.increase_per_build_usd),
        )
        for key, period, limit in limits:
            if limit is not None and (cause := _over(diff, key, period, limit, has_gaps)):
                broken.append(cause)
        return broken


def _over(diff: dict[str, Any], key: str, period: str, limit: float, has_gaps: bool) -> str | None:
    before, after = diff["before"] or {}, diff["after"] or {}
    unchecked = f"The limit of {money(limit)} more {period} cannot be checked"
    if before.get(key) is None or after.get(key) is None:
        is_changed = any(diff[kind] for kind in ("added", "removed", "changed", "settings"))
        return f"{unchecked}: the history gives no cost." if is_changed else None
    if (increase := after[key] - before[key]) > limit + 1e-9:
        return f"The cost rises by {money(increase)} {period}, over the limit of {money(limit)}."
    if has_gaps and increase > 0 and key == "cost_per_month_usd":
        return f"{unchecked}: the history lacks some of the month's builds. Run this again."
    if (unpriced := after["unpriced_seconds"] - before["unpriced_seconds"]) >= 1:
        return (
            f"{unchecked}: a build spends {math.ceil(unpriced / 60):,} min more on unpriced queues."
        )
    # A step with no history is left out of the figures, and is not free for that.
    unknown = [
        row["label"]
        for row in diff["rows"]
        if row["key"] in diff["added"]
        and row["key"] not in diff["not_triggered"]
        and (row["after"] or {}).get("machine_seconds") is None
    ]
    return f"{unchecked}: nothing is known of {listed(unknown)}." if unknown else None


@dataclass(frozen=True)
class MergeCommit:
    """What GitHub would merge: `new`, whose first parent `old` is the base branch.

    Its files are never checked out, so none of them can run.
    """

    repository: Path
    old: str
    new: str

    @classmethod
    def fetch(cls, url: str, ref: str, token: str, folder: Path) -> "MergeCommit":
        folder.mkdir(parents=True, exist_ok=True)
        _git(folder, "init", "--quiet")
        # In the environment, the token is in no command line and no file.
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{url}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
            "GIT_TERMINAL_PROMPT": "0",
        }
        try:
            _git(folder, "fetch", "--quiet", "--no-tags", "--depth=2", url, ref, env=settings)
        except ExplorerError as error:
            raise ExplorerError(
                f"Cannot fetch the merge commit {ref}. A pull request with conflicts has none, and "
                f"the token needs `contents: read`. {error}"
            ) from None
        old, new = _git(folder, "rev-parse", "FETCH_HEAD^1", "FETCH_HEAD").decode().split()
        return cls(folder, old, new)

    def changes(self, path: str) -> bool:
        """Whether any file at or below `path` differs."""
        return bool(_git(self.repository, "diff-tree", "-r", self.old, self.new, "--", path))

    def base_file(self, path: str) -> bytes:
        return _git(self.repository, "cat-file", "blob", f"{self.old}:{path}")


def _git(folder: Path, *arguments: str, env: dict[str, str] | None = None) -> bytes:
    return output_of("git", *arguments, folder=folder, env=env)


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
        _sync(explorer.open(store), repository, BUILDS_PER_RUN)
        return 0

    number = event["pull_request"]["number"]
    url = f"{os.environ['GITHUB_SERVER_URL']}/{repository}"
    # A re-run must judge the commit that it began with. For this event, that is the base branch.
    is_target = os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"
    ref = (not is_target and os.environ.get("GITHUB_SHA")) or f"refs/pull/{number}/merge"
    merge = MergeCommit.fetch(url, ref, os.environ["GITHUB_TOKEN"], folder / "repository")
    if not merge.changes(path):
        headline = f"This pull request changes nothing in {path}."
        print(headline)
        _output("headline", headline)
        _comment(explorer.open(store), repository, number, escape(headline), update_only=True)
        return 0

    ci = explorer.open(store, prices=_prices(merge, folder))
    try:
        has_gaps = _sync(ci, repository, BUILDS_PER_PUSH if store.exists() else BUILDS_PER_RUN)
        caveats = ["The history lacks some of the month's builds."] if has_gaps else []
    except ExplorerError as error:
        has_gaps = isinstance(error, PartlySyncedError)
        caveats = [f"The history is not up to date. {error}"]
        _annotate("warning", caveats[0])
    diff = ci.diff(
        f"{merge.old}:{path}",
        f"{merge.new}:{path}",
        repository=merge.repository,
        pipeline=_input("pipeline") or None,
    )
    broken = limits.broken_by(diff.to_dict(), has_gaps=has_gaps)
    _output("headline", diff.headline)
    _output("json", diff.save(folder / "diff.json"))
    _output("card", diff.save(folder / "card.png"))
    _comment(ci, repository, number, _body(diff, broken, caveats))
    for cause in broken:
        _annotate("error", cause)
    return 1 if broken else 0


def _sync(ci: Explorer, repository: str, on_github: int) -> bool:
    """Gives whether it left builds that nothing has counted."""
    service, most = _input("service"), _number("max-builds")
    if most is None and service == "github":
        most = on_github
    _output("store-changed", "true")  # first, since a sync that fails keeps what it has fetched
    synced = ci.sync(
        service,
        _input("target") or repository,
        since=_input("since") or None,
        max_builds=None if most is None else int(most),
    )
    _tell(synced)
    if not synced.builds:
        _output("store-changed", "false")
    return synced.has_more and synced.builds > 0 and not synced.sampled_from


def _tell(result: Result[Any]) -> None:
    print(one_line(result.headline))
    for warning in result.warnings:
        _annotate("warning", warning)


def _prices(merge: MergeCommit, folder: Path) -> Path | None:
    """The base branch's, so that a pull request cannot set the prices that it is held to."""
    if not (path := _input("prices")):
        return None
    copy = folder / "prices.toml"
    copy.write_bytes(merge.base_file(path))
    return copy


def _body(diff: Result[Any], broken: list[str], caveats: list[str]) -> str:
    """Short: the chart is left to the card, and the lesser warnings are folded with the notes."""
    view = diff.view
    warnings = [*caveats, *view.warnings]
    room = max(1, WARNINGS_IN_SIGHT - len(broken))
    notes = [*warnings[room:], *view.notes]
    short = replace(view, warnings=warnings[:room], notes=notes, bar_chart=None)
    headline, _, rest = markdown.render(short).partition("\n\n")
    failures = [f"> **This fails the check.** {escape(cause)}" for cause in broken]
    return "\n\n".join([headline, *failures, rest])


def _comment(
    ci: Explorer, repository: str, number: int, body: str, *, update_only: bool = False
) -> None:
    """A comment that cannot be posted is no fault of the pull request."""
    try:
        posted = ci.comment(
            "github", repository, pr=number, body=body, key=_input("key"), update_only=update_only
        )
    except ExplorerError as error:
        posted = summary_instead(body, repository, error)
    _tell(posted)
    _output("comment-url", posted.url or "")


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
