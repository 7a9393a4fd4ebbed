"""A generated GPU pipeline and a GitHub project, to try everything with no file and no token."""

from pathlib import Path


def write_demo(path: Path) -> None:
    """Create the demo's store."""
    from explorer.store import merge
    from explorer.store.database import Store
    from explorer.synthetic.builds import generate

    merge.add(Store(path), [generate()])
