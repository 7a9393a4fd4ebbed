"""Many tests' small histories, each as a pipeline of one store.

An import takes a fifth of a second however small it is, and so does the first look at a store.
"""

from functools import partial

import pytest

import explorer


class Pipelines:
    """A module's histories. `name` is unique in the suite. Its tests must only read."""

    def __init__(self, name, prices=""):
        self._name, self._prices = name, prices
        self._jobs, self._count, self._ci = [], 0, None

    def add(self, jobs):
        """Gives the name of their pipeline."""
        self._count += 1
        name = f"p{self._count}"
        self._jobs += [job | {"pipeline": name} for job in jobs]
        return name

    def given(self, jobs):
        """Marks a test whose fixture `pipeline` is to have these jobs."""
        return pytest.mark.parametrize("pipeline", [self.add(jobs)], indirect=True, ids=["jobs"])

    def fixture(self, finish=lambda ci: None):
        """The fixture `pipeline`. `finish` may add more to the store."""

        @pytest.fixture
        def pipeline(request, built_once, write):
            def fill(path):
                ci = explorer.open(path)
                ci.add(write("pipelines.csv", self._jobs))
                finish(ci)

            if self._ci is None:
                prices = write("pipelines.toml", self._prices)
                self._ci = explorer.open(built_once(self._name, fill), prices=prices)
            return OnePipeline(self._ci, request.param)

        return pipeline


class OnePipeline:
    """An explorer whose every question is about one pipeline."""

    def __init__(self, ci, name):
        self._ci, self.name = ci, name

    def __getattr__(self, question):
        return partial(getattr(self._ci, question), pipeline=self.name)
