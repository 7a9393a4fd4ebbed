"""Which steps a trigger runs and why, with the build's time and cost."""
