"""A scenario as a patch of the pipeline's definition."""
