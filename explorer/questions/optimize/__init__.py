"""The cheapest changes that bring the wall time within `target`."""
