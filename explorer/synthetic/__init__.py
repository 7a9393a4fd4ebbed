"""A generated GPU pipeline, so that everything can be tried with no file and no token."""
