"""Predict the store's own past from what was known then, for one pipeline or all."""
