import pytest
from streamlit.runtime.scriptrunner import get_script_run_ctx

from explorer import Scenario
from explorer.questions import forecasts
from explorer.ui.scenario_editor import NOTHING, NOWHERE
from tests.ui.driving import (
    click,
    control,
    fill,
    follow,
    go,
    headline,
    links,
    open_popover,
    plain,
    scenario,
)

PIPELINE = "synthetic-demo"


def empty():
    return Scenario(pipeline=PIPELINE)


def submit(page, button, **fields):
    for label, value in fields.items():
        control(page, label.replace("_", " ")).set_value(value)
    click(page, button)


@pytest.mark.parametrize("name", ["build", "scenario"])
def test_a_page_opens_on_an_answer_with_no_builds_or_one_job(app, reading, name):
    assert "no builds" in app(name).subheader[0].value
    reading("one-odd-job", [{"step": "$a$ <b>", "duration_seconds": 600}])
    page = app(name)
    assert "10 min" in headline(page) and not page.error


def test_a_link_opens_a_build_under_a_limit(app, demo, demo_store):
    build = demo.summary(by="build").frame()["build"][5]
    page = app("build", demo_store, build=build, queue="gpu_1_queue", agents="3")
    assert headline(page) == demo.build(build, agents={"gpu_1_queue": 3}).headline
    click(page, "Add to scenario A")
    assert scenario(page) == empty().agents("gpu_1_queue", 3).replace(build=build)


def test_a_new_scenario_is_empty_and_offers_changes(app, demo_store):
    page = app("scenario", demo_store)
    assert headline(page).startswith("With no changes") and "a" not in page.query_params
    next(button for button in page.button if button.label.endswith(" shards")).click().run()
    assert len(scenario(page).changes) == 1


def test_every_page_adds_to_the_one_scenario_and_none_loses_it(app, demo, demo_store):
    page = app("shards", demo_store, step="LoRA", shards="3", on="gpu_1_queue")
    click(page, "Add to scenario A")
    added = scenario(page)
    assert [(change.step, change.shards) for change in added.changes] == [("LoRA", 3)]
    for name in ("spend", "failures", "data"):
        go(page, name)
    follow(page, "Scenario A: 1 change")
    assert headline(page) == demo.whatif(added).headline


def test_a_later_change_keeps_what_it_does_not_contradict(app, demo_store):
    page = app("scenario", demo_store)
    submit(page, "Change the step", Step="LoRA", Shards=2, Move_to="h200_18gb")
    submit(page, "Change the step", Step="LoRA", Shards=3)
    (change,) = scenario(page).changes
    assert (change.shards, change.queue) == (3, "h200_18gb")
    click(page, "LoRA")
    assert "a" not in page.query_params


def test_retiring_a_queue_again_replaces_it_and_removing_steps_must_be_asked_for(app, demo_store):
    page = app("scenario", demo_store)
    submit(page, "Change the queue", Queue="gpu_1_queue")
    assert "at least one field" in page.error[0].value and "a" not in page.query_params
    submit(page, "Change the queue", Queue="gpu_1_queue", Retire_it=NOWHERE)
    assert page.warning
    submit(page, "Change the queue", Queue="gpu_1_queue", Retire_it="h200_18gb")
    assert scenario(page) == empty().retire("gpu_1_queue", "h200_18gb") and not page.error


def test_a_change_that_cannot_hold_is_refused_and_its_fields_stay(app, demo_store):
    retired = empty().retire("h200_18gb", "gpu_1_queue")
    page = app("scenario", demo_store, a=retired.toml())
    submit(page, "Change the step", Step="LoRA", Move_to="h200_18gb")
    assert "retires" in page.error[0].value and scenario(page) == retired
    assert control(page, "Move to").value == "h200_18gb"


def test_a_saved_scenario_loads_on_its_own_build_beside_the_open_one(app, demo, demo_store):
    own = empty().shard("LoRA", 2)
    page = app("scenario", demo_store, a=own.toml())
    fill(page, "Replay", "1002")
    saved, said = scenario(page), headline(page)
    assert said == demo.whatif(own, build="1002").headline

    page = app("scenario", demo_store, a=own.toml())
    page.file_uploader[0].set_value(("s.toml", saved.toml().encode(), "text/plain")).run()
    assert headline(page) == said and (scenario(page), scenario(page, "b")) == (own, saved)
    titles = [plain(each.value) for each in page.markdown if each.value.startswith("**On ")]
    assert len(titles) == 2 and "build 1002" in titles[1]


def test_a_proposal_never_overwrites_changes_unasked(app, demo, demo_store):
    own = empty().shard("LoRA", 2)
    page = app("scenario", demo_store, a=own.toml(), target="70")
    click(page, "Take it as scenario B")
    assert scenario(page) == own and scenario(page, "b").changes
    assert scenario(page, "b").pipeline == PIPELINE
    assert len(page.dataframe[0].value) == 3
    fill(page, "Scenario", "A")
    click(page, "Replace them")
    assert scenario(page) == scenario(page, "b")


def test_each_pipeline_gets_a_scenario_of_its_own(app, ci, write):
    rows = [{"pipeline": name, "step": "Unit", "duration_seconds": 600} for name in ("a", "b")]
    ci.add(write("jobs.csv", rows))
    page = app("shards", pipeline="a", shards="2")
    click(page, "Add to scenario A")
    fill(page, "Pipeline", "b")
    fill(page, "Shards", "3")
    click(page, "Add to scenario B")
    assert scenario(page) == Scenario(pipeline="a").shard("Unit", 2)
    assert scenario(page, "b") == Scenario(pipeline="b").shard("Unit", 3)
    go(page, "scenario")
    fill(page, "Scenario", "A")
    assert control(page, "Pipeline").value == "a"


@pytest.mark.parametrize("text", ['[[change]]\nstep = "Lora x"\nshards = 2', "shards = ["])
def test_a_wrong_scenario_shows_its_message_and_stays_open_to_edit(app, demo_store, text):
    page = app("scenario", demo_store, a=text)
    assert "Scenario A" in page.error[0].value
    submit(page, "Apply", The_scenario_as_TOML="")
    assert not page.error


def test_the_new_kinds_of_change_have_their_fields(app, demo_store):
    page = app("scenario", demo_store, pipeline=PIPELINE)
    submit(page, "Change the step", Step="LoRA", It_would_take="2", Only_for="pull_request")
    submit(page, "Change the step", Step="LoRA", It_would_take="1", Only_for="pull_request")
    submit(page, "Add the step", Its_name="LoRA 2", It_takes_as_long_as="LoRA")
    expected = empty().phase("LoRA", "setup", "1m", on="pull_request").add("LoRA 2", "LoRA")
    assert scenario(page) == expected and not page.error


def test_a_scenario_offers_its_patch(app, demo, demo_store):
    own = empty().shard("LoRA", 6)
    page = app("scenario", demo_store, a=own.toml())
    open_popover(page, "Patch")
    assert page.code[0].value == demo.apply(own, "demo:before").patch.rstrip("\n")


def lever_jobs():
    """Pull requests of three steps, with what each lever needs."""
    job = {"pipeline": "ci", "queue": "gpu_1_queue", "duration_seconds": 600, "phase_compile": 200}
    job |= {"event": "pull_request", "draft": False, "changed_files": "web/a.js"}
    return [
        {**job, "build": n, "pull_request": n, "created_at": f"2026-03-0{n}", "step": step}
        for n in (1, 2, 3)
        for step in ("lint", "format", "test")
    ]


@pytest.fixture
def levers(reading):
    return reading("lever-controls", lever_jobs())


def test_every_lever_has_a_control(app, levers):
    page, when, step = app("scenario"), "Change when it runs", "Change the step"
    submit(page, when, Cancel_superseded=True, Skip_duplicate=True, Ignore_these="docs/**\n*.md")
    submit(page, when, For_one_step="test", Skip_drafts=True, Run_only_for="web/**")
    submit(page, when, For_one_step="test", Run_only_on=["pull_request", "nightly"])
    submit(page, step, Step="test", It_waits_for=[NOTHING], Most_jobs=0, Phase_to_build="compile")
    submit(page, "Merge the steps", Steps_to_run=["lint", "format"], That_job="checks")
    submit(page, "Change the traffic", Times="1,5")
    pipeline = {"cancel_superseded": True, "skip_duplicates": True}
    expected = (
        Scenario(pipeline="ci", traffic=1.5)
        .change(paths_ignore=["docs/**", "*.md"], **pipeline)
        .change(
            step="test", skip_drafts=True, paths=["web/**"], only_on=["pull_request", "nightly"]
        )
        .change(step="test", needs=[], max_parallel=0, build_once="compile")
        .merge("lint", "format", into="checks")
    )
    assert scenario(page) == expected and headline(page) == levers.whatif(expected).headline


def test_a_later_lever_overrules_only_its_own_key(app, levers):
    page, when = app("scenario"), "Change when it runs"
    submit(page, when, Skip_drafts=True, Run_only_for="web/**")
    submit(page, when, Run_only_for="api/**")
    assert scenario(page) == Scenario(pipeline="ci").change(skip_drafts=True, paths=["api/**"])


def test_a_later_lever_keeps_what_several_earlier_entries_say(app, levers):
    page = app("scenario", a=Scenario().skip_drafts().paths("web/**").toml())
    submit(page, "Change when it runs", Cancel_superseded=True)
    said = {"skip_drafts": True, "paths": ["web/**"], "cancel_superseded": True}
    assert scenario(page) == Scenario(pipeline="ci").change(**said)


def test_a_change_is_added_although_a_later_click_stops_its_run(app, levers, monkeypatch):
    page = app("shards", step="test", shards="2")
    with monkeypatch.context() as patch:
        patch.setattr(
            forecasts, "forecast_of", lambda *_: get_script_run_ctx().script_requests.request_stop()
        )
        click(page, "Add to scenario A")
    assert not page.subheader
    assert scenario(page.run()) == Scenario(pipeline="ci").shard("test", 2)


def test_the_step_form_shows_how_each_step_runs_today(app, levers):
    assert "test · 1 shard on gpu_1_queue" in control(app("scenario"), "Step").options


def test_a_scenario_is_recorded_and_a_used_name_is_refused(app, filled_once, write):
    ci = filled_once("lever-controls", lambda ci: ci.add(write("jobs.csv", lever_jobs())))
    page = app("scenario", a=Scenario().shard("test", 2).toml())
    for _ in range(2):
        open_popover(page, "Record")
        page.session_state["Record"] = True
        submit(page, "Record it", Name="two")
    assert "two" in page.error[0].value and "waiting" in ci.verify("two").markdown().lower()


def test_the_optimiser_keeps_the_scenarios_prices_and_limits(app, levers):
    own = Scenario(pipeline="ci").price("gpu_1_queue", 100).agents("gpu_1_queue", 8)
    page = app("scenario", a=own.shard("lint", 2).toml(), target="8")
    assert plain(page.subheader[1].value) == levers.optimize("8m", from_=own).headline
    fill(page, "Wall-time target", "0")
    assert "longer than 0" in page.error[0].value


def test_an_empty_scenario_file_is_refused(app, levers):
    page = app("scenario")
    page.file_uploader[0].set_value(("s.toml", b"# nothing\n", "text/plain")).run()
    assert plain(page.error[0].value).startswith("s.toml: it has no")


@pytest.mark.parametrize("text", ['pipeline = "gone"\ntraffic = 2', 'branch = "gone"'])
def test_a_scenario_for_builds_that_are_gone_keeps_its_box(app, levers, text):
    page = app("scenario", pipeline="ci", a=text)
    assert "gone" in page.error[0].value and "gone" in control(page, "The scenario as TOML").value
    click(page, "Clear it")
    assert headline(page).startswith("With no changes")


def test_a_builds_link_is_to_the_step_in_its_headline(app, demo_store):
    page = app("build", demo_store)
    step = next(query["step"][0] for label, _, query in links(page) if label.startswith("What if"))
    assert f'held up most by "{step}"' in headline(page)
