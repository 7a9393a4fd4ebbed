"""Pipeline definitions: read them, select their steps, and compare two."""
