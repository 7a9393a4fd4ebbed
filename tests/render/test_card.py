import io
import random
from xml.etree import ElementTree

import pytest
from PIL import Image

from explorer.render import card, markdown, marks
from explorer.render.style import PALETTE, fitted, labels, text_width, wrapped
from explorer.render.view import ChangeLine, Figure, View

ANSWER = "goes from 41 min to 14 min as 4 shards, for $0.90 more a run."


def text_on(view, specs=()):
    return " ".join(ElementTree.fromstring(card.svg(view, specs)).itertext())


def right_margin_is_blank(view, specs=()):
    image = Image.open(io.BytesIO(card.png(view, specs))).convert("L")
    return image.crop((1600 - 2 * card.MARGIN + 6, 0, 1600, image.height)).getextrema()[0] == 255


@pytest.mark.parametrize("name", ["Long name " * 200, "W" * 2_000, "WM@ " * 300])
def test_a_long_name_pushes_out_no_answer_and_stays_on_the_card(name):
    view = View(
        f"{name} {ANSWER}",
        subject=name,
        figures=[Figure(name, "14 min", "41 min", "−66%")],
        changes=[ChangeLine(name, "1 → 4 shards", "41 min → 14 min")],
        warnings=[f"{name} would pass its timeout."],
    )
    drawn = text_on(view)
    for wanted in (ANSWER, "1 → 4 shards", "41 min → 14 min", "would pass its timeout."):
        assert wanted in drawn
    assert right_margin_is_blank(view)


def test_the_first_changes_are_listed_and_the_rest_counted():
    drawn = text_on(View("A.", changes=[ChangeLine(f"step-{n}", "removed") for n in range(20)]))
    assert [n for n in range(20) if f"step-{n} " in drawn] == list(range(10))
    assert "And 10 more." in drawn


@pytest.mark.parametrize(("warned", "noted"), [(0, 3), (1, 2), (3, 0), (30, 0)])
def test_a_card_has_three_notes_warnings_first_and_its_track_record(warned, noted):
    record = "Such predictions were within 9% in 14 cases. " * 30
    warnings, notes = [f"Warning {n}." for n in range(warned)], [f"Note {n}." for n in range(30)]
    view = View("A.", warnings=warnings, notes=notes, track_record=record)
    drawn = text_on(view)
    assert [each for each in (*warnings, *notes) if each in drawn] == warnings[:3] + notes[:noted]
    assert record.strip() in drawn
    assert ("27 more warnings" in drawn) == (warned == 30)
    assert all(each in markdown.render(view) for each in (*warnings, *notes))


def test_a_colour_code_in_any_text_is_left_out():
    red = "\x1b[31mred\x1b[0m\x00"
    figures, changes = [Figure(red, red, f"{red}1", red, red)], [ChangeLine(red, red, red)]
    view = View(red, subject=red, figures=figures, changes=changes, warnings=[red], notes=[red])
    assert "[31m" not in text_on(view) and card.png(view, ()).startswith(b"\x89PNG")


def test_a_legend_of_long_names_is_whole():
    names = [f"warp-ubuntu-latest-arm64-16x-with-a-large-disk-{n}" for n in range(4)]
    rows = [{"queue": name, "x": 1} for name in names]
    key = marks.key(rows, "queue", marks.in_turn(names, PALETTE))
    spec = marks.chart(marks.layer("point", rows, marks.number("x", "x"), key), height=20)
    drawing = ElementTree.fromstring(card.svg(View("A."), [spec]))
    labels = [g for g in drawing.iter() if "role-legend-label" in g.get("class", "")]
    assert ["".join(label.itertext()) for label in labels] == names
    entries = [g.get("transform") for g in drawing.iter() if labels[-1] in g.findall("*/*")]
    left = float(entries[0].removeprefix("translate(").split(",")[0])
    assert left + text_width(names[-1], 12) < card.INNER


def test_wrapping_keeps_to_its_width_and_lines_and_keeps_the_end():
    chance = random.Random(1)
    for _ in range(100):
        count = chance.randint(1, 200)
        words = ["".join(chance.choices("aiWm漢", k=chance.randint(1, 12))) for _ in range(count)]
        lines = wrapped(" ".join(words), 12, 300, 4)
        assert len(lines) <= 4
        assert all(text_width(line, 12) <= 300 for line in lines)
        assert lines[-1].endswith(words[-1])


def test_no_line_ends_inside_a_duration():
    for width in range(90, 300, 10):
        lines = wrapped("It goes from 1 h 18 min to 9 min 5 s, for less.", 12, width, 9)
        assert all(any(time in line for line in lines) for time in ("1 h 18 min", "9 min 5 s,"))


def test_names_that_are_cut_short_keep_the_part_in_which_they_differ():
    name = "integration tests of the storage engine (postgres {}, with coverage and sanitizers)"
    first, second, short = labels([name.format(15), name.format(16), "lint"])
    assert ("15," in first, "16," in second, short) == (True, True, "lint")
    assert max(len(first), len(second)) <= 44


def test_a_sentence_loses_the_start_of_its_long_names_before_any_word():
    queue = "registry.example/runners/ubuntu-amd64:24.04-"
    sentence = f"Move lint from {queue}lg to {queue}md"
    assert fitted(sentence, 13, 400) == "Move lint from …-amd64:24.04-lg to …-amd64:24.04-md"
