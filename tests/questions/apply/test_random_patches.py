"""Random scenarios on generated workflows, run before and after by an oracle."""

import random
from collections import Counter
from functools import partial

import pytest
import yaml

from explorer import Scenario
from tests.questions.apply import oracle
from tests.questions.apply.oracle import Event

CASES = 25  # for each seed
PULL = "refs/pull/7/merge"
OCCASIONS = {
    Event("pull_request", PULL): "pull_request",
    Event("pull_request", PULL, draft=True): "pull_request",
    Event("pull_request", PULL, "docs/a.md"): "pull_request",
    Event("push"): "default_branch",
    Event("push", file="docs/a.md"): "default_branch",
    Event("push", "refs/heads/feature"): "other_branch",
    Event("push", "refs/tags/v1"): None,
    Event("schedule"): "nightly",
}
CONDITIONS = ["github.event_name == 'push'", "github.ref == 'refs/heads/main'", "always()"]


def generated_job(draw, name, earlier):
    job, matrix, command = {"runs-on": "small"}, {}, f"npx jest {name} --env=a"
    if needs := draw.sample(sorted(earlier), min(len(earlier), draw.randint(0, 2))):
        job["needs"] = needs
    if draw.random() < 0.25:
        job["if"] = draw.choice(CONDITIONS)
    kind = draw.choice(["plain", "plain", "axis", "include"])
    if kind != "plain":
        command = command.replace("=a", "=${{ matrix.v }}")
        matrix = {"v": ["a", "b"]}
    if kind == "include":
        matrix = {"include": [{"v": v, "os": "small"} for v in "ab"]}
        job["runs-on"] = "${{ matrix.os }}"
    elif draw.random() < 0.4:
        matrix["shard"] = [1, 2, 3]
        total = draw.choice(["3", "${{ matrix.total }}"])
        matrix |= {} if total == "3" else draw.choice([{"total": [3]}, {"include": [{"total": 3}]}])
        command += f" --shard=${{{{ matrix.shard }}}}/{total}"
    cell = "".join(
        f"-${{{{ matrix.{axis} }}}}" for axis in ("v", "shard") if axis in str(matrix).split("'")
    )
    steps = [{"run": command}]
    if draw.random() < 0.15:
        steps = [{"parallel": steps}]
    if "shard" in matrix and draw.random() < 0.4:
        steps.append({"run": f"once {name}", "if": f"matrix.shard == {draw.randint(1, 3)}"})
    if draw.random() < 0.12:
        steps.append({"run": f"npm publish {name}"})
    if draw.random() < 0.4:
        steps.append({"uses": "actions/upload-artifact@v4", "with": {"name": name + cell}})
    for need in needs:
        if "upload" in str(earlier[need]) and "if" not in job and draw.random() < 0.5:
            wanted = earlier[need]["steps"][-1]["with"]["name"]
            wanted = wanted.replace("${{ matrix.v }}", "b").replace("${{ matrix.shard }}", "3")
            steps.insert(0, {"uses": "actions/download-artifact@v4", "with": {"name": wanted}})
    if draw.random() < 0.15:
        job["concurrency"] = {
            "group": f"{name}{cell}-${{{{ github.ref }}}}",
            "cancel-in-progress": True,
        }
    return job | ({"strategy": {"matrix": matrix}} if matrix else {}) | {"steps": steps}


def generated_workflow(draw):
    jobs = {}
    for name in ("one", "two", "three", "four"):
        jobs[name] = generated_job(draw, name, jobs)
    on = draw.choice(
        [["push", "pull_request"], {"pull_request": None, "push": {"branches": ["main"]}}]
    )
    dump = partial(yaml.dump, Dumper=yaml.CSafeDumper, width=999)
    text = dump({"jobs": jobs}, sort_keys=False, default_flow_style=draw.choice([False, None]))
    return f"on: {dump(on, default_flow_style=True)}{text}", jobs


def generated_change(draw, jobs):
    """Its keys, and the folder and versions whose tests it is about."""
    name, other = draw.sample(sorted(jobs), 2)
    keys = draw.choice([
        {"shards": 2}, {"shards": 4}, {"shards": 1}, {"queue": "big"}, {"remove": True},
        {"remove": True, "on": "pull_request"}, {"queue": "big", "on": "push"}, {"needs": []},
        {"skip_drafts": True}, {"skip_duplicates": True}, {"cancel_superseded": True},
        {"paths": ["src/**"]}, {"paths_ignore": ["docs/**"]}, {"only_on": ["default_branch"]},
        {"only_on": ["pull_request", "nightly"]}, {"merge": [name, other], "into": "both"},
    ])  # fmt: skip
    is_gate = not keys.keys() & {"shards", "queue", "remove", "needs", "merge"}
    if "merge" in keys or (is_gate and draw.random() < 0.4):
        return keys, set(jobs), "ab"
    if "matrix.v" in str(jobs[name]["steps"]) and draw.random() < 0.5:
        return keys | {"step": f"{name} (b*"}, {name}, "b"
    return keys | {"step": name}, {name}, "ab"


def stops(keys, event):
    occasion = OCCASIONS[event]
    return any([
        keys.get("remove") and keys.get("on") in (None, event.name),
        keys.get("skip_drafts") and event.draft,
        keys.get("skip_duplicates") and occasion == "other_branch",
        keys.keys() & {"paths", "paths_ignore"} and event.file == "docs/a.md",
        "only_on" in keys and occasion and occasion not in keys["only_on"],
    ])  # fmt: skip


def check(old, new, keys, names, versions, event):
    before, after = oracle.run(old, event), oracle.run(new, event)
    assert not set(after.faults) - set(before.faults)
    may_start = OCCASIONS[event] in keys.get("only_on", ())
    for what in before.work | after.work:
        was, now = before.work[what], after.work[what]
        if len(what) == 1:  # a side effect, once for each cell
            is_stopped = what[0].split()[-1] in names and stops(keys, event)
            assert now == was or (is_stopped and now < was) or (may_start and "once" in what[0])
        elif what[0] in names and what[1] in versions and stops(keys, event):
            assert now == 0
        else:
            assert now == was or (may_start and now == 1)
    for what in before.runners.keys() & after.runners:
        is_asked = what[0] in names and what[1] in versions and keys.get("on") in (None, event.name)
        asked = keys if is_asked else {}
        assert after.runners[what] == asked.get("queue", before.runners[what])
        assert after.shards[what] == asked.get("shards", before.shards[what])
    if "cancel_superseded" in keys:
        newly = after.cancellable - before.cancellable
        assert not newly or OCCASIONS[event] in ("pull_request", "other_branch")
        assert not any((f"npm publish {name}",) in after.work for name in newly)
        if event.name == "pull_request":
            assert {name for name, _ in after.runners} & names <= after.cancellable
    if may_start and "step" in keys and event.name == "schedule":
        assert any(what[0] in names for what in after.runners)


@pytest.mark.parametrize("seed", range(4))
def test_a_patch_does_what_the_scenario_says_and_nothing_else(ci, write, seed):
    outcomes = Counter()
    for case in range(CASES):
        draw = random.Random(f"{seed} {case}")
        old, jobs = generated_workflow(draw)
        keys, names, versions = generated_change(draw, jobs)
        path = write(".github/workflows/ci.yml", old)
        result = ci.apply(Scenario().change(**keys), path, write=True)
        new, is_left = path.read_text(), not all(each["patched"] for each in result.by_hand)
        outcomes[is_left] += 1
        assert new == old or not is_left
        for event in () if is_left else OCCASIONS:
            try:
                check(old, new, keys, names, versions, event)
            except AssertionError as error:
                raise AssertionError(f"{keys} on {event}:\n{old}\n{result.patch}") from error
    assert outcomes[False] > outcomes[True]
