"""How many machines, for what wait, at what price."""
