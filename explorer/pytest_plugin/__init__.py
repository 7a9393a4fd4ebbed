"""A pytest plugin that records test timings and runs one shard of a plan.

pytest loads it in every run, so it imports only the standard library and pytest, and has no hook
past these two until a flag asks for one.
"""

import os

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ci-explorer", "CI Explorer: test timings and shard plans")
    group.addoption(
        "--ci-record",
        metavar="FILE",
        help="Write each test's time and shared fixtures to this CSV file.",
    )
    group.addoption(
        "--ci-plan",
        metavar="FILE",
        help="Run one shard of this plan, as written by `ci-explorer plan --out`.",
    )
    group.addoption(
        "--ci-shard",
        metavar="N[/TOTAL]",
        help="The shard to run, from 1. Default: the job's number on Buildkite, GitLab, CircleCI.",
    )


def pytest_configure(config: pytest.Config) -> None:
    record, plan, asked = map(config.getoption, ("ci_record", "ci_plan", "ci_shard"))
    folder, register = config.invocation_params.dir, config.pluginmanager.register
    shard = None
    if plan is not None:
        from explorer.pytest_plugin.plan import Plan
        from explorer.pytest_plugin.selector import Selector, shard_number

        planned = Plan.read(folder / plan)
        shard = shard_number(asked, os.environ, planned.shards)
        register(Selector(planned, shard))
    elif asked is not None:
        raise pytest.UsageError("--ci-shard needs a plan: add --ci-plan=FILE.")
    if record is not None:
        from explorer.pytest_plugin.recording import Recording
        from explorer.pytest_plugin.stopwatch import SetUps, Stopwatch

        on_worker = hasattr(config, "workerinput")  # pytest-xdist
        # A worker repeats a set-up by the luck of scheduling, which says nothing about a shard.
        set_ups = SetUps(number_repeats=not on_worker)
        register(set_ups)
        register(Stopwatch(set_ups))
        if not on_worker:
            register(Recording(folder / record, shard))
