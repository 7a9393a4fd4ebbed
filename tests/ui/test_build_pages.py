import pytest

from explorer import Scenario


def click(page, label):
    next(button for button in page.button if button.label.startswith(label)).click().run()
    assert not page.exception


def in_url(page, key):
    value = page.query_params[key]
    return Scenario.from_toml(value if isinstance(value, str) else value[0])


@pytest.mark.parametrize("name", ["build", "scenario"])
def test_a_page_opens_on_an_answer_with_no_builds_or_one_job(app, ci, write, name):
    store = ci._space.store.path
    assert "no builds" in app(name, store).subheader[0].value
    ci.add(write("jobs.csv", [{"step": "$a$ <b>", "duration_seconds": 600}]))
    page = app(name, store)
    assert "10 min" in page.subheader[0].value and r"\$a\$ \<b\>" in page.subheader[0].value
    assert not page.error


def test_a_link_opens_a_build_under_a_limit(app, demo, demo_store):
    build = demo.summary(by="build").frame()["build"][5]
    page = app("build", demo_store, build=build, queue="gpu_1_queue", agents="3")
    expected = demo.build(build, agents={"gpu_1_queue": 3}).headline
    assert page.subheader[0].value.replace("\\", "") == expected


def test_a_change_is_added_replaced_and_taken_out(app, demo_store):
    page = app("scenario", demo_store, a="\n")
    for shards in (2, 3):
        page.selectbox(key="new-step").set_value("LoRA")
        page.number_input(key="new-shards").set_value(shards)
        click(page, "Change the step")
    assert in_url(page, "a") == Scenario().shard("LoRA", 3)
    page.selectbox(key="queue-name").set_value("gpu_1_queue").run()
    page.number_input(key="queue-agents").set_value(6)
    click(page, "Change the queue")
    click(page, "LoRA")
    assert in_url(page, "a") == Scenario().agents("gpu_1_queue", 6)
    assert page.subheader[0].value.startswith("With 6 agents")


def test_scenarios_are_compared_and_the_proposal_can_be_taken(app, demo, demo_store):
    page = app("scenario", demo_store, show="B", target="70m")
    click(page, "Take it as scenario B")
    assert in_url(page, "b") == demo.optimize("70m").scenario
    assert len(page.dataframe[0].value) == 3


def test_a_wrong_scenario_shows_its_message_and_stays_open_to_edit(app, demo_store):
    page = app("scenario", demo_store, a='[[change]]\nstep = "Lora x"\nshards = 2')
    assert 'Scenario A, change 1: No step "Lora x"' in page.error[0].value
    click(page, "Lora x")
    assert not page.error
