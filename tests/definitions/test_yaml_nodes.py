import pytest

from explorer.definitions.yaml_nodes import Loader

TEXT = """\
# naïve ✓ 😀
base: &base
  agents: {queue: 'small'}
steps:
  - <<: *base
    label: "é"  # why
    parallelism: 3
    command: |
      make
  - *base
"""


def source(text, location):
    return text[location.start : location.end]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_field_knows_where_its_name_and_value_are_written(newline):
    text = TEXT.replace("\n", newline)
    step = Loader().load(text, "f").entries("steps")[0]
    label, count = step.get("label"), step.get("parallelism")
    assert (source(text, label.key), source(text, label.location)) == ("label", '"é"')
    assert (count.location.line, count.location.column) == (7, 18)
    assert source(text, count.location) == "3"
    assert (label.style, count.style, step.get("command").style) == ("double", "plain", "literal")
    assert (count.via, count.anchor) == (None, None)


def test_a_value_that_others_share_says_how_it_came():
    top = Loader().load(TEXT, "f")
    merged, aliased = top.entries("steps")
    queues = [each.get("agents").get("queue") for each in (top.get("base"), merged, aliased)]
    assert [queue.via for queue in queues] == [None, "merge", "alias"]
    assert {(queue.anchor, source(TEXT, queue.location)) for queue in queues} == {
        ("base", "'small'")
    }
    assert source(TEXT, aliased.alias) == "*base"


def test_an_anchor_may_be_defined_again():
    assert Loader().load("[&a 1, *a, &a 2, *a]", "f").data == ["1", "1", "2", "2"]
