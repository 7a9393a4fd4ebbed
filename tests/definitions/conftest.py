import itertools

import pytest
import yaml

import explorer

IMAGE = {"label": ":docker: Build image", "key": "image-build", "commands": ["docker build ."]}


@pytest.fixture
def define(write):
    """define(step, ...) writes a repository in vLLM's dialect, whose steps need an image build."""
    numbers = itertools.count()

    def define(*steps, **config):
        home = f"repo{next(numbers)}/.buildkite"
        config = {"job_dirs": [".buildkite/jobs"], "run_all_patterns": ["csrc/"], **config}
        write(f"{home}/jobs/image.yaml", yaml.safe_dump({"steps": [IMAGE]}))
        group = {"group": "Tests", "depends_on": ["image-build"], "steps": list(steps)}
        write(f"{home}/jobs/tests.yaml", yaml.safe_dump(group, sort_keys=False))
        return write(f"{home}/ci_config.yaml", yaml.safe_dump(config)).parent.parent

    return define


@pytest.fixture
def step():
    """step("a", "pytest a.py", optional=True): a step whose key is its label in lower case."""
    return lambda label, *commands, **more: {
        "label": label,
        "commands": list(commands) or [f"pytest {label.lower()}"],
        **more,
    }


@pytest.fixture
def rows(ci):
    """rows(definition, nightly=True): each step by its key."""
    return lambda source, **trigger: {
        row["key"]: row for row in ci.steps(source, **trigger).to_dict()["steps"]
    }


@pytest.fixture
def running(rows):
    return lambda source, **trigger: {
        k for k, row in rows(source, **trigger).items() if row["runs"]
    }


@pytest.fixture
def record(ci, write):
    """record(A=600): three builds in which the step took so long, with a setup of 100."""

    def record(queue="gpu_1_queue", setup=100, **seconds):
        jobs = [
            {"build": build, "step": name, "queue": queue, "duration_seconds": each}
            | {"setup_seconds": setup}
            for build in (1, 2, 3)
            for name, each in seconds.items()
        ]
        ci.add(write("jobs.csv", jobs), pipeline="ci")

    return record


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """recorded(A=600) gives a store as `record` leaves one, for tests that only read."""

    def recorded(**seconds):
        jobs = tmp_path_factory.mktemp("recorded") / "jobs.csv"
        lines = [f"{b},{name},gpu_1_queue,{s},100" for b in "123" for name, s in seconds.items()]
        jobs.write_text("\n".join(["build,step,queue,duration_seconds,setup_seconds", *lines]))
        ci = explorer.open(jobs.with_name("store.duckdb"))
        ci.add(jobs, pipeline="ci")
        return ci

    return recorded
