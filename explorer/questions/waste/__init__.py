"""Machine time that bought nothing, in the `days` up to each pipeline's latest build."""
