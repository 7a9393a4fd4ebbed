"""The Streamlit app: widgets only. Each page is a file in `views/`."""
