"""A verdict for each failed job and test of `build`, or of the latest failed PR."""
