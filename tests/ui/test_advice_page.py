from explorer import Scenario
from tests.ui.driving import fill, follow, headline


def test_a_row_opens_as_its_own_scenario(app, demo, demo_store):
    page = app("advice", demo_store, pipeline="synthetic-demo")
    fill(page, "Cut", "time")
    advice = demo.advise(goal="time", pipeline="synthetic-demo")
    assert headline(page) == advice.headline
    follow(page, "Open as scenario")
    scenario = Scenario.from_toml(advice.to_dict()["rows"][0]["scenario"])
    assert headline(page) == demo.whatif(scenario).headline
