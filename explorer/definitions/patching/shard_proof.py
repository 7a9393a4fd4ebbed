"""The proof that new shards run each test once, and repeat nothing that must not be repeated."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from explorer.core.changes import AUTOMATIC_SPLITTER, NO_SPLITTER
from explorer.core.groups import grouped
from explorer.definitions.behaviour import Act, Behaviour
from explorer.definitions.patching.reading import NOT_DONE, Pair
from explorer.definitions.runner_calls import RunnerCall, scripts_of, text_of
from explorer.definitions.sharding import MAY_TEST, choosing, runs_tests
from explorer.definitions.shell import Call
from explorer.definitions.trees import Tree

# What comes before the tests sets them up. What follows may count on all of them having passed,
# so it is repeated only if it is known to check, build or tidy within its own job.
_LOCAL_COMMAND = re.compile(
    r"(?:^|[ :/])(coverage|codecov|nyc|\w*lint|ruff|flake8|mypy|pyright|black|isort|prettier|tsc"
    r"|type-?check|format|fmt|clippy|audit|bandit|pre-commit|build|docs?|sphinx-build|mkdocs"
    r"|down|ps|logs|stop|p?kill|tar|zip|tail|head|jq|awk|wc|sort|du|df)(?:$|[ :])"
)
_LOCAL_ACTION = re.compile(r"actions/(upload-artifact|cache|checkout)|codecov/|[\w-]+/setup-")
_MAY_BE_LABELLED = re.compile(r"artifact|cache|codecov|coveralls|setup-")
_NAMES_A_REPORT = re.compile(r"COVERAGE|JUNIT|OUTPUT|REPORT")
_RERUNS = {"--lf", "--last-failed", "--onlyFailures"}
_COVERAGE_SETTINGS = re.compile(
    r"pyproject\.toml|setup\.cfg|(tox|pytest)\.ini|\.coveragerc|package\.json"
    r"|(jest|vitest|vite)\.config\.\w+"
)
_FLOOR = re.compile(r"cov.*--fail-under|cov-fail-under|fail_under|coverageThreshold|thresholds\b")
_APART = "Give that a job of its own"
_TOO_EARLY = f"after a part of the tests. {_APART}"
_MEASURES = re.compile(r"--cov|coverage (run|report)|collectCoverage\W+true|enabled: true")


def shard_flaws(pair: Pair, tree: Tree) -> Iterator[str]:
    edit, old, new, count = pair.edit, pair.before, pair.after, len(pair.after.jobs)
    if edit.splitter == AUTOMATIC_SPLITTER:
        if not new.splits_itself:
            yield NOT_DONE
        return
    if count != edit.shards:
        yield f"it would run as {count} jobs"
    if not new.splits_itself:
        for each in _steered(old, tree, pair.old.shard_variable):
            yield f"{each} takes the shard's number, and may count on how many there are"
    is_trusted, is_split = new.splits_itself or edit.splitter == NO_SPLITTER, False
    olds, news = _by_position(old), _by_position(new)
    for position in sorted({*olds, *news}):
        was, now = olds.get(position, []), news.get(position, [])
        title = f'"{(was or now)[0].title}"'
        if not (was and now) or (len(was) < len(old.jobs) and len(was) != len(now)):
            yield f"{title} would run in {len(now)} of its jobs, and not {len(was)}"
        if len(now) not in (count, len(was)):
            yield f"{title} would run in only {len(now)} of its jobs"
        if not was[0].uploads and _wording(was[0], tree) != _wording(now[0], tree):
            yield f"{title} would change"
        if not is_trusted:
            yield from _tests_not_once(was, now, tree)
        is_split |= any(call.part for call in now[0].runner_calls(tree))
    if count > 1 and not (is_split or is_trusted):
        yield "nothing would split its tests"
    if count != len(old.jobs):
        is_new = len(old.jobs) == 1 and not is_trusted
        yield from _repeats(new if count > len(old.jobs) else old, tree, is_new=is_new)


def _by_position(step: Behaviour) -> dict[int, list[Act]]:
    """What its shards make of each command or action that is written for it."""
    return grouped((act.position, act) for act in step.acts)


def _wording(act: Act, tree: Tree) -> list[str]:
    """Without shard flags, and without numbers, which may be a shard's."""
    script = act.script
    for call in act.runner_calls(tree):
        script = script.replace(call.text, call.unsplit)
    return re.sub(r"\d+|\\\n", "", script).split()


def _steered(old: Behaviour, tree: Tree, shard_variable: str) -> Iterator[str]:
    """What else than a shard flag is given a shard's number, and cannot follow a new count."""
    texts = "\n".join(act.text for act in old.acts)
    for _, acts in sorted(_by_position(old).items()):
        variables = _differing([act.env for act in acts])
        for name in variables:
            if name != shard_variable and not re.search(rf"\${{?{re.escape(name)}\b", texts):
                yield f"the variable {name}"
        is_unknown_action = not (acts[0].folder or _MAY_BE_LABELLED.search(acts[0].title))
        if is_unknown_action and len({act.text for act in acts}) > 1:
            yield f'"{acts[0].title}"'
        runners = [{each.call.words: each for each in act.runner_calls(tree)} for act in acts]
        for calls in zip(*(act.calls for act in acts), strict=False):
            first, runner = calls[0], runners[0].get(calls[0].words)
            if _is_local(first) and first.program not in ("[", "[[", "test", "case"):
                continue
            chosen = {
                (_chosen(own.get(call.words) or call), call.folder)
                for call, own in zip(calls, runners, strict=True)
            }
            may_test = not runner and MAY_TEST.search(" ".join(first.words))
            may_read = any(may_test or name in str(scripts_of(first, tree)) for name in variables)
            if len(chosen) > 1 or may_read or _differing([call.variables for call in calls]):
                yield _quoted(first)


def _differing(envs: Sequence[Mapping[str, str]]) -> list[str]:
    """The variables that are not the same in all, less those that name a report."""
    names = (name for name in envs[0] if not _NAMES_A_REPORT.search(name))
    return [name for name in names if len({env.get(name) for env in envs}) > 1]


def _chosen(call: RunnerCall | Call) -> tuple[str, ...]:
    """The words that may choose its tests, but for shard flags."""
    return tuple(choosing(call.unsplit.split())) if isinstance(call, RunnerCall) else call.words


def _tests_not_once(was: Sequence[Act], now: Sequence[Act], tree: Tree) -> Iterator[str]:
    olds, news = (zip(*(a.runner_calls(tree) for a in acts), strict=False) for acts in (was, now))
    for old, new in zip(olds, news, strict=False):
        if new[0].part and _RERUNS & set(new[0].call.words):
            yield f"{_quoted(old[0].call)} would run only a part of its shard's failures again"
        was_repeated = len(old) > 1 and not old[0].part and not new[0].part
        if not was_repeated and not _runs_each_test_once(new):
            yield f'the shards would not run each test of "{old[0].unsplit[:60]}" exactly once'


def _runs_each_test_once(calls: Sequence[RunnerCall]) -> bool:
    parts = sorted(call.part or (1, 1) for call in calls)
    return parts == [(index + 1, len(calls)) for index in range(len(calls))]


def _repeats(step: Behaviour, tree: Tree, *, is_new: bool) -> Iterator[str]:
    if step.once_only and is_new:
        yield step.once_only
    is_after_tests = False
    for act in step.jobs[-1].acts:
        if sum(each.position == act.position for each in step.acts) == 1:
            continue
        if act.has_side_effect(tree):
            yield f'every shard would run "{act.title}", which has a side effect. {_APART}'
        if not is_new:
            continue
        if is_after_tests and not act.folder and not _LOCAL_ACTION.match(act.title):
            yield f'every shard would repeat "{act.title}" {_TOO_EARLY}'
        split = {call.call.words for call in act.runner_calls(tree)}
        for call in act.calls:
            if call.words in split:
                is_after_tests = True
            elif runs_tests(call):
                yield f"every shard would repeat the tests of {_quoted(call)}. {_APART}"
            elif is_after_tests and not _is_local(call):
                yield f"every shard would repeat {_quoted(call)} {_TOO_EARLY}"
    if is_new and (where := _coverage_floor(step.jobs[0].acts, tree)):
        yield f"no shard alone would reach the coverage floor in {where}. Check it in a later job"


def _is_local(call: Call) -> bool:
    start = " ".join(call.words[:5])
    return call.is_read and (call.only_prepares or bool(_LOCAL_COMMAND.search(start)))


def _quoted(call: Call) -> str:
    return '"' + " ".join(" ".join(call.words).split())[:60] + '"'


def _coverage_floor(acts: Sequence[Act], tree: Tree) -> str:
    """Where one is set, if the job measures coverage."""
    texts = {"its commands": "\n".join(t for a in acts for t in (a.text, *a.env.values()))}
    folders = {"", *(call.call.folder.path for act in acts for call in act.runner_calls(tree))}
    for folder in sorted(each for each in folders if not each.startswith(("..", "/"))):
        for path in tree.within("" if folder == "." else folder):
            if _COVERAGE_SETTINGS.fullmatch(posixpath.basename(path)):
                texts[path] = text_of(tree, path)
    if not any(map(_MEASURES.search, texts.values())):
        return ""
    return next((where for where, text in texts.items() if _FLOOR.search(text)), "")
