import pytest

from explorer.core.shapes import Defaults
from explorer.formats.files import open_file
from explorer.providers import readers


@pytest.fixture
def read(write, tmp_path):
    """read(reply, "step, state") gives a reply's jobs, without the time that a store takes."""

    def read(reply, columns, table="jobs"):
        batch, _ = readers.read([open_file(write("reply.json", reply), tmp_path)], Defaults())
        return getattr(batch, table).sql(f"SELECT {columns} FROM self ORDER BY ALL").rows()

    return read
