"""The few changes to make first, with no target given."""
