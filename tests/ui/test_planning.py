import pytest


def shown(page):
    return " ".join(each.value for each in (*page.subheader, *page.markdown, *page.caption))


def test_the_splitter_in_the_link_is_the_one_used(app, demo, demo_store):
    page = app(
        "shards", demo_store, step="Language Models", shards="3", splitter="hash", unit="file"
    )
    answer = demo.shards("Language Models", show_shards=3, splitter="hash", unit="file")
    assert page.subheader[0].value.replace("\\", "") == answer.headline


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"panel": "Plan and splitters", "shards": "3"}, "Splitters side by side: 3 shards"),
        ({"panel": "Drop tests"}, "1 test would run nowhere"),
        ({"panel": "Drop tests", "drop": "*colpali*"}, "Dropping 18 tests"),
    ],
)
def test_a_panel_opens_on_its_answer(app, demo_store, state, said):
    assert said in shown(app("shards", demo_store, step="Multi-Modal Pooling", **state))


def test_a_step_with_no_timings_offers_no_splitter(app, demo_store):
    page = app("shards", demo_store, step="Kernels MoE", splitter="hash")
    assert "Splitter" not in [box.label for box in page.selectbox] and not page.error


def test_a_store_with_only_tests_opens_on_them(app, ci, write):
    ci.add(write("t.csv", [{"test": f"a.py::t{n}", "seconds": 600} for n in range(2)]), step="Unit")
    page = app("shards", shards="2", panel="Drop tests", drop="nothing")
    assert "Unit goes from 20 min to 10 min" in page.subheader[0].value
    assert "No test, file or command" in page.error[0].value
