import pytest

from explorer.core.shapes import Defaults
from explorer.formats.inputs import Inputs
from explorer.providers import readers


@pytest.fixture
def table_warnings():
    """Those of the file that `table_rows` has read."""
    return []


@pytest.fixture
def table_rows(write, tmp_path, table_warnings):
    """table_rows(content, *columns) gives a file's jobs, without the time that a store takes."""

    def read(content, *columns):
        inputs = Inputs([(write("jobs.csv", content), "jobs.csv")], tmp_path)
        jobs, *others = readers.read(inputs, Defaults(), inputs.pass_over)
        table_warnings.extend(warning for batch in others for warning in batch.warnings)
        return jobs.jobs.lazy().select(columns).collect().rows()

    return read
