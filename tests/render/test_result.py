import io
import re
from xml.etree import ElementTree

import pytest
import vl_convert
from markdown_it import MarkdownIt
from PIL import Image

import explorer
from explorer import ExplorerError
from explorer.render import card
from explorer.render.markdown import escape
from explorer.render.result import specs_of

HOSTILE = [
    "<img src=x onerror=alert(1)> & <b>",
    "**bold** _it_ [a](http://example.com) `x` ~~y~~",
    "$5 | $6 \\ ' \" ; --",
    '=HYPERLINK("x")',
    "# 1. - datum.x ]",
]


@pytest.fixture
def hostile(filled_once, write):
    jobs = [{"step": name, "queue": name, "duration_seconds": 900} for name in HOSTILE]
    return filled_once("hostile", lambda ci: ci.add(write("jobs.csv", jobs)))


def text_on_card(result):
    return "".join(ElementTree.fromstring(card.svg(result.view, specs_of(result))).itertext())


def test_the_card_is_1600_px_wide_opaque_and_has_its_text(demo):
    image = Image.open(io.BytesIO(demo.shards("LoRA").png())).convert("RGBA")
    assert image.width == 1600
    assert image.getchannel("A").getextrema() == (255, 255)
    headline = image.crop((0, 90, 1600, 190)).convert("L")
    assert sum(headline.histogram()[:100]) > 5000  # a missing font draws no text at all


def test_the_markdown_has_the_cards_figures(demo):
    result = demo.shards("Entrypoints", budget="20m")
    drawn = text_on_card(result)
    for figure in result.view.figures:
        assert figure.value in drawn
        assert escape(figure.value) in result.markdown()


def test_users_text_stays_text_in_markdown(hostile):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(hostile.summary().markdown())
    )
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in cells for child in children} == {"text"}
    texts = {"".join(child.content for child in children) for children in cells}
    assert set(HOSTILE) <= {text.replace("\u2060", "") for text in texts}  # it stops autolinks
    assert not re.search(r"(?<!\\)\$", hostile.summary().markdown())


def test_nobody_is_mentioned_by_a_steps_name():
    assert "@octocat" not in escape("ask @octocat")


@pytest.mark.parametrize("name", HOSTILE)
def test_users_text_stays_text_on_a_steps_card(hostile, name):
    assert name[:20] in text_on_card(hostile.shards(name))


def test_users_text_stays_text_on_the_summarys_card(hostile):
    drawn = text_on_card(hostile.summary())
    assert [name for name in HOSTILE if name[:20] not in drawn] == []


def test_users_text_stays_text_in_a_spreadsheet(hostile, tmp_path):
    assert "\"'=HYPERLINK" in hostile.summary().save(tmp_path / "spend.csv").read_text()


@pytest.mark.parametrize("by", ["step", "queue", "week", "build"])
def test_charts_are_valid_vega_lite(demo, by):
    assert demo.summary(by=by).chart().to_dict()["$schema"]


def test_the_shards_chart_is_an_altair_chart_that_can_be_built_on(demo):
    assert demo.shards("LoRA").chart().properties(title="Mine").to_dict()["title"] == "Mine"


def test_saving_names_what_is_wrong(demo, tmp_path):
    with pytest.raises(ExplorerError, match=r"must end in \.png"):
        demo.summary().save(tmp_path / "card.gif")
    with pytest.raises(ExplorerError, match="cannot write"):
        demo.summary().save(tmp_path / "no/such/card.md")


def test_charts_of_two_answers_compose_and_each_keeps_its_own_data(demo):
    first, second = demo.shards("LoRA").chart(), demo.shards("Entrypoints").chart()

    def texts(spec):
        return set(ElementTree.fromstring(vl_convert.vegalite_to_svg(spec)).itertext())

    of_first, of_second = texts(first.to_dict()), texts(second.to_dict())
    assert of_first != of_second
    assert of_first == texts(specs_of(demo.shards("LoRA"))[0])
    for both in (first & second, first | second):
        assert texts(both.to_dict()) == of_first | of_second
    assert texts((first | demo.summary().chart()).to_dict()) >= of_first


def test_a_table_calls_a_step_what_its_service_does(demo):
    def head(result):
        return list(result.view.tables[0].header[:2])

    assert head(demo.summary(pipeline="synthetic-github")) == ["Job", "Job runs"]
    assert head(demo.summary(pipeline="synthetic-github", by="queue")) == ["Queue", "Jobs"]
    assert head(demo.summary(pipeline="synthetic-demo")) == head(demo.summary()) == ["Step", "Jobs"]
    assert head(explorer.open().steps("demo:github-after"))[0] == "Job"  # with no store
