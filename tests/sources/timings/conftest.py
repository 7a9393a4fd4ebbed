import pytest

from explorer.shapes import Defaults
from explorer.sources import formats
from explorer.sources.files import open_file


@pytest.fixture
def read(write, tmp_path):
    """read(name, content) gives the test rows that an import would store, in order."""

    def read(name, content, **defaults):
        file = open_file(write(name, content), tmp_path, name)
        [batch] = formats.read([file], Defaults(**defaults))
        return batch.tests.lazy().sort("position").collect()

    return read
