"""The app's frame: who may see it, its pages, and what they all show."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from explorer.render.words import plural
from explorer.ui import basket, launch, navigation, stores, visit, widgets

_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="#0072B2">
<path d="M1 2h14v3H1zM1 6.5h8v3H1zM1 11h5v3H1z"/></svg>"""
_CSS, _JS = (Path(__file__).with_name(name).read_text("utf-8") for name in ("app.css", "app.js"))
_HEAD = f'<div id="app-head"></div><style>{_CSS}</style><script>{_JS}</script>'


def run() -> None:
    if _is_foreign():
        st.error(
            "This app answers only to local names, or through a proxy. To serve it under this "
            "name, start it with the name in STREAMLIT_SERVER_ALLOWED_HOSTS."
        )
        return
    page = st.navigation(list(map(navigation.page, navigation.TITLES)), position="top")
    st.set_page_config(f"{page.title} · CI Explorer", _ICON, layout="wide")
    st.html(_HEAD, unsafe_allow_javascript=True)
    here = visit.begin(page.url_path or navigation.HOME)
    above = st.container(key="messages")
    try:
        page.run()
    except widgets.NothingToShow:
        pass
    except Exception as error:
        widgets.message("error", visit.explained(error))
    visit.save()
    if here.page != "scenario" and (size := basket.size()) != 0:
        holds = "has a mistake" if size is None else plural(size, "change")
        with st.container(key="basket"):
            navigation.link("scenario", f"Scenario {basket.open_slot()}: {holds}")
    for notice in stores.notices.buffer[here.notices_read :]:
        visit.tell("info", notice.getMessage())
        here.notices_read += 1
    with above:
        for tone, text in here.messages:
            widgets.message(tone, text)
    here.messages.clear()


def _is_foreign() -> bool:
    """Whether an app on loopback is asked by neither a browser on this machine nor a proxy.

    Any web page can point its own name at 127.0.0.1, and reach the app under that name. A proxy
    passes a foreign name too, so Streamlit's list of hosts cannot tell the two apart.
    """
    address = st.get_option("server.address") or ""
    if not launch.is_loopback(address) or os.environ.get("STREAMLIT_SERVER_ALLOWED_HOSTS"):
        return False
    headers = st.context.headers  # of the WebSocket, on which a web page can set none
    name = urlsplit(f"//{headers.get('Host', 'localhost')}").hostname
    # Browsers write "Upgrade". The manual's nginx writes it in lower case, and adds no header.
    is_proxied = headers.get("Connection") == "upgrade" or any(
        header in headers for header in ("Forwarded", "X-Forwarded-For")
    )
    return not is_proxied and name not in (*launch.LOCAL_NAMES, address)


if __name__ == "__main__":
    run()
