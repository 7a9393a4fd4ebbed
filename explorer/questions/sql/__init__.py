"""One read-only SELECT over `builds`, `jobs`, `steps` and `tests`."""
