"""Replay one `build`, or the `last` 20, before and after a Scenario or its TOML file."""
