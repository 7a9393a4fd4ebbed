"""Machine time, wait and cost by `step`, `queue`, `build` or `week`."""
