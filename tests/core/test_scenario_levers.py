import pytest

from explorer import ExplorerError, Scenario
from explorer.core.changes import Gate, Merge, StepChange, refuse_contradictions

NEW = Scenario()


@pytest.mark.parametrize(
    ("scenario", "entry", "change"),
    [
        (NEW.cancel_superseded(False), "cancel_superseded = false", Gate(cancel_superseded=False)),
        (NEW.skip_duplicates(), "skip_duplicates = true", Gate(skip_duplicates=True)),
        (NEW.skip_drafts("a"), 'step = "a"\nskip_drafts = true', Gate("a", skip_drafts=True)),
        (NEW.paths("web/**", step="a"), 'step = "a"\npaths = "web/**"', Gate("a", ("web/**",))),
        (NEW.paths_ignore(), "paths_ignore = []", Gate(paths_ignore=())),
        (NEW.only_on("merge_queue"), 'only_on = ["Merge-Queue"]', Gate(only_on=("merge_queue",))),
        (NEW.needs("a"), 'step = "a"\nneeds = []', StepChange("a", needs=())),
        (NEW.max_parallel("a", 0), 'step = "a"\nmax_parallel = 0', StepChange("a", max_parallel=0)),
        (NEW.merge("a", "b", into="c"), 'merge = ["a", "b"]\ninto = "c"', Merge(("a", "b"), "c")),
        (
            NEW.build_once("a", "cc"),
            'step = "a"\nbuild_once = "cc"',
            StepChange("a", build_once="cc"),
        ),
    ],
)
def test_a_lever_is_the_same_as_a_method_and_as_toml(scenario, entry, change):
    assert scenario.changes == (change,)
    assert Scenario.from_toml(f"[[change]]\n{entry}").changes == (change,)
    assert Scenario.from_toml(scenario.toml()).changes == (change,)


def test_an_entry_that_says_how_and_when_keeps_its_number():
    scenario = Scenario.from_toml(
        '[[change]]\nstep = "a"\nshards = 2\nskip_drafts = true\n'
        '[[change]]\nstep = "a"\nskip_drafts = false'
    )
    assert scenario.changes[:2] == (StepChange("a", shards=2), Gate("a", skip_drafts=True))
    with pytest.raises(ExplorerError, match="change 2: it contradicts change 1"):
        refuse_contradictions(scenario)


def test_a_step_is_merged_only_once():
    with pytest.raises(ExplorerError, match='also merges "b"'):
        refuse_contradictions(NEW.merge("a", "b", into="x").merge("b", "c", into="y"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("traffic = 0", "traffic must be above 0 and at most 100"),
        ("traffic = 101", "traffic must be above 0 and at most 100"),
        ('[[change]]\nmerge = ["a", "b"]', "change 1: merge and into go together"),
        ('[[change]]\nonly_on = ["weekly"]', "only_on must be a list of one or more of"),
        ('[[change]]\npaths = ["src/[z-a]"]', "change 1: the pattern .* cannot be read"),
        ("[[change]]\nneeds = []", "change 1: it names no step"),
        ('[[change]]\nstep = "a"\nmax_parallel = -1', "max_parallel must be a whole number"),
    ],
)
def test_a_wrong_lever_names_its_entry(text, cause):
    with pytest.raises(ExplorerError, match=cause):
        Scenario.from_toml(text)
