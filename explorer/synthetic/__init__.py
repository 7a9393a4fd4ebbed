"""A generated GPU pipeline and a GitHub project, to try everything with no file and no token."""
