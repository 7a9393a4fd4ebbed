"""What repeats and what splits, and what cores, workers, caches and triggers do."""

import random

import pytest
from pytest import approx

from explorer import ExplorerError
from explorer.core.changes import StepChange
from explorer.model.prices.prices import Price, PriceBook
from explorer.model.priors import PRIORS
from explorer.model.step import naming
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Goal, objection

BOOK = PriceBook({f"c{cores}": Price(cores / 4, cores=cores) for cores in (2, 4, 8, 16)})


def run(step="ci", queue="c4", setup=100, rest=0, shards=1, trunk=True, **phases):
    seconds = setup + rest + sum(phases.values())
    named = tuple((name, time, False) for name, time in phases.items())
    fields = {"setup_seconds": setup, "phases": named}
    return lambda at: Run(step, queue, str(at), at, None, trunk, (seconds,) * shards, **fields)


def predictor(*runs, trunk=None):
    history = History("p", tuple(make(at) for at, make in enumerate(runs)))
    return Predictor(Model(history, trunk), BOOK)


def times(prediction):
    return prediction.wall.expected, prediction.machine.expected


def predict(known, step="ci", **change):
    return known.predict(StepChange(step, **change))


COMPILES = predictor(*[run(compile=600, tests=800)] * 3)


def test_only_tests_split():
    assert times(predict(COMPILES, shards=4, splitter="even")) == approx((900, 3600))


def test_time_outside_any_phase_repeats():
    known = predictor(run(rest=300, tests=800))
    assert times(predict(known, shards=4, splitter="even")) == approx((600, 2400))


def test_a_job_whose_phases_leave_out_most_of_it_may_test_in_the_rest():
    known = predictor(run("unit tests", rest=800, compile=300))
    assert times(predict(known, "unit tests", shards=4, splitter="even")) == approx((600, 2400))
    unsure = predict(predictor(run(rest=800, compile=300)), shards=4)
    assert unsure.wall.expected < 1200 <= unsure.wall.high
    assert predict(predictor(run(rest=200, compile=300)), shards=4).wall.expected == approx(600)


@pytest.mark.parametrize(
    ("roles", "wall"), [({"splits": ("Compile",)}, 450), ({"repeats": ("phase_tests",)}, 1500)]
)
def test_the_user_has_the_last_word_on_a_role(roles, wall):
    assert predict(COMPILES, shards=4, splitter="even", **roles).wall.expected == approx(wall)


def test_an_unknown_phase_is_refused_by_name():
    with pytest.raises(ExplorerError, match=r'no phase "compil"\. Did you mean "compile"'):
        predict(COMPILES, repeats=("compil",))


def test_times_at_two_shard_counts_beat_a_phases_name():
    known = predictor(run(build=800, tests=400), run(shards=2, build=410, tests=395))
    roles = {phase.name: phase.role for phase in known.today("ci").phases}
    assert roles == {"build": "splits", "tests": "repeats"}


def test_an_install_within_the_setup_is_counted_once():
    phases = ("Install", 240, True), ("Run tests", 600, False)
    known = Predictor(
        Model(History("p", (Run("ci", "q", "1", 1, None, True, (900,), 300, phases=phases),)))
    )
    assert times(predict(known, shards=2, splitter="even")) == approx((600, 1200))
    assert times(predict(known, phase_times=(("install", 60),))) == approx((720, 720))
    assert times(predict(known, phase_times=(("setup", 60),))) == approx((660, 660))


def test_a_cached_phase_is_no_measurement():
    cached = predict(COMPILES, phase_times=(("compile", 60),))
    assert (cached.wall.expected, cached.basis) == (approx(960), "estimated")


@pytest.mark.parametrize(
    "step", ["Linux->Windows cross, no tests", "Lint Rust Files", "Build image"]
)
def test_a_step_whose_name_speaks_of_no_tests_may_gain_nothing_from_shards(step):
    known = predictor(run(step, rest=900), run("unit", rest=900))
    sharded = predict(known, step, shards=3)
    assert (sharded.wall.high, sharded.machine.high) == approx((1000, 3000))
    assert sharded.wall.expected > predict(known, "unit", shards=3).wall.expected
    assert not known.curve(StepChange(step)).can_split


NAMES = [
    *("Unit", "E2E", "Docker integration", "Image models", "Release checks", "Docs examples"),
    *("lint", "tidy", "cargo test", "Playwright", "Build wheels", "Upload artifacts", "CodeQL"),
    *("Kernels MoE Test", "Language Models (Extended Pooling)", "LM Eval Small Models", "tsan"),
    *("ASan + LSan + UBSan + integer, no depends, USDT", "Linux->Windows cross, no tests"),
    *(":linux: build x86_64-linux-gnu", ":macos: test aarch64-apple-darwin", "setup", "doctest"),
    *("test (ubuntu-latest, 3.12)", "Test Torch / test_torch_ops :: cpu_task", "pre-commit"),
]


@pytest.mark.parametrize("setup", [None, 100])
@pytest.mark.parametrize("phase", [None, "step_script", "Run ./ci.sh", "compile"])
@pytest.mark.parametrize(
    "change", [{"shards": 2}, {"shards": 8}, {"shards": 40}, {"queue": "c16"}, {"workers": 4}]
)
def test_renaming_a_step_keeps_it_within_the_other_names_range(setup, phase, change):
    phases = ((phase, 3400, False),) if phase else ()
    runs = [
        Run(name, "c4", str(at), at, None, True, (3600,), setup, phases=phases)
        for at in range(12)
        for name in NAMES
    ]
    known = Predictor(Model(History("p", tuple(runs))), BOOK)
    every = [predict(known, name, **change) for name in NAMES]
    for figures in ([each.wall for each in every], [each.machine for each in every]):
        assert max(each.low for each in figures) <= min(each.expected for each in figures)
        assert min(each.high for each in figures) >= max(each.expected for each in figures)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Run pytest -q", "tests"),
        ("functional_tests", "tests"),
        ("Build and test", "tests"),
        ("Upload test results", "transfer"),
        ("Run npx playwright install", "transfer"),
        ("Run actions/checkout@v4", "transfer"),
        ("Build tests", "compile"),
        ("cargo test --no-run", "compile"),
        ("Run cargo clippy", "other"),
        ("Run ./ci.sh", "unknown"),
        ("Use the latest contest", "unknown"),
    ],
)
def test_a_phases_name_tells_its_kind(name, kind):
    assert naming.kind_of_phase(name) == kind


@pytest.mark.parametrize(
    "name",
    [
        *("Build test image", "Build test binaries", "Run npm run build:test", "Seed test DB"),
        *("Migrate test database", "Build unit and e2e tests", "Run cargo build --tests"),
        *("Run docker build -t app-test .", "make build-tests", "Generate test data"),
        *("Load test fixtures", "Test report", "Upload coverage and test results"),
        *("Install pytest and tox", "Build and push test image", "Create test cluster"),
    ],
)
def test_work_that_is_only_for_the_tests_repeats(name):
    known = predictor(run(setup=0, **{name: 600, "Run tests": 800}))
    assert times(predict(known, shards=4, splitter="even")) == approx((800, 3200))


@pytest.mark.parametrize(
    "name",
    [
        *("Build & test", "build_and_test", "Build, lint and test", "Build and unit test"),
        *("Start the server and run e2e tests", "npm install && npm test", "make clean test"),
        *("Load tests", "Run migration tests", "Test database migrations", "Test with cache"),
        *("Run npm run test:db", "pytest tests/compile", "Generate test coverage"),
    ],
)
def test_a_phase_that_also_names_other_work_still_tests(name):
    assert naming.kind_of_phase(name) == "tests" and not naming.prepares(name)


def test_each_shard_may_repeat_a_share_of_tests_that_have_no_timings():
    machine = predict(predictor(run(setup=0, rest=1000)), shards=4).machine
    hidden = PRIORS.hidden_share
    assert machine.expected == approx(1000 + 3 * 1000 * hidden.expected)
    assert machine.high >= 1000 + 3 * 1000 * hidden.high


def test_a_steps_own_two_sizes_give_its_parallel_share_the_surer_the_more_runs():
    # 200 s are serial, and 3,200 s are divided by the cores.
    def known(runs):
        return predictor(*[run(queue="c4", rest=1000)] * runs, *[run(queue="c8", rest=600)] * runs)

    once, often = (predict(known(runs), queue="c16") for runs in (1, 7))
    assert often.wall.expected == approx(100 + 200 + 200, rel=0.02)
    assert predict(known(7), queue="c2").wall.expected == approx(100 + 200 + 1600, rel=0.06)
    assert often.wall.expected < once.wall.expected < 100 + 500  # 500 by the prior alone
    assert once.basis == "estimated"


def test_the_pipelines_share_is_learned_phase_by_phase():
    others = [
        run(f"other {number}", queue, compile=1600 / cores, tests=500)
        for number in range(18)
        for queue, cores in (("c4", 4), ("c8", 8))
    ]
    larger = predict(predictor(*others, run(compile=1000, tests=1000)), queue="c8")
    # Eighteen steps weigh nine times as much as the prior.
    compiles = 0.9 * 1 + 0.1 * PRIORS.compile_share.expected
    tests = 0.9 * 0 + 0.1 * PRIORS.parallel_share.expected
    assert larger.wall.expected == approx(100 + 1000 * (1 - compiles / 2) + 1000 * (1 - tests / 2))


def test_with_no_evidence_cores_are_a_prior_and_say_so():
    larger = predict(predictor(run(rest=1000)), queue="c8")
    work = 1000 * (1 - PRIORS.parallel_share.expected / 2)
    assert (larger.wall.expected, larger.basis) == (approx(100 + work), "assumed")


def test_a_machine_with_less_memory_is_named_and_ranked_below_safe_ones():
    sizes = {"c2": (2, 8), "c4": (4, 16), "c8": (8, 32)}
    book = PriceBook({q: Price(n * n, cores=n, memory_gb=gb) for q, (n, gb) in sizes.items()})
    known = Predictor(predictor(run(queue="c4", rest=900), run(queue="c8", rest=800)).model, book)
    options = {queue: predict(known, queue=queue) for queue in sizes}
    assert [each.assumptions.less_memory for each in options.values()] == [(8, 16), None, None]
    assert "8 GB" in objection(known.curve(StepChange("ci", queue="c2")), book)
    assert options["c2"].cost_usd(book) < options["c4"].cost_usd(book)
    assert Goal().best_queue(list(options.values()), "c8", book).queue == "c4"


def test_workers_use_at_most_the_cores():
    assert predict(COMPILES, workers=16, splitter="even").wall.expected == approx(700 + 200)
    assert predict(COMPILES, workers=16).assumptions.workers.used == 4


def test_triggers_are_pooled_unless_they_differ():
    alike = [run(rest=1000 + at % 3, trunk=at % 4 == 0) for at in range(20)]
    assert predictor(*alike).model.today("ci").by_trigger is None

    apart = [run(rest=2400 if at % 4 == 0 else 1000, trunk=at % 4 == 0) for at in range(20)]
    mixed = predictor(*apart).today("ci").wall
    assert (mixed.expected, mixed.high) == approx((1100, 2500))
    assert predictor(*apart, trunk=True).today("ci").wall.expected == 2500
    assert predictor(*apart, trunk=False).today("ci").wall.high == approx(1100, rel=0.01)


def test_a_pull_requests_trial_does_not_change_the_shard_count():
    known = predictor(*[run(rest=900)] * 3, run(rest=300, shards=3, trunk=False))
    assert known.today("ci").shards == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_range_holds_cache_hits_and_misses(seed):
    rng = random.Random(seed)
    compile_seconds = [40] * 20 + [1500] * 10
    rng.shuffle(compile_seconds)
    wall = predictor(*(run(compile=each) for each in compile_seconds)).today("ci").wall
    assert 125 < wall.low <= 140 + 1e-6 and 1600 - 1e-6 <= wall.high < 1750


def test_a_range_forgets_the_level_before_a_clear_shift():
    wall = predictor(*[run(rest=500)] * 15, *[run(rest=1100)] * 12).today("ci").wall
    assert (wall.low, wall.expected, wall.high) == approx((1200, 1200, 1200), rel=0.011)


MATRIX = predictor(
    run("test (c4, 3.12)", "c4", rest=500),
    run("test (c4, 3.13)", "c4", rest=520),
    run("test (mac, 3.12)", "mac", rest=900),
)


def test_a_cell_on_another_runner_is_the_same_step_on_another_queue():
    moved = predict(MATRIX, "test (c4, 3.12)", queue="mac")
    assert (moved.wall.expected, moved.basis) == (1000, "measured")
    assert predict(MATRIX, "test (c4, 3.13)", queue="mac").wall.expected == approx(100 + 520 * 1.8)


def test_a_new_cell_is_like_its_nearest_siblings():
    new = MATRIX.predict_new("test (mac, 3.14)", "mac", 1)
    assert (new.step, new.wall.expected, new.basis) == ("test (mac, 3.14)", 1000, "estimated")


def test_a_name_with_one_value_is_no_matrix_of_runners():
    assert naming.on_other_runners({"Kernels (A100)": ["a"], "Kernels (H100)": ["h"]}) == []
    cells = {"t (linux, 1)": ["u"], "t (linux, 2)": ["u"], "t (mac, 1)": ["m"]}
    assert naming.on_other_runners(cells) == [["t (linux, 1)", "t (mac, 1)"]]


@pytest.mark.parametrize("seed", range(20))
def test_an_unchanged_step_is_its_runs_and_more_cores_or_shards_never_slow_it(seed):
    rng = random.Random(seed)
    phases = {name: rng.uniform(0, 900) for name in rng.sample(["compile", "tests", "lint"], 2)}
    make = run(setup=rng.uniform(0, 200), rest=rng.uniform(0, 200), **phases)
    known = predictor(make)
    assert known.today("ci").wall.expected == approx(make(0).wall_seconds)
    by_cores = [predict(known, queue=queue).wall.expected for queue in BOOK.queues]
    by_shards = [round(predict(known, shards=count).wall.expected, 6) for count in range(1, 9)]
    assert by_cores == sorted(by_cores, reverse=True)
    assert by_shards == sorted(by_shards, reverse=True)


@pytest.mark.parametrize(("step", "has_tests"), [("linux", True), ("lint", False)])
def test_a_runners_name_for_the_whole_script_tells_nothing(step, has_tests):
    assert predictor(run(step, step_script=800)).curve(StepChange(step)).can_split == has_tests
