import random
import shutil
import subprocess

import pytest
import yaml

from explorer import ExplorerError
from explorer.core.bundled import DATA
from explorer.definitions.yaml_nodes import Loader


@pytest.mark.parametrize(
    ("fields", "queue"),
    [
        ({}, "gpu_1_queue"),
        ({"num_devices": 2}, "gpu_4_queue"),
        ({"device": "h100", "num_devices": 4}, "mithril-h100-pool"),
        ({"device": "H200"}, "H200"),
        ({"device": "mi300_2"}, "amd_mi300_2"),
        ({"device": "intel_cpu"}, "intel-cpu"),
    ],
)
def test_the_device_gives_the_queue(define, step, rows, fields, queue):
    assert rows(define(step("A", **fields)))["a"]["queue"] == queue


def test_an_image_is_built_on_the_queue_of_its_branch(define, rows):
    top = define()
    assert rows(top)["image-build"]["queue"] == "cpu_queue_premerge_us_east_1"
    assert rows(top, nightly=True)["image-build"]["queue"] == "cpu_queue_postmerge_us_east_1"


def test_an_unknown_device_warns_until_the_table_is_overridden(ci, define, step, write, rows):
    top = define(step("A", device="b300"), step("B", device="h100"))
    assert '"b300"' in ci.steps(top).to_dict()["warnings"][0]
    found = rows(top, devices=write("devices.toml", '[devices]\nb300 = "big"'))
    assert (found["a"]["queue"], found["b"]["queue"]) == ("big", "mithril-h100-pool")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[devices]\nb300 = 3", "devices: b300 must be text"), ("[device]", 'Did you mean "devices"')],
)
def test_a_mistake_in_the_device_table_is_named(define, write, rows, text, cause):
    with pytest.raises(ExplorerError, match=rf"devices\.toml.*{cause}"):
        rows(define(), devices=write("devices.toml", text))


def test_a_mirror_takes_its_key_label_and_shards_from_its_step(define, step, rows):
    found = rows(define(step("LoRA (TP) %N", parallelism=3, mirror={"amd": {"device": "mi300_1"}})))
    mirror = found["amd-lora-tp-n"]
    assert (mirror["label"], mirror["step"]) == ("AMD: LoRA (TP) %N (mi300_1)", "AMD: LoRA (TP)")
    assert (mirror["queue"], mirror["shards"]) == ("amd_mi300_1", 3)


def test_a_repository_its_folder_its_config_and_a_copy_read_alike(define, step, rows, tmp_path):
    top = define(step("A"))
    copy = shutil.copytree(top / ".buildkite", tmp_path / "copy")
    changed = ".buildkite/jobs/tests.yaml"
    expected = rows(top, changed=changed)
    assert expected["a"]["runs"]
    for source in (top / ".buildkite", top / ".buildkite/ci_config.yaml", copy):
        assert rows(source, changed=changed) == expected


def test_a_git_revision_is_read_without_a_checkout(ci, define, step):
    top = define(step("A"), step("B"))
    with (top / ".buildkite/ci_config.yaml").open("a", encoding="cp1252") as config:
        config.write("# Saved by René\n")
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "Add steps"]):
        subprocess.run(["git", *command], cwd=top, check=True, capture_output=True)
    (top / ".buildkite/jobs/tests.yaml").write_text(yaml.safe_dump({"steps": [step("A")]}))
    for revision in ("HEAD", "HEAD:.buildkite"):
        assert ci.diff(revision, top, repository=top).to_dict()["removed"] == ["b"]
    for wrong in ("no-such-branch", "--help"):
        with pytest.raises(ExplorerError, match="no git revision"):
            ci.steps(wrong, repository=top)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("steps:\n- label: a\n  command: [x\n", 4, "not valid YAML"),
        ("steps:\n- label: a\n\tcommand: x\n", 3, "not valid YAML"),
        ("steps:\n- label: a\n  label: b\n", 3, 'duplicate key "label", first on line 2'),
        ("steps:\n- key: a\n- key: b\n- key: a\n", 4, 'duplicate key "a"'),
        ("steps:\n- key: build\n- key: b\n  depends_on: biuld\n", 4, 'Did you mean "build"'),
        ("steps:\n- {key: a, depends_on: b}\n- {key: b, depends_on: a}\n", "[23]", "cycle: "),
        ("steps:\n- key: a\n  parallelism: many\n", 3, "whole number from 1 to 1,000; got 'many'"),
        ("steps:\n- key: a\n  name: [x]\n", 3, "name must be text"),
        ("steps:\n- key: a\n  env: x\n", 3, "env must be a mapping"),
        ("env: {}\nsteps: x\n", 2, "steps must be a list"),
        ("steps:\n- key: a\n  commands:\n  - echo a: b\n", 4, "needs quotes"),
        ("steps:\n- !!python/object/apply:os.getcwd []\n", 2, "tag"),
        ("steps: &all\n- *all\n", 2, "anchor"),
        ("steps: " + "[" * 100_000, 1, "nest"),
        ("steps: []\n---\nsteps: []\n", 3, "second YAML document"),
        ("steps:\n- label: \x07\n", 2, "not valid YAML"),
        ("steps:\n- if_changed: '{a'\n", 2, "its { is not closed"),
        ("agents:\n  queue:\u00a0q\nsteps: []\n", 1, "agents must be a mapping"),
        ("# nothing\n", 1, "needs `steps`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named_with_file_and_line(ci, write, text, line, cause):
    with pytest.raises(ExplorerError, match=rf"pipeline\.yml, line {line}: .*{cause}"):
        ci.steps(write("pipeline.yml", text))


def test_aliases_may_not_expand_without_end(ci, write):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(ExplorerError, match="aliases expanded"):
        ci.steps(write("pipeline.yml", "\n".join(["l0: &l0 x", *levels, "steps: []"])))


def test_job_folders_stay_in_the_repository(ci, define):
    with pytest.raises(ExplorerError, match="stay in the repository"):
        ci.steps(define(job_dirs=["../elsewhere"]))


def test_a_file_saved_on_windows_with_merges_and_unknown_fields_is_read(write, rows):
    text = "﻿b: &b {agents: {queue: q}, label: x}\nsteps:\n- <<: *b\n  label: 3.10\n  tint: red\n"
    [row] = rows(write("pipeline.yml", text.replace("\n", "\r\n"))).values()
    assert (row["label"], row["queue"]) == ("3.10", "q")


def test_the_loader_agrees_with_pyyaml():
    rng = random.Random(1)

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice([None, "", "a: b", "#x", "two\nlines", "é", "null", "12", "no"])
        items = [value(depth - 1) for _ in range(rng.randrange(3))] * 2  # repeats become aliases
        return items if rng.random() < 0.5 else {f"k{n}": item for n, item in enumerate(items)}

    for _ in range(100):
        text = yaml.safe_dump([value(3)], default_flow_style=rng.random() < 0.5)
        assert Loader().load(text, "f").data == yaml.safe_load(text)


PLAIN = """
env: {A: b}
steps:
  - {label: "T {{matrix.os}}", key: t, command: "pytest 'a b' -k x", agents: [queue=q],
     matrix: {setup: {os: [a, b]}, adjustments: [{with: {os: c}, skip: false}]}}
  - wait
  - group: G
    depends_on: [{step: t}]
    steps:
      - {block: Go, branches: main}
      - {command: cd x && pytest, if: build.branch == "main", if_changed: {include: ["**/*.{a,b}"]}}
"""


@pytest.mark.parametrize("dialect", ["vllm", "buildkite"])
def test_a_damaged_file_is_read_or_refused_cleanly(ci, tmp_path, write, dialect):
    top = shutil.copytree(DATA / "pipelines/before", tmp_path / "top")
    file = top / "jobs/kernels.yaml" if dialect == "vllm" else write("pipeline.yml", PLAIN)
    source, rng = top if dialect == "vllm" else file, random.Random(2)
    sound, answered = file.read_text(), 0
    original = write("sound/pipeline.yml", PLAIN) if dialect == "buildkite" else "demo:before"
    for _ in range(60):
        cut = rng.randrange(len(sound))
        junk = rng.choice(
            ["", "[]", "{}", "~", ": ", "\n", "- ", "'", '"', "*", "&&", "(", "$", "#"]
        )
        file.write_text(sound[:cut] + junk + sound[cut + rng.randrange(12) :])
        try:
            answered += bool(ci.diff(original, source).markdown() and ci.audit(source).json())
        except ExplorerError as error:
            assert ", line " in str(error)
    assert 10 < answered < 60
