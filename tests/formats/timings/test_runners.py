"""Reports that the real runners wrote, less their output, stack traces and machine details.

Each suite had the same plan. `adds` sleeps 0.2 s, `flaky` fails on its first try and `broken` on
every try, one retry is allowed, and a hook sleeps before them. Two tests are called `twin`, of
which the first fails. A second file has a test called `broken` too, which passes.
"""

from pathlib import Path

import pytest
from pytest import approx

REPORTS = Path(__file__).parent / "reports"


@pytest.fixture
def real(read):
    return lambda name: read("r.xml", (REPORTS / f"{name}.xml").read_text(encoding="utf-8"))


def named(rows, outcome):
    return [test.rpartition("::")[2] for test in rows.filter(outcome=outcome)["test"]]


def fixtures(rows):
    return {
        each["name"]: each["seconds"] for needs in rows["shared"].to_list() for each in needs or ()
    }


@pytest.mark.parametrize(
    ("report", "tests", "failed", "flaky"),
    [
        ("pytest-reruns", 7, ["test_broken", "test_fails_twice", "test_parts"], ["test_flaky"]),
        (
            "pytest-loadgroup",
            7,
            ["test_flaky", "test_fails_twice", "test_broken", "test_parts"],
            [],
        ),
        ("pytest-each", 4, ["test_flaky"], []),
        ("jest", 8, ["cart broken", "cart twin"], []),
        ("jest-file", 8, ["cart broken", "cart twin"], []),
        ("vitest", 8, ["cart > broken", "cart > twin"], []),
        ("mocha", 7, ["cart broken", "cart twin"], []),
        ("mocha-xunit", 8, ["broken", "twin"], []),
        ("node", 3, ["broken"], []),
        ("playwright", 8, ["cart \u203a pays"], []),
        ("playwright-retries", 4, ["cart \u203a pays"], ["cart \u203a flaky"]),
        ("gotestsum", 12, ["TestBroken"], ["TestPay/flaky", "TestPay"]),
        ("surefire", 5, ["broken"], ["flaky"]),
        ("nextest", 4, ["broken"], ["flaky"]),
        ("rspec", 6, ["Cart broken", "Cart twin"], []),
        ("bats", 2, ["exits"], []),
    ],
)
def test_a_failure_stays_one_and_only_a_retry_is_flaky(real, report, tests, failed, flaky):
    rows = real(report)
    assert (rows["test"].n_unique(), len(rows)) == (tests, tests)
    assert (named(rows, "failed"), named(rows, "flaky")) == (failed, flaky)


@pytest.mark.parametrize(
    ("report", "test", "files"),
    [
        ("pytest-reruns", "tests/test_cart.py::test_adds", {"tests/test_cart.py"}),
        ("jest", "cart adds", {"cart"}),
        ("jest-file", "cart adds", {"jest/cart.test.js", "jest/other.test.js"}),
        ("vitest", "cart.test.js::cart.test.js::cart > adds", {"cart.test.js", "other.test.js"}),
        ("mocha", "adds::cart adds", {"cart.test.js", "other.test.js"}),
        ("mocha-xunit", "cart::adds", {"cart.test.js", "other.test.js"}),
        ("playwright", "cart.spec.js::cart.spec.js::cart \u203a adds", {"cart.spec.js"}),
        ("surefire", "shop.CartTest::adds", {"shop.CartTest"}),
        ("nextest", "shop::tests::test_adds", {"shop", "shop::cart_test"}),
        ("rspec", "spec.cart_spec::Cart adds", {"spec/cart_spec.rb"}),
    ],
)
def test_a_test_has_the_id_that_stores_already_hold_and_its_own_file(real, report, test, files):
    rows = real(report)
    assert rows.filter(test=test)["seconds"].item() == approx(0.2, abs=0.02)
    assert set(rows["file"]) == files


def test_each_try_of_a_pytest_rerun_is_counted_once(real):
    rows = real("pytest-reruns")
    times = {row[0]: row[1:] for row in rows.select("test", "seconds", "rerun_seconds").rows()}
    assert times["tests/test_cart.py::test_flaky"] == approx((0.1, 0.1), abs=0.01)
    # Its teardown, which fails too, sleeps another 0.1 s.
    assert times["tests/test_cart.py::test_fails_twice"] == approx((0.2, 0.2), abs=0.01)


def test_a_go_test_keeps_only_the_time_that_its_subtests_leave(real):
    rows = real("gotestsum")
    tests = dict(zip(rows["test"].str.replace(".*::", ""), rows["seconds"], strict=True))
    assert [tests[t] for t in ("TestReserve", "TestReserve/many", "TestSideBySide")] == [0.1, 0, 0]
    cart = rows.filter(file="example.test/shop/cart")
    # Cash once, and the flaky and the broken test twice each.
    assert cart["seconds"].sum() + cart["rerun_seconds"].sum() == approx(0.2 + 4 * 0.1)
    assert cart["message"][0] == "cart_test.go:7: first try"


def test_hooks_and_imports_are_a_shared_fixture_of_their_suite(real):
    assert fixtures(real("surefire-slow-class")) == approx({"shop.StockTest": 1.822 - 0.396 - 0.31})
    assert fixtures(real("jest-file")) == approx(
        {"jest/cart.test.js::cart": 1.526 - 0.523, "jest/other.test.js::cart": 0.113 - 0.005}
    )
    assert fixtures(real("pytest-loadgroup")) == {}


@pytest.mark.parametrize("report", ["vitest", "mocha", "mocha-xunit"])
def test_a_message_has_no_colour_codes(real, report):
    assert real(report).filter(outcome="failed")["message"][0] == "always"
