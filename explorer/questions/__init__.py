"""A folder for each question. Its `ask.py` goes from the store to a result."""
