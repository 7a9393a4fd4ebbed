import itertools
import random
import subprocess
import sys

import pytest

from explorer.definitions.reach import Reach, share_kept
from explorer.definitions.shell import WorkingDir
from explorer.definitions.targets import targets
from explorer.definitions.trees import Folder

UNSURE = "cannot tell"


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("pytest a/test_x.py", "pytest -v -s ./a/", []),
        ("pytest a/test_x.py", "cd .. && X=1 python -m pytest tests/a", []),
        ("pytest a/test_x.py", "cd a; pytest", []),
        ("pytest a/test_x.py", "(cd b && pytest y) && pytest a/test_x.py", []),
        ("pytest a/test_x.py", "pytest a/test_*.py --shard-id=$$N --num-shards 2", []),
        ("pytest a/test_x.py", "find a -name 'test_*.py' | xargs -I{} pytest '{}'", []),
        ("pytest a/test_x.py", 'bash run.sh 30m "\npytest tests/a"', []),
        ("pytest a/test_x.py::T::t[1]", "pytest a/test_x.py::T", []),
        ("pytest a", "pytest a --ignore a/b\npytest a/b", []),
        ("pytest a", "pytest a -m slow; pytest a -m 'not slow'", []),
        ("pytest a -k eagle3", "pytest a -k 'Eagle or mtp'", []),
        ("pip install x\npytest a", "pytest a", []),
        ("pytest a/test_x.py", "pytest a/test_y.py", ["tests/a/test_x.py"]),
        ("pytest a", "pytest ab", ["tests/a"]),
        ("pytest a", "cd b\npytest a", ["tests/a"]),
        ("pytest a", "# pytest a\necho pytest a", ["tests/a"]),
        ("pytest a", "pytest a --collect-only", ["tests/a"]),
        ("pytest a", "pytest a --ignore=a/test_x.py", ["tests/a/test_x.py"]),
        ("pytest a/test_x.py", "pytest a --ignore-glob '*_x.py'", ["tests/a/test_x.py"]),
        ("pytest a.py", "pytest a.py --deselect a.py::t", ["tests/a.py::t"]),
        ("pytest a --ignore a/b\npytest a/b", "pytest a/b", ["tests/a"]),
        ("pytest a -m slow", "pytest a -m 'not slow'", ["tests/a -m slow"]),
        ("torchrun --nproc-per-node 2 a/x.py | grep ok", "pytest a", ["tests/a/x.py"]),
        ("pytest a", "pytest a/test_x.py", UNSURE),
        ("pytest a.py", "pytest a.py::t", UNSURE),
        ("pytest a", "pytest a -k fast", UNSURE),
        ("pytest a", "pytest a --ignore-glob '*_x.py'", UNSURE),
        ("pytest a.py --config=x.txt", "pytest a.py --config=y.txt", UNSURE),
        ("pytest a", "pytest $$FOLDER", UNSURE),
        ("pytest a", "bash run_all.sh", UNSURE),
        pytest.param("pytest a", "pytest b " * 5000, UNSURE, id="too long to read"),
        ("make check\npytest a", "pytest a", UNSURE),
    ],
)
def test_a_test_is_lost_only_where_that_is_sure(ci, define, step, old, new, lost):
    found = ci.diff(define(step("A", old)), define(step("A", new))).to_dict()
    assert found["lost_tests"] == ([] if lost == UNSURE else lost)
    assert bool(found["cannot_tell"]) == (lost == UNSURE)


def test_another_step_in_another_folder_keeps_a_test(ci, define, step):
    other = step("B", "pytest tests/a", working_dir="/vllm-workspace", device="h100")
    found = ci.diff(define(step("A", "pytest a/test_x.py"), other), define(other)).to_dict()
    assert found["lost_tests"] == []
    [loss] = found["coverage"]
    assert (loss["verdict"], loss["hardware"]) == ("lost_hardware", "gpu_1_queue")


def test_the_checkout_settles_a_folder_against_its_files(ci, define, step, write):
    old, new = define(step("A", "pytest a b")), define(step("A", "pytest a/test_x.py"))
    for top, name in itertools.product((old, new), ("test_x.py", "test_y.py", "conftest.py")):
        write(top / "tests/a" / name, "")
    write(old / "tests/b/test_z.py", "")
    found = ci.diff(old, new).to_dict()
    assert {loss["target"]: loss["verdict"] for loss in found["coverage"]} == {
        "tests/a/test_y.py": "lost",
        "tests/b": "deleted",
    }


def test_filters_compare_as_python_evaluates_them():
    rng = random.Random(3)

    def expression(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(["", "not "]) + rng.choice("abc")
        text = f"{expression(depth - 1)} {rng.choice(['and', 'or'])} {expression(depth - 1)}"
        return rng.choice(["{}", "({})", "not ({})"]).format(text)

    def picked(text):
        marks = itertools.product([False, True], repeat=3)
        return {row for row in marks if eval(text, dict(zip("abc", row, strict=True)))}

    for _ in range(300):
        old, *new = (expression(2) for _ in range(3))
        wanted, kept = picked(old), picked(new[0]) | picked(new[1])
        expected = "all" if wanted <= kept else "some" if wanted & kept else "none"
        assert share_kept(("", old), tuple(("", each) for each in new)) == expected


def test_what_is_said_to_be_kept_or_lost_agrees_with_pytest(write, tmp_path):
    for name in ("a/test_x.py", "a/test_y.py", "a/b/test_z.py", "c/test_w.py"):
        write(name, "def test_fast(): ...\ndef test_slow(): ...\n")
    choices = [
        *("", "a", "a/b c", "a/test_x.py", "a/test_x.py::test_fast", "a --ignore=a/b"),
        *("a -k slow", "a -k 'not slow'", "--ignore-glob=*_y.py", "a/b --ignore a"),
    ]
    script = """
import contextlib, io, pytest, shlex, sys
for choice in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        pytest.main(["--co", "-q", "--rootdir=.", *shlex.split(choice)])
    print(*(line for line in out.getvalue().splitlines() if "::" in line))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, *choices],
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    collected = dict(zip(choices, map(set, map(str.split, done.stdout.splitlines())), strict=True))
    sure = 0
    for old, new in itertools.product(choices, itertools.combinations(choices, 2)):
        read = [targets((f"pytest {choice}",), WorkingDir())[0] for choice in (old, *new)]
        reach = Reach(read[1] + read[2], Folder(tmp_path))
        gaps = [gap for target in read[0] for gap in reach.gaps(target)]
        missing = collected[old] - collected[new[0]] - collected[new[1]]
        if not gaps or not all(gap.uncertainty for gap in gaps):
            assert bool(gaps) == bool(missing), (old, new)
            sure += 1
    assert sure > 350


def test_a_script_that_runs_elsewhere_with_other_arguments_is_still_a_finding(ci, define, step):
    kept, gone = (f"python tests/eval.py --model {name}" for name in ("small", "large"))
    other = step("B", kept)
    found = ci.diff(
        define(step("A", "pytest a", gone), other), define(step("A", "pytest a"), other)
    )
    [loss] = found.to_dict()["coverage"]
    assert (loss["verdict"], loss["steps"]) == ("cannot_tell", ["a"])
    assert "--model large" in loss["detail"]
