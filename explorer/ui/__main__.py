"""The app's server, as `ci-explorer app` starts it. Arguments are those of `streamlit run`."""

import gc
import os
import re
import sys
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from explorer import ExplorerError

_HERE = Path(__file__).parent


def serve() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    from streamlit.web import cli

    settings = tomllib.loads((_HERE / "streamlit.toml").read_text("utf-8"))
    threading.Thread(target=_prepare_first_view, daemon=True).start()
    cli.main(["run", str(_HERE / "main.py"), *_flags(settings), *sys.argv[1:]], "streamlit")


def _flags(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """An installed package has no .streamlit folder. The environment still has the last word."""
    for key, value in settings.items():
        name = prefix + key
        if isinstance(value, dict):
            yield from _flags(value, f"{name}.")
        elif "STREAMLIT_" + re.sub(r"\.|(?=[A-Z])", "_", name).upper() not in os.environ:
            yield f"--{name}={value}"


def _prepare_first_view() -> None:
    """Load the libraries and generate the demo while the browser loads Streamlit's own page."""
    from streamlit import runtime

    # Any sooner, this would only hold up the server, and so the browser.
    while not runtime.exists() or runtime.get_instance().state == runtime.RuntimeState.INITIAL:
        time.sleep(0.02)
    from explorer.ui import state

    with suppress(ExplorerError):  # the page meets the same error, and shows it
        state.space().pipelines()


if __name__ == "__main__":
    serve()
