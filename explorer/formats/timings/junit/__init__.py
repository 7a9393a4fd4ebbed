"""JUnit XML, which each runner writes in its own way."""
