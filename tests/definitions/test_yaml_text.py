import random

import pytest
import yaml

from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_data import editable
from explorer.definitions.patching.yaml_text import rewritten
from explorer.definitions.yaml_nodes import Loader

TEXT = """\
# About it.
base: &base
  a: 1
  list: [x, 'y z', "w"]
steps:
- name: one  # the first
  with: {p: q, r: [s, t]}
  run: |
    make
    make check
- <<: *base
  name: two

- [u, v]
shared: &shared {k: l, m: n}
again: *shared
more: *shared
last:
    - 3.10
    - {only: this}"""


def containers(data):
    if isinstance(data, dict | list):
        yield data
        for child in data.values() if isinstance(data, dict) else data:
            yield from containers(child)


def mutate(draw, data):
    # What a merge key hands on is left as it is, since that is not written where it is used.
    held = [each for top in data for each in containers(data[top]) if top != "base"]
    target = draw.choice(held)
    value = draw.choice(["new", "a: b", "${{ x }}", ["i", "j"], {"deep": {"er": "one"}}])
    keys = list(target) if isinstance(target, dict) else list(range(len(target)))
    action = draw.choice(["set", "add", "remove"]) if keys else "add"
    if action == "remove":
        del target[draw.choice(keys)]
    elif action == "set":
        target[draw.choice(keys)] = value
    elif isinstance(target, dict):
        target[f"added{draw.randint(0, 9)}"] = value
    else:
        target.insert(draw.randint(0, len(target)), value)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_rewritten_text_reads_as_the_edited_data(ending):
    text, written = TEXT.replace("\n", ending), 0
    top = Loader().load(text, "a.yml")
    for seed in range(400):
        draw, data = random.Random(seed), editable(top)
        for _ in range(draw.randint(1, 3)):
            mutate(draw, data)
        try:
            new = rewritten(text, top, data)
        except UnsafeEditError:
            continue
        written += 1
        assert Loader().load(new, "a.yml").data == data, f"{seed}\n{new}"
        assert yaml.load(new, yaml.CSafeLoader) and new.startswith("# About it.")
    assert written > 300
