"""Where the files of `data/` are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent

# A wheel carries the folder inside the package; a checkout has it beside the package.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
