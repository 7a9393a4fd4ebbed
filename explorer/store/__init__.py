"""The DuckDB file: its format, atomic writes, and every query."""
