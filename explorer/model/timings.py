"""A step's tests, from the runs that reported them."""

DEFAULT_STEP = "tests"
REPEAT = " (repeat {})"  # ends the name of the second and later of namesakes in one report
RUNS_READ = 12  # the latest runs of a step that are looked at
