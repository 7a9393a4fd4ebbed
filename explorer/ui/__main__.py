"""The app's server, as `ci-explorer app` starts it. Arguments are those of `streamlit run`."""

import gc
import os
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from explorer import ExplorerError
from explorer.questions.location import falls_back_on_demo
from explorer.ui import launch


def serve() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    from streamlit.web import cli

    # A proxy, or a visitor from elsewhere, calls the app by a name that it cannot know.
    # On loopback, `main.py` then refuses such a name unless it came through a proxy.
    address = os.environ.get("STREAMLIT_SERVER_ADDRESS") or "127.0.0.1"
    is_shared = launch.options().read_only or not launch.is_loopback(address)
    hosts = ["*"] if is_shared else [*launch.LOCAL_NAMES, address]
    if os.environ.get("STREAMLIT_SERVER_ALLOWED_HOSTS"):
        hosts = []  # a flag would overrule it
    _refuse_bad_files()
    threading.Thread(target=_prepare_first_view, daemon=True).start()
    flags = [f"--server.address={address}", *(f"--server.allowedHosts={host}" for host in hosts)]
    cli.main(["run", str(Path(__file__).with_name("main.py")), *flags, *sys.argv[1:]], "streamlit")


def _refuse_bad_files() -> None:
    """In the terminal, before a browser opens."""
    given = launch.options()
    try:
        if given.prices or not (given.demo or falls_back_on_demo(given.store)):
            from explorer.ui import stores

            stores.own().pipeline_names()
        if given.definition is not None:
            from explorer.questions.definitions import outline

            outline(given.definition)
    except ExplorerError as error:
        from explorer.render.words import one_line

        print("Error:", "\n".join(map(one_line, str(error).splitlines())), file=sys.stderr)
        sys.exit(2)


def _prepare_first_view() -> None:
    """Load the libraries and generate the demo while the browser loads Streamlit's own page."""
    from streamlit import runtime

    # Any sooner, this would only hold up the server, and so the browser.
    while not runtime.exists() or runtime.get_instance().state == runtime.RuntimeState.INITIAL:
        time.sleep(0.02)
    from explorer.ui import stores

    with suppress(ExplorerError):  # the page meets the same error, and shows it
        stores.space(wants_demo=False).pipelines()
    import_module("explorer.ui.step_page")
    gc.freeze()  # Streamlit collects after every run, which would go through all the modules


if __name__ == "__main__":
    serve()
