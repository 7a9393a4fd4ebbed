"""Whether a sharded `build` ran the same tests as `against`, in the time predicted."""
