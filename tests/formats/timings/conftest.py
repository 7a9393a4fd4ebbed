import pytest

from explorer.core.shapes import Defaults
from explorer.formats.files import open_file
from explorer.providers import readers


@pytest.fixture
def read(write, tmp_path):
    """read(name, content) gives the test rows that an import would store, in order."""

    def read(name, content, **defaults):
        file = open_file(write(name, content), tmp_path, name)
        [batch] = [b for b in readers.read([file], Defaults(**defaults)) if b.tests is not None]
        return batch.tests.lazy().sort("position").collect()

    return read
