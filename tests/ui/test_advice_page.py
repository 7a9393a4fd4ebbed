from urllib.parse import parse_qs

from explorer import Scenario


def test_a_row_links_to_its_own_scenario(app, demo):
    page = app("advice", goal="time", pipeline="synthetic-demo")
    link = next(each for each in page.get("page_link") if "Open as scenario" in each.proto.label)
    query = {key: values[0] for key, values in parse_qs(link.proto.query_string).items()}
    [row] = demo.advise(goal="time", pipeline="synthetic-demo", top=1).to_dict()["rows"]
    expected = demo.whatif(Scenario.from_toml(row["scenario"])).headline
    assert app("scenario", **query).subheader[0].value.replace("\\", "") == expected
