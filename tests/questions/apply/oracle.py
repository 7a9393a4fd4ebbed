"""A small GitHub Actions of its own, which shares no code with the product.

It runs a workflow on one event, and says what happened. Each test folder has TESTS tests.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from itertools import product
from typing import NamedTuple

import yaml

TESTS = 12

parsed = cache(lambda text: yaml.load(text, yaml.CSafeLoader))


class Event(NamedTuple):
    name: str
    ref: str = "refs/heads/main"
    file: str = "src/a.js"
    draft: bool = False


@dataclass
class Run:
    work: Counter = field(default_factory=Counter)  # of (folder, version, test) and (effect,)
    runners: dict = field(default_factory=dict)  # by (folder, version)
    shards: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    cancellable: set = field(default_factory=set)  # the groups that a newer run would cancel


def _python(token):
    word = token[0]
    if word[0] == "'" or word[0].isdigit() or word == "!=":
        return word
    signs = {"&&": " and ", "||": " or ", "!": " not ", "true": "True", "false": "False"}
    return signs.get(word) or (f"{word}" if word.endswith("(") else f"read({word!r})")


@cache
def _compiled(source):
    code = re.sub(r"'[^']*'|&&|\|\||!=?|\d+|[a-z][\w.-]*\(?", _python, source)
    return compile(code.strip(), "expression", "eval")


def evaluate(source, context):
    def read(path):
        value = context
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    calls = {"always": lambda: True, "failure": lambda: False, "cancelled": lambda: False}
    return eval(_compiled(str(source)), {"read": read, **calls})


def fill(value, context):
    if not isinstance(value, str):
        return value
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context)), value)


def holds(condition, context):
    return condition is None or evaluate(re.sub(r"^\$\{\{|\}\}$", "", condition), context)


def listed(value):
    return value if isinstance(value, list) else [value] if value else []


def starts(on, event):
    on = on if isinstance(on, dict) else dict.fromkeys(listed(on))
    if event.name not in on:
        return False
    filters = on[event.name] if isinstance(on[event.name], dict) else {}
    _, kind, name = event.ref.split("/", 2)
    if event.name == "push" and {"branches", "tags"} & filters.keys():
        patterns = filters.get("tags" if kind == "tags" else "branches", [])
        if not any(fnmatch(name, each) for each in patterns):
            return False
    if kind == "tags":
        return True
    is_wanted = any(fnmatch(event.file, each) for each in filters.get("paths", ["*"]))
    return is_wanted and not any(fnmatch(event.file, e) for e in filters.get("paths-ignore", []))


def cells(job, context):
    matrix = dict(job.get("strategy", {}).get("matrix", {}))
    include, exclude = matrix.pop("include", []), matrix.pop("exclude", [])
    if not matrix and not include:
        return [{}]
    found = [dict(zip(matrix, each, strict=True)) for each in product(*matrix.values()) if matrix]
    for entry in exclude:
        found = [c for c in found if any(c[n] != fill(v, context) for n, v in entry.items())]
    added = []
    for entry in include:
        fitting = [c for c in found if all(c[n] == v for n, v in entry.items() if n in matrix)]
        for cell in fitting:
            cell.update(entry)
        added += [] if fitting else [entry]
    return found + added


def run(text, event):
    top, result = parsed(text), Run()
    if not starts(top[True], event):
        return result
    pull = {"draft": event.draft, "number": 7} if event.name == "pull_request" else None
    _, kind, name = event.ref.split("/", 2)
    github = {"event_name": event.name, "ref": event.ref, "ref_name": name, "run_id": "unique"}
    github |= {"ref_type": "tag" if kind == "tags" else "branch", "workflow": "ci"}
    github["event"] = {"pull_request": pull, "repository": {"default_branch": "main"}}
    done, groups, uploads, pending = {}, Counter(), {}, dict(top["jobs"])
    while pending:
        name = next(n for n, job in pending.items() if {*listed(job.get("needs"))} <= done.keys())
        job = pending.pop(name)
        needs = {each: done[each] for each in listed(job.get("needs"))}
        above = {each for need in needs for each in (need, *done[need]["above"])}
        context = {"github": github, "needs": needs}
        anyway = re.search(r"always|failure|cancelled", job.get("if", ""))
        runs = (anyway or all(done[e]["ran"] for e in above)) and holds(job.get("if"), context)
        done[name] = {"ran": bool(runs), "above": above, "outputs": {}}
        for index, cell in enumerate(cells(job, context) if runs else []):
            inner = context | {"matrix": cell, "strategy": {"job-index": index}}
            for scope in (scope["concurrency"] for scope in (top, job) if "concurrency" in scope):
                group = fill(scope["group"], inner)
                groups[group] += scope is job.get("concurrency")
                if (
                    "unique" not in group
                    and fill(str(scope["cancel-in-progress"]), inner) == "True"
                ):
                    result.cancellable.add(name)
            _steps(job, inner, event, result, uploads, done[name] | {"name": name})
    result.faults += [f"shared group {group}" for group, count in groups.items() if count > 1]
    return result


def _steps(job, context, event, result, uploads, own):
    for step in (inner for each in job["steps"] for inner in each.get("parallel", [each])):
        if not holds(step.get("if"), context):
            continue
        command, uses = fill(step.get("run", ""), context), step.get("uses", "")
        given = {name: fill(value, context) for name, value in step.get("with", {}).items()}
        if tests := re.fullmatch(r"npx jest (\w+) --env=(\w+)(?: --shard=(\d+)/(\d+))?", command):
            what, index, total = tests.group(1, 2), int(tests[3] or 1), int(tests[4] or 1)
            result.work.update((*what, n) for n in range(TESTS) if n % total == index - 1)
            result.runners[what] = fill(job["runs-on"], context)
            result.shards[what] += 1
        elif command.startswith(("npm publish", "once")):
            result.work[command,] += 1
        elif "upload" in uses:
            result.faults += [f"second {given['name']}"] * (given["name"] in uploads)
            uploads[given["name"]] = own["name"]
        elif "download" in uses and uploads.get(given["name"]) not in own["above"]:
            result.faults.append(f"no {given['name']}")
        elif "paths-filter" in uses:
            patterns = parsed(given["filters"])["changed"]
            fits = [fnmatch(event.file, p.lstrip("!")) != (p[0] == "!") for p in patterns]
            changed = all(fits) if "predicate-quantifier" in given else any(fits)
            own["outputs"][step["id"]] = str(changed).lower()
