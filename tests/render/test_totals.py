import pytest

from explorer.core.estimate import Estimate
from explorer.render.totals import Totals, compared_figures, price_phrase
from explorer.runners.prices import Price, PriceBook

BOOK = PriceBook({"paid": Price(6.0)})


def totals(paid=(), unpriced=()):
    bill = BOOK.bill("paid", paid) + BOOK.bill("other", unpriced)
    wall, machine = max([*paid, *unpriced]), bill.machine_seconds
    return Totals.of(Estimate(wall, wall, wall), Estimate(machine, machine / 2, machine * 2), bill)


@pytest.mark.parametrize(
    ("before", "after", "phrase"),
    [
        (totals([600]), totals([600, 300]), "for $0.50 more a run"),
        (totals([600]), totals([300, 300]), "at the same cost"),
        (totals([], [600]), totals([], [600]), "for the same machine time"),
        (totals([600]), totals([], [900]), "for 5 min more machine time"),
        (
            totals([600, 600]),
            totals([600], [600]),
            "for $1.00 less a run and 10 min more on unpriced queues",
        ),
    ],
)
def test_a_price_never_takes_unpriced_time_for_free(before, after, phrase):
    assert price_phrase(before, after, "run") == phrase


def test_a_figure_has_a_range_only_where_its_ends_differ():
    wall, machine, cost = compared_figures(totals([600]), totals([600, 600]), "build")
    assert (wall.detail, machine.detail) == ("", "80% range: 10 min to 40 min")
    assert (cost.label, cost.detail) == ("Cost a build", "80% range: $1.00 to $4.00")
