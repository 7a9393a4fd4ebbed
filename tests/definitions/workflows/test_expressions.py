import pytest

from explorer.core import globs
from explorer.core.durations import DAYS_A_MONTH
from explorer.providers.github.workflows.events import glob_of, runs_a_month
from explorer.providers.github.workflows.expressions import filled
from explorer.providers.github.workflows.values import Partial, Unknown, truth

CONTEXT = Partial(
    github=Partial(event_name="push"),
    matrix={"OS": "Linux", "python-version": 3.1, "list": [{"n": 1.0}, {"n": 2.0}]},
)


def value_of(expression):
    return filled("${{ " + expression + " }}", CONTEXT)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'It''s'", "It's"),
        ("0xff", 255),
        ("-2.5e1", -25),
        ("'ABC' == 'abc'", True),
        ("'1.0' == 1", True),
        ("'' == null", True),
        ("true == 'true'", False),
        ("'x' < 1 || 'x' >= 1", False),
        ("!'false'", False),
        ("'' || 0 || 'last'", "last"),
        ("'a' && '' && 'b'", ""),
        ("true || false && false", True),
        ("1 < 2 == true", True),
        ("matrix.os", "Linux"),
        ("matrix['python-version']", 3.1),
        ("matrix.absent.deeper", None),
        ("matrix.list[1].n", 2),
        ("join(matrix.list.*.n, '+')", "1+2"),
        ("""contains(fromJSON('["PUSH"]'), github.event_name)""", True),
        ("startsWith('Release/1', 'release') && endsWith('a.MD', '.md')", True),
        ("format('{{{0}}} {1}', matrix.python-version, true)", "{3.1} true"),
        ("case(false, 'a', github.event_name == 'push', 'b', 'c')", "b"),
        ("toJSON(matrix.list[0].n)", "1"),
    ],
)
def test_expressions_follow_githubs_rules(expression, expected):
    assert value_of(expression) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("vars.X == 'a'", None),
        ("vars.X && false", False),
        ("vars.X || true", True),
        ("!(github.actor == 'bot' && github.event_name == 'schedule')", True),
        ("hashFiles('a') != ''", None),
        ("fromJSON('{')", None),
        ("a ==", None),
        ("!" * 60 + "true", None),
    ],
)
def test_an_unknown_value_decides_only_what_rests_on_it(expression, expected):
    assert truth(value_of(expression)) is expected


def test_text_keeps_what_is_unknown_and_braces_within_strings():
    text = "${{ matrix.os }} ${{vars.X}} ${{ '}}' }}"
    assert filled(text, CONTEXT) == Unknown("Linux ${{ vars.X }} }}", True)


def test_a_text_that_doubles_at_each_level_is_given_up():
    expression = "'abcdefgh'"
    for _ in range(40):
        expression = f"format('{{0}}{{0}}{{0}}', {expression})"
    assert isinstance(value_of(expression), Unknown)


@pytest.mark.parametrize(
    ("given", "inside", "outside"),
    [
        (["*.js"], ["app.js"], ["js/app.js"]),
        (["**.js"], ["app.js", "src/js/app.js"], ["app.jsx"]),
        (["*.jsx?"], ["a.js", "a.jsx"], ["a.jsxx", "a.jsy"]),
        (["docs/**/*.md"], ["docs/a.md", "docs/b/c/a.md"], ["a/docs/a.md"]),
        (["v[12].[0-9]+"], ["v1.10"], ["v3.0", "v1x0"]),
        (["*.md", "!README.md"], ["a.md"], ["README.md"]),
        (["*.md", "!README.md", "README*"], ["README.md"], ["a.txt"]),
    ],
)
def test_filter_patterns_follow_githubs_rules(given, inside, outside):
    given = [glob_of(pattern) for pattern in given]
    assert [globs.matches(given, name) for name in inside] == [True] * len(inside)
    assert not any(globs.matches(given, name) for name in outside)
    assert globs.matches(given[:1], globs.example_of(given[0]))


@pytest.mark.parametrize(
    ("line", "a_day"),
    [("0 3 * * *", 1), ("*/15 0-5 * * *", 24), ("0 0 * * MON-fri", 5 / 7), ("* 0 * * 7", 12 / 7)],
)
def test_a_schedule_is_counted(line, a_day):
    assert runs_a_month(line) == pytest.approx(a_day * DAYS_A_MONTH)
