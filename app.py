"""`streamlit run app.py` opens CI Explorer."""

from explorer.ui.main import run

run()
