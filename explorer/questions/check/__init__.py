"""Whether a changed `build` ran the same tests as `against` or main, and what it took."""
