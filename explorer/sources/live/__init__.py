"""Fetching history from running services."""
