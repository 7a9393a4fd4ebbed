"""Remove builds, or a whole pipeline, for good."""
