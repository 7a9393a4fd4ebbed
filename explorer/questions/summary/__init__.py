"""Machine time, wait and cost by `step`, `queue`, `build`, `week` or `branch`."""
